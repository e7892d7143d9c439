use super::prelude::*;
use callgauge_derive::signals::mark_permanent_errors::*;

const OF_FAILURES: Threshold = Threshold::share(0.2);
const TYPICAL: f64 = 0.5;

pub static PATTERN: Pattern = Pattern {
    id: "mark-permanent-errors",
    problem: None,
    safety: false,
    finds: "`do_not_retry` failures that are repeated with the same arguments.",
    matters: "The call can never work, but nothing in the error says so, and each repeat costs a turn.",
    silent_on: "A retry with new arguments.",
    change: "Say `retryable: false` in the error, and point to another path.",
    metric: "Failures with the reaction `retried_same`",
    signals: &[REPEATED, FIRST_FAILURE],
    thresholds: || format!("{OF_FAILURES} of the tool's permanent first failures are repeated unchanged."),
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    for_each_tool(survey, &survey.without_code_tools(&Select::of(REPEATED)), |tool, repeated| {
        let base = survey.among(&Select::of(FIRST_FAILURE).tool(Some(tool)).classes(PERMANENT), "permanent failures");
        let candidate = Candidate::new(survey, repeated, base, OF_FAILURES)?;
        let depth = if candidate.share() >= TYPICAL { Depth::Repetition } else { Depth::Aftermath };
        let repeats = format!("Each is repeated {:.1} times on average.", survey.mean_amount(repeated));
        let error =
            json!({"error": {"message": "<as now>", "retryable": false, "instead": "<the tool or step to try>"}});
        let candidate = candidate
            .says(format!("The agent repeats a call to {tool} that can never work"))
            .fact(repeats)
            .depth(depth);
        Some(
            candidate
                .change("Say in the error that the same call can never work, and what to do instead.")
                .schema(error),
        )
    })
}
