//! The decision tables that judge a call. In each table, the first row whose condition holds gives the answer.

use callgauge_model::ErrorClass::{self, *};

use crate::assemble::model::{Outcome, Validity, ValidityBasis};

/// What the evidence of one call shows.
#[derive(Default)]
pub struct Signs {
    /// A span or an event shows that the tool ran.
    pub ran: bool,
    /// The model was told something about the call.
    pub told: bool,
    /// The tool's own result was recorded.
    pub has_result: bool,
    pub denied: bool,
    pub paused: bool,
    /// The execution's record does not say how it ended.
    pub unfinished: bool,
    pub is_empty: bool,
    pub is_partial: bool,

    /// The execution or the reply reports a failure.
    pub reports_failure: bool,
    /// Another record, such as the step around the request, reports a failure that explains why nothing ran.
    pub cut_short: bool,
    /// A call that this one made has failed, and this one only passed that on.
    pub inner_call_failed: bool,
    /// The class that the most telling failure has by its own words or type.
    pub reported_class: ErrorClass,
    pub classed_by_user: bool,
    pub classed_by_wording: bool,
    /// A failure finds fault with a parameter by name, so the tool could parse the arguments.
    pub names_parameter: bool,
    /// A failure is a JSON parser's message, which may be about the arguments or about the tool's own data.
    pub reports_bad_json: bool,

    /// No list of tools in the run has the tool, though one of them should.
    pub not_offered: bool,
    /// The run records executions, so a call with none is unlikely to have run.
    pub expects_span: bool,
    /// Another call of this tool has a recorded execution.
    pub tool_has_spans: bool,

    pub unparsable: bool,
    /// The unparsable copy of the arguments is the one in the model's own output.
    pub unparsable_as_written: bool,
    /// A later copy of unparsable arguments does parse.
    pub repaired: bool,
    pub schema_checked: bool,
    pub breaks_schema: bool,
    pub lacks_parameter: bool,
    pub out_of_range: bool,
}

pub struct Verdict {
    pub outcome: Outcome,
    pub class: Option<ErrorClass>,
    /// The call was denied, and did not run all the same.
    pub refused: bool,
    /// The arguments are unparsable by the model's doing, and not through an exporter's cut.
    pub malformed: bool,
    pub validity: Validity,
    pub basis: Option<ValidityBasis>,
}

pub fn decide(signs: &Signs) -> Verdict {
    let failed = failed(signs);
    // A denial that was only logged, with the tool run all the same, is for the advice to find.
    let refused = signs.denied && (failed || !signs.has_result);
    let outcome = outcome(signs, failed, refused);
    let class = (outcome == Outcome::Error).then(|| class(signs, refused));
    let malformed = class != Some(UnknownTool) && malformed(signs, class);
    let (validity, basis) = validity(signs, outcome, class, malformed);
    Verdict { outcome, class, refused, malformed, validity, basis }
}

fn first<T, const ROWS: usize>(rows: [(bool, T); ROWS], otherwise: T) -> T {
    rows.into_iter().find(|(holds, _)| *holds).map_or(otherwise, |(_, answer)| answer)
}

fn failed(it: &Signs) -> bool {
    let rows = [
        (it.inner_call_failed, false),
        (it.reports_failure, true),
        (it.ran, false),
        (!it.told, it.cut_short || it.not_offered || it.unparsable),
        // Where no tool has a span, a reply may come from a call that ran all the same.
        (!it.expects_span, false),
        (it.not_offered || it.unparsable, true),
        // The arguments break the schema, so the framework probably refused the call. But a tool that never has a span
        // may have run and been lenient.
        (it.breaks_schema, it.lacks_parameter || it.tool_has_spans),
    ];
    first(rows, false)
}

fn outcome(it: &Signs, failed: bool, refused: bool) -> Outcome {
    let rows = [
        (refused, Outcome::Error),
        (it.paused, Outcome::Paused),
        (failed, Outcome::Error),
        (!(it.ran || it.denied || it.told), Outcome::Unknown),
        (it.unfinished && !it.told, Outcome::Unknown),
        (it.inner_call_failed, Outcome::Ok),
        (it.is_empty, Outcome::Empty),
        (it.is_partial, Outcome::Partial),
    ];
    first(rows, Outcome::Ok)
}

fn class(it: &Signs, refused: bool) -> ErrorClass {
    let reported = it.reported_class;
    // A message about a limit reads like a business rule, also where the schema states that limit.
    let is_vague = !reported.names_a_cause() || (reported == BusinessRule && it.classed_by_wording && it.out_of_range);
    // A tool that is handed malformed text as a value answers as it would to any wrong value.
    let may_be_malformed = is_vague || matches!(reported, NotFound | BusinessRule);
    let rows = [
        (refused, PolicyViolation),
        (it.classed_by_user || reported == PolicyViolation, reported),
        (it.not_offered, UnknownTool),
        (is_vague && it.breaks_schema, InvalidArguments),
        (may_be_malformed && malformed(it, Some(reported)), InvalidArguments),
    ];
    first(rows, reported)
}

/// Whether the arguments are unparsable through the model's own fault. `class` is `None` for a call that did not fail.
fn malformed(it: &Signs, class: Option<ErrorClass>) -> bool {
    let rows = [
        (!it.unparsable, false),
        (matches!(class, Some(InvalidArguments | Other)), it.unparsable_as_written || !it.names_parameter),
        (class == Some(Internal) && it.reports_bad_json, true),
        (!it.unparsable_as_written, false),
        (matches!(class, Some(Internal | NotFound | BusinessRule)), true),
        (class.is_some() && !it.ran, true),
    ];
    first(rows, it.repaired)
}

fn validity(
    it: &Signs,
    outcome: Outcome,
    class: Option<ErrorClass>,
    malformed: bool,
) -> (Validity, Option<ValidityBasis>) {
    let (by_schema, by_outcome) = (Some(ValidityBasis::Schema), Some(ValidityBasis::Outcome));
    let rows = [
        (class == Some(UnknownTool), (Validity::Unknown, None)),
        (malformed || it.breaks_schema, (Validity::Invalid, by_schema)),
        (class == Some(InvalidArguments), (Validity::Invalid, by_outcome)),
        (it.schema_checked, (Validity::Valid, by_schema)),
        (outcome.is_success() || matches!(class, Some(BusinessRule | NotFound)), (Validity::Valid, by_outcome)),
    ];
    first(rows, (Validity::Unknown, None))
}
