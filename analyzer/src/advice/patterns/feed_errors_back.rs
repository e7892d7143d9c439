use super::prelude::*;

const OF_FAILURES: Threshold = Threshold::share(0.25);
const TYPICAL: f64 = 0.5;
/// A model that saw one of these could do something about it.
const CORRECTABLE: &[ErrorClass] = &[
    ErrorClass::InvalidArguments,
    ErrorClass::BusinessRule,
    ErrorClass::Timeout,
    ErrorClass::RateLimited,
    ErrorClass::Unavailable,
    ErrorClass::UnknownTool,
    ErrorClass::NotFound,
];

pub static PATTERN: Pattern = Pattern {
    id: "feed-errors-back",
    problem: Some(Problem::RunDied),
    safety: false,
    finds: "Correctable failures abort the run.",
    matters: "A model can mend a bad argument or try another way, but only if it gets another turn and sees the error.",
    silent_on: "A red line that ends the run, and a refused permission or a crash that does.",
    change: "Catch the exception in the agent's loop, and return it to the model as the tool's result.",
    metric: "Recovery rate",
    signals: &[FIRST_FAILURE],
    thresholds: || format!("{OF_FAILURES} of correctable first failures have the reaction `aborted`."),
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let failures = Select::of(FIRST_FAILURE).classes(CORRECTABLE);
    for_tools_or_agent(survey, &failures.details(&[name(Reaction::Aborted)]), |tool, aborted| {
        let candidate =
            Candidate::new(survey, aborted, survey.among(&failures.tool(tool), "correctable failures"), OF_FAILURES)?;
        let change = format!(
            "Catch what {} throws and return it to the model as the tool's result, so that the model gets another \
             turn. Let only red lines end the run.",
            tool.unwrap_or("a tool")
        );
        let depth = Depth::of_handling(candidate.share(), TYPICAL);
        Some(
            candidate
                .says(format!("An error of {} ends the run before the model sees it", tool.unwrap_or("a tool")))
                .change(change)
                .depth(depth),
        )
    })
}
