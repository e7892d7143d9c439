use super::prelude::*;
use callgauge_derive::signals::actionable_errors::*;

const OF_OPAQUE_ERRORS: Threshold = Threshold::share(0.35);
const OF_CALLS: Threshold = Threshold::share(0.03);

pub static PATTERN: Pattern = Pattern {
    id: "actionable-errors",
    problem: Some(Problem::VagueErrors),
    safety: false,
    finds: "Errors that name no cause or remedy, with poor recovery.",
    matters: "If a model is told only that a call failed, it can only guess, repeat itself or give up.",
    silent_on: "Terse errors that are recovered from, and errors whose text was not recorded.",
    change: "Say what went wrong, whether to retry, and what to change.",
    metric: "Recovery rate",
    signals: &[OPAQUE],
    thresholds: || {
        format!(
            "{OF_OPAQUE_ERRORS} of such first failures are not recovered, and those are {OF_CALLS} of the tool's calls."
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let opaque = survey.without_code_tools(&Select::of(OPAQUE));
    let unrecovered = opaque.details(&[UNRECOVERED]);
    let candidate = |tool: Option<&str>, unrecovered: &Select| {
        let base = survey.among(&opaque.tool(tool), "errors that name no cause or remedy");
        let candidate = Candidate::new(survey, unrecovered, base, OF_OPAQUE_ERRORS)?;
        let calls = survey.totals(tool).calls;
        let how_often = format!("{} of calls get such an error.", percent(ratio(candidate.base.total, calls)));
        let error = json!({"error": {
            "message": "<what was wrong, and with which parameter>",
            "retryable": true,
            "fix": "<what to change, or what to do instead>",
        }});
        let change = "Return errors that say what went wrong, whether to retry, and what to change.";
        let candidate = candidate.says(clause(unrecovered, "fails without saying why")).fact(how_often);
        // Where the failures themselves can be prevented, that comes first.
        OF_CALLS.admits(candidate.count, calls).then(|| candidate.change(change).schema(error).depth(Depth::Aftermath))
    };
    // Each tool words its own errors, so the agent as a whole is named only where no tool has enough of them.
    let by_tool = for_each_tool(survey, &unrecovered, |tool, select| candidate(Some(tool), select));
    if by_tool.is_empty() { Vec::from_iter(candidate(None, &unrecovered)) } else { by_tool }
}
