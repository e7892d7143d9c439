use super::prelude::*;
use crate::advice::tool::at_path;
use callgauge_derive::signals::use_ids_from_results::*;

const OF_CALLS: Threshold = Threshold::share(0.04);

pub static PATTERN: Pattern = Pattern {
    id: "use-ids-from-results",
    problem: Some(Problem::InventedIds),
    safety: false,
    finds: "Ids that appear in no earlier result or prompt, whether the call fails or a write takes them; and an id, an \
        address or a name of the user's that the model altered.",
    matters: "The model made the value up or copied it wrongly. Where such a value exists, the wrong record is changed.",
    silent_on: "A wrong id that the user supplied, the id of something new, and telemetry without the messages that would \
        show where a value came from.",
    change: "Make ids come from a look-up or from code, and say so in the parameter's description.",
    metric: "`not_found` failures of the tool",
    signals: &[INVENTED, TAKEN, ALTERED],
    thresholds: || format!("{OF_CALLS} of the tool's calls have such a value in one parameter."),
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let writes = |select: &Select| select.tools.iter().all(|tool| survey.mutates(tool));
    let look_up = "Copy it exactly from the user or from a result of <the look-up tool>. Never guess one.";
    let invented = for_each_parameter(survey, INVENTED, |candidate, parameter| {
        let change = format!(
            "Offer a look-up that returns `{parameter}`, name it in the parameter's description, and have the not-found \
             error point to it."
        );
        let says =
            format!("The model makes up the {parameter} for {}, which is then not found,", named(&candidate.select));
        Some(candidate.says(says).change(change).schema(at_path(parameter, json!({ "description": look_up }))))
    });
    let taken = for_each_parameter(survey, TAKEN, |candidate, parameter| {
        let change = format!(
            "Check that `{parameter}` exists and belongs to this user before the write, and name in its description the \
             look-up that returns it."
        );
        let says = clause(&candidate.select, &format!("succeeds on a value for {parameter} that came from nowhere"));
        let candidate = candidate.kind("written").schema(at_path(parameter, json!({ "description": look_up })));
        writes(&candidate.select).then(|| candidate.says(says).change(change))
    });
    let altered = for_each_parameter(survey, ALTERED, |candidate, parameter| {
        let select = &candidate.select;
        let does_harm = writes(select) || survey.count(&select.details(&[MISSED])) * 2 > candidate.count;
        let says =
            format!("The model alters the user's value for `{parameter}` before it sends it to {}", named(select));
        let change = format!(
            "Tell the model to copy `{parameter}` letter for letter, or have code take it from the user's message. Let the \
             tool suggest the nearest match when it finds none."
        );
        let exactly = json!({"description": "Exactly as the user wrote it. Do not correct, shorten or reformat it."});
        let candidate = candidate.kind("altered").problem(Problem::BadArguments).schema(at_path(parameter, exactly));
        does_harm.then(|| candidate.says(says).change(change))
    });
    [invented, taken, altered].concat()
}

/// Tries the parameter that each tool has most of these signals in. Tools that share it are one finding.
fn for_each_parameter(
    survey: &Survey<'_>,
    signal: &'static str,
    describe: impl Fn(Candidate, &str) -> Option<Candidate>,
) -> Vec<Candidate> {
    let elsewhere = survey.elsewhere(Select::of(signal));
    let parameter = |select: &Select| survey.parameters(&select.signal(signal)).first()?.0;
    for_each_cause(survey, &Select::of(signal), parameter, |select| {
        let (parameter, threshold) = (parameter(select)?, OF_CALLS.beside(elsewhere(select)));
        let candidate = Candidate::new(survey, &select.parameter(Some(parameter)), survey.calls(select), threshold)?;
        describe(candidate.depth(Depth::Invention), parameter)
    })
}
