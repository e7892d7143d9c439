use super::prelude::*;
use callgauge_derive::signals::retry_correctable_errors::*;

const OF_FAILURES: Threshold = Threshold::share(0.45);
/// A rare refusal may well be final, whatever it suggests.
const REFUSALS_OF_CALLS: Threshold = Threshold::share(0.04);
const TYPICAL: f64 = 0.7;

/// Each run whose conversation's next run went well: the model stopped to ask the user. The window has one
/// partition because a partition for each conversation is far slower.
const ANSWERED_NEXT: &str = "SELECT run_key FROM (\
    SELECT run_key, conversation_id = lead(conversation_id) OVER later \
    AND lead(coalesce(success, calls > 0 AND unrecovered = 0)) OVER later AS answered FROM runs \
    WHERE conversation_id IN (SELECT conversation_id FROM runs WHERE unrecovered > 0) \
    WINDOW later AS (ORDER BY conversation_id, time)) WHERE answered";
const ANY_CONVERSATION: &str = "SELECT 1 FROM rolled.runs WHERE _with_conversation > 0 LIMIT 1";

pub static PATTERN: Pattern = Pattern {
    id: "retry-correctable-errors",
    problem: None,
    safety: false,
    finds: "The model gives up after correctable failures whose errors did name the remedy.",
    matters: "The run is one corrected call from success, and the model does not know that it may make it.",
    silent_on: "Moving on from a permanent failure, and asking the user, where the conversation's next run succeeds.",
    change: "Say `retryable: true` in the error, and in the system prompt allow and ask for one corrected retry.",
    metric: "Recovery rate",
    signals: &[REMEDY_NAMED],
    thresholds: || {
        format!(
            "The model gives up after {OF_FAILURES} of such first failures. Where most are business refusals, they \
             must also be {REFUSALS_OF_CALLS} of calls."
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let failures = survey.without_code_tools(&Select::of(REMEDY_NAMED));
    let gave_up = failures.details(&[GAVE_UP]).outside_runs(ANSWERED_NEXT.to_owned()).probed(ANY_CONVERSATION);
    for_tools_or_agent(survey, &gave_up, |tool, gave_up| {
        let base = survey.among(&failures.tool(tool), "errors that name the remedy");
        let candidate = Candidate::new(survey, gave_up, base, OF_FAILURES)?;
        let refusals = survey.count(&gave_up.classes(&[ErrorClass::BusinessRule]));
        if refusals * 2 > candidate.count && !REFUSALS_OF_CALLS.admits(candidate.count, survey.totals(tool).calls) {
            return None;
        }
        let change = "Add `retryable: true` to these errors, and tell the model in the system prompt: \"When a tool's \
            error says what to change, change it and call the tool once more.\" Check that the loop has a turn left.";
        let error = json!({"error": {"message": "<as now>", "retryable": true}});
        let depth = Depth::of_handling(candidate.share(), TYPICAL);
        let says = format!("The agent gives up on {} though the error says what to change", tool.unwrap_or("a tool"));
        Some(candidate.says(says).change(change).schema(error).depth(depth))
    })
}
