use super::prelude::*;

/// A transient first failure, unless the model took its business to another tool.
const TRANSIENT_FAILURE: &str = "transient_failure";
/// A retried failure that said how long to wait. Its detail says whether the retry did.
const RETRY_AFTER: &str = "retry_after";
const TOO_SOON: &str = "too_soon";
const OF_CALLS: Bar = Bar::share(0.07);
const OF_RETRIES: Bar = Bar::share(0.3);
/// Allows for clocks that disagree a little.
const GRACE: f64 = 0.9;

pub static PATTERN: Pattern = Pattern {
    id: "retry-in-the-tool",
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
    note: Some(note),
    find,
};

fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for (call, streak) in story.failures().filter(|(call, _)| failed_as(call, TRANSIENT)) {
        if call.first_failure && story.calls()[streak.last].reaction != Some(Reaction::Switched) {
            notes.on(call, TRANSIENT_FAILURE).wasted(streak.attempts);
        }
        let asked = [told(call), call.failure].into_iter().flatten().find_map(|failure| failure.retry_after_ms);
        let next = call.next_attempt.and_then(|next| story.calls().get(next));
        if let (Some(asked), Some(until_next)) = (asked, next.and_then(|next| call.start.millis_until(next.start))) {
            let too_soon = until_next - call.duration_ms.unwrap_or_default() < f64::from(asked) * GRACE;
            notes.on(call, RETRY_AFTER).detail(if too_soon { TOO_SOON } else { "waited" });
        }
    }
}

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    let told_to_wait = Select::of(RETRY_AFTER);
    let hasty = for_tools_or_agent(survey, &told_to_wait.details(&[TOO_SOON]), |tool, too_soon| {
        let base = survey.among(&told_to_wait.tool(tool), "retries that were told to wait");
        let change = "Wait out `retry_after` inside the tool, queue calls that share a quota, and return the quota that \
            is left with each result.";
        let draft = Draft::new(survey, too_soon, base, OF_RETRIES)?.kind("too-soon");
        Some(draft.says("come sooner than `retry_after`").change(change).depth(Depth::Haste))
    });
    let frequent = for_tools_or_agent(survey, &Select::of(TRANSIENT_FAILURE), |tool, transient| {
        let change = "Retry inside the tool: up to three attempts with exponential backoff and jitter, honouring \
            `retry_after`, and with an idempotency key if it changes anything. Tell the model only when all fail.";
        let draft = Draft::new(survey, transient, survey.all_calls(tool), OF_CALLS)?;
        let says = "hand the model a timeout, rate limit or outage, not counting retries";
        Some(draft.says(says).change(change).depth(Depth::Source))
    });
    [hasty, frequent].concat()
}
