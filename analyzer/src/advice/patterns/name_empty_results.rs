use super::prelude::*;
use callgauge_derive::signals::name_empty_results::*;

const OF_CALLS: Threshold = Threshold::share(0.04);
/// The least share of its calls that a tool must answer with data.
const WITH_DATA: f64 = 0.4;
const NEARLY_ALWAYS: Threshold = Threshold { sure: 0.33, ..Threshold::share(0.6) };
const THEN_FAILURE: Threshold = Threshold { sure: 0.1, ..Threshold::share(0.2) };

pub static PATTERN: Pattern = Pattern {
    id: "name-empty-results",
    problem: Some(Problem::EmptyResults),
    safety: false,
    finds: "A tool that usually returns data sometimes returns null; or a read finds nothing nearly always, or in runs \
        that then fail.",
    matters: "An empty result could mean not found, not allowed, asked wrongly or broken. The model guesses, and \
        often makes the answer up.",
    silent_on: "A write or a command that returns nothing, and a search that finds nothing now and then.",
    change: "Return a named outcome such as `order_not_found`, with what was searched and what to try.",
    metric: "The tool's calls with `no_data`",
    signals: &[EMPTY, NO_DATA],
    thresholds: || {
        format!(
            "{OF_CALLS} of the tool's calls are `empty`, while {} return data. It is also reported if \
             {NEARLY_ALWAYS} of calls find nothing. {THEN_FAILURE} is enough if those runs mostly fail, and fail \
             more often than others.",
            percent(WITH_DATA)
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let elsewhere = survey.elsewhere(Select::of(EMPTY));
    let nulls = for_each_tool(survey, &survey.without_code_tools(&Select::of(EMPTY)), |tool, empty| {
        let candidate = Candidate::new(survey, empty, survey.calls(empty), OF_CALLS.beside(elsewhere(empty)))?;
        let subject = crate::advice::tool::words(tool).into_iter().nth(1).unwrap_or_else(|| "result".to_owned());
        let outcome = json!({"outcome": format!("{subject}_not_found"), "next": "<what the model should do now>"});
        let change = "Where the tool has nothing to return, return a named outcome that says why.";
        let candidate = candidate.says(format!("{tool} returns nothing, with no reason,"));
        (ratio(survey.totals(Some(tool)).ok, candidate.base.total) >= WITH_DATA)
            .then(|| candidate.change(change).schema(outcome).depth(Depth::Source))
    });
    let nothing_found = for_each_tool(survey, &survey.without_code_tools(&Select::of(NO_DATA)), |tool, no_data| {
        let with = |threshold| Candidate::new(survey, no_data, survey.calls(no_data), threshold);
        let candidate = with(NEARLY_ALWAYS).or_else(|| Some(with(THEN_FAILURE)?.check(Check::MostlyFail)))?;
        let change = format!(
            "Check in the example runs whether {tool} should have found something. Say in its description what it \
             matches and where it looks, and have an empty result say why it is empty and what to try."
        );
        let outcome = json!({"results": [], "searched": "<what, and where>", "next": "<what the model should try>"});
        let candidate = candidate.kind("no-data").check(Check::ManyTasks).says(format!("{tool} finds nothing"));
        (!survey.mutates(tool)).then(|| candidate.change(change).schema(outcome).depth(Depth::Source))
    });
    [nulls, nothing_found].concat()
}
