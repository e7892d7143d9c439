use super::prelude::*;
use callgauge_derive::frameworks::{Framework, SUPPLY_DEFINITIONS, SUPPLY_VERDICTS};
use callgauge_derive::signals::instrument_first::*;

/// Something that the telemetry does not show.
struct Gap {
    signal: &'static str,
    says: &'static str,
    /// The share of all calls that it must concern.
    share: f64,
    /// What to do, where that is not to record content.
    change: Option<&'static str>,
}

const UNKNOWN_OUTCOME_GAP: Gap = Gap {
    signal: UNKNOWN_OUTCOME,
    says: "The outcome of calls is not recorded",
    share: 0.2,
    change: Some("Wrap each tool in an `execute_tool` span with its status, and check that none is sampled away."),
};
const NO_ARGUMENTS_GAP: Gap = Gap {
    signal: NO_ARGUMENTS,
    says: "Arguments are not recorded, so bad ones cannot be seen,",
    share: 0.8,
    change: None,
};
const NO_CAUSE_GAP: Gap = Gap {
    signal: NO_CAUSE,
    says: "The cause of failures is not recorded",
    share: 0.05,
    change: Some("Set `error.type` and a status message on each failed tool span."),
};
const NO_SEQUEL_GAP: Gap = Gap {
    signal: NO_SEQUEL,
    says: "Nothing shows what followed a failed call",
    share: 0.05,
    change: Some(
        "Tie the calls of a run together: pass `traceparent` in each request's `_meta`, or set `callgauge.run.id`.",
    ),
};
const GAPS: [Gap; 4] = [UNKNOWN_OUTCOME_GAP, NO_ARGUMENTS_GAP, NO_CAUSE_GAP, NO_SEQUEL_GAP];
const UNSEEN: Threshold = Threshold::share(0.3);
const SEEN: Threshold = Threshold::runs(3);
const OF_A_TOOLS_CALLS: Threshold = Threshold::share(0.07);

pub const INSTRUMENT_FIRST: &str = "instrument-first";

pub static PATTERN: Pattern = Pattern {
    id: INSTRUMENT_FIRST,
    problem: Some(Problem::Other),
    safety: false,
    finds: "Too much is unknown to advise.",
    matters: "What is not recorded looks healthy. Most frameworks emit no tool span at all for a call that they reject.",
    silent_on: "Telemetry that lacks only labels, or that lacks arguments but has both schemas and verdicts.",
    change: "Turn on the switch that the finding names. callgauge reads content, and stores none of it.",
    metric: "The `unknown` share of each number",
    signals: &[UNKNOWN_OUTCOME, NO_ARGUMENTS, NO_CAUSE, NO_SEQUEL, UNSEEN_CALLS, UNCLASSIFIED],
    thresholds: || {
        let [outcome, arguments, cause, sequel] = GAPS.map(|gap| percent(gap.share));
        format!(
            "Of all calls, {outcome} have no outcome, {arguments} no arguments, {cause} fail with no recorded cause, or \
             {sequel} fail in a run that holds nothing else. Or in {UNSEEN} of runs the model asked for a tool and \
             no call is recorded. Or {OF_A_TOOLS_CALLS} of one tool's calls fail for good with an error of no known \
             class."
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let mut candidates = for_each_tool(
        survey,
        &survey.without_code_tools(&Select::of(UNCLASSIFIED)),
        |tool, select| {
            let candidate =
                Candidate::new(survey, select, survey.calls(select), OF_A_TOOLS_CALLS)?.kind("unclassified");
            let change = "Set `error.type` on these failures to their class, such as `business_rule` or `unavailable`, or \
            add a failure rule for their wording to the configuration. The cure depends on the class.";
            Some(
                candidate
                    .problem(Problem::RecurringError)
                    .says(format!("{tool} fails with errors of no known class"))
                    .change(change)
                    .depth(Depth::Run),
            )
        },
    );
    candidates.extend(missing_telemetry(survey));
    candidates
}

fn missing_telemetry(survey: &Survey<'_>) -> Option<Candidate> {
    let has_schemas =
        survey.tools.keys().filter_map(|tool| survey.definition(tool)).any(|known| known.input_schema.is_some());
    let has_verdicts = survey.strata.has_verdicts();
    let unseen = Candidate::new(survey, &Select::of(UNSEEN_CALLS), survey.all_runs(), UNSEEN);
    let unseen = unseen.map(|candidate| (candidate.says("The model asks for a tool, and no call is recorded,"), None));
    let gaps = GAPS.iter().filter_map(|gap| {
        let select = Select::of(gap.signal);
        let calls = survey.mean_amount(&select) * survey.count(&select) as f64;
        let bearable = gap.signal == NO_ARGUMENTS && has_schemas && has_verdicts;
        let candidate = Candidate::new(survey, &select, survey.all_runs(), SEEN)?.says(gap.says);
        (!bearable && calls >= gap.share * survey.all_tools.calls as f64).then_some((candidate, gap.change))
    });
    let gaps = unseen.into_iter().chain(gaps).collect_vec();
    let (first, _) = gaps.first()?;
    let framework = Framework::of(survey.details(&first.select).first().unwrap_or(&""), None);
    let steps = gaps.iter().map(|(_, change)| change.unwrap_or(framework.content)).unique();
    let records_content = gaps.iter().any(|(_, change)| change.is_none());
    let schemas = framework.definitions.or((!records_content).then_some(SUPPLY_DEFINITIONS)).filter(|_| !has_schemas);
    let change = steps.chain(schemas).chain((!has_verdicts).then_some(SUPPLY_VERDICTS)).join(" ");
    let others = gaps[1..].iter().map(|(other, _)| format!("{} in {} of runs.", other.says, percent(other.share())));
    let candidate =
        others.fold(first.clone(), Candidate::fact).fact(format!("The telemetry is read as {}.", framework.name));
    Some(candidate.change(change).standing())
}
