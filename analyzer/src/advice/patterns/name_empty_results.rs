use super::prelude::*;
use callgauge_derive::signals::name_empty_results::*;

const OF_CALLS: Threshold = Threshold::share(0.04);
/// The least share of its calls that a tool must answer with data.
const WITH_DATA: f64 = 0.4;

pub static PATTERN: Pattern = Pattern {
    id: "name-empty-results",
    safety: false,
    finds: "A tool that usually returns data sometimes returns null.",
    matters: "Null could mean not found, not allowed or broken. The model guesses, and often makes the answer up.",
    silent_on: "A tool that never returns anything, and an empty list.",
    change: "Return a named outcome such as `order_not_found`.",
    metric: "The tool's `empty` outcomes",
    signals: &[EMPTY],
    thresholds: || format!("{OF_CALLS} of the tool's calls are `empty`, and {} return data.", percent(WITH_DATA)),
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let elsewhere = survey.elsewhere(Select::of(EMPTY));
    for_each_tool(survey, &Select::of(EMPTY), |tool, empty| {
        let candidate = Candidate::new(survey, empty, survey.all_calls(Some(tool)), OF_CALLS.beside(elsewhere(tool)))?;
        let subject = crate::advice::tool::words(tool).into_iter().nth(1).unwrap_or_else(|| "result".to_owned());
        let outcome = json!({"outcome": format!("{subject}_not_found"), "next": "<what the model should do now>"});
        let change = "Where the tool has nothing to return, return a named outcome that says why.";
        (ratio(survey.totals(Some(tool)).ok, candidate.base.total) >= WITH_DATA).then(|| {
            candidate.says("return null or nothing, with no reason").change(change).schema(outcome).depth(Depth::Source)
        })
    })
}
