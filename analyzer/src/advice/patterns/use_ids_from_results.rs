use super::prelude::*;
use crate::advice::tool::at_path;
use callgauge_derive::signals::use_ids_from_results::*;

const OF_CALLS: Threshold = Threshold::share(0.04);

pub static PATTERN: Pattern = Pattern {
    id: "use-ids-from-results",
    safety: false,
    finds: "`not_found` on ids that appear in no earlier result or prompt.",
    matters: "The model made the id up. Next time it may make up one that exists.",
    silent_on: "An id that the user supplied, and telemetry without the messages that would show where an id came from.",
    change: "Make ids come from a look-up, and name that look-up in the parameter's description.",
    metric: "`not_found` failures of the tool",
    signals: &[INVENTED],
    thresholds: || format!("{OF_CALLS} of the tool's calls are such first failures on one parameter."),
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let elsewhere = survey.elsewhere(Select::of(INVENTED));
    for_each_tool(survey, &Select::of(INVENTED), |tool, invented| {
        let parameter = survey.parameters(invented).first()?.0?;
        let threshold = OF_CALLS.beside(elsewhere(tool));
        let candidate =
            Candidate::new(survey, &invented.parameter(Some(parameter)), survey.all_calls(Some(tool)), threshold)?;
        let change = format!(
            "Offer a look-up that returns `{parameter}`, name it in the parameter's description, and have the \
             not-found error point to it."
        );
        let description = "Copy it exactly from the user or from a result of <the look-up tool>. Never guess one.";
        let candidate = candidate.says("fail on an id that is in no earlier result or prompt").depth(Depth::Invention);
        Some(candidate.change(change).schema(at_path(parameter, json!({ "description": description }))))
    })
}
