use super::prelude::*;
use callgauge_derive::signals::retry_in_the_tool::*;

const OF_CALLS: Threshold = Threshold::share(0.07);
const OF_RETRIES: Threshold = Threshold::share(0.3);

pub static PATTERN: Pattern = Pattern {
    id: "retry-in-the-tool",
    problem: Some(Problem::TransientFailure),
    safety: false,
    finds: "Transient failures reach the model, or retries come sooner than `retry_after`.",
    matters: "A model cannot wait. Each retry costs a whole turn, and hasty ones keep a rate limit shut.",
    silent_on: "Rare transient failures that are patiently retried.",
    change: "Retry inside the tool, with bounded backoff and a queue, and show the quota that is left.",
    metric: "Transient failures of the tool",
    signals: &[TRANSIENT_FAILURE, RETRY_AFTER],
    thresholds: || {
        format!(
            "{OF_CALLS} of calls are transient first failures, or {OF_RETRIES} of the retries that were told to wait \
             come too soon."
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let told_to_wait = Select::of(RETRY_AFTER);
    let hasty = for_tools_or_agent(survey, &told_to_wait.details(&[TOO_SOON]), |tool, too_soon| {
        let base = survey.among(&told_to_wait.tool(tool), "retries that were told to wait");
        let change = "Wait out `retry_after` inside the tool, queue calls that share a quota, and return the quota that \
            is left with each result.";
        let candidate = Candidate::new(survey, too_soon, base, OF_RETRIES)?.kind("too-soon");
        Some(
            candidate
                .says(format!("The agent retries {} sooner than it was told to", tool.unwrap_or("a tool")))
                .change(change)
                .depth(Depth::Haste),
        )
    });
    let frequent = for_tools_or_agent(survey, &Select::of(TRANSIENT_FAILURE), |_, transient| {
        let change = "Retry inside the tool: up to three attempts with exponential backoff and jitter, honouring \
            `retry_after`, and with an idempotency key if it changes anything. Tell the model only when all fail.";
        let candidate = Candidate::new(survey, transient, survey.calls(transient), OF_CALLS)?;
        let says = clause(transient, "passes a timeout, rate limit or outage on to the model");
        Some(candidate.says(says).change(change).depth(Depth::Source))
    });
    [hasty, frequent].concat()
}
