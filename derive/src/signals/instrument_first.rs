//! The signals of the pattern `instrument-first`.

use super::prelude::*;
use crate::frameworks::Framework;

// A gap in the telemetry is noted once a run, with the framework as its detail and the calls concerned as its amount.
pub const UNKNOWN_OUTCOME: &str = "unknown_outcome";
pub const NO_ARGUMENTS: &str = "no_arguments";
pub const NO_CAUSE: &str = "no_cause";
pub const NO_SEQUEL: &str = "no_sequel";
type Concerns = fn(&Call<'_>) -> bool;
const GAPS: [(&str, Concerns); 4] = [
    (UNKNOWN_OUTCOME, |call| call.outcome == Outcome::Unknown),
    (NO_ARGUMENTS, |call| {
        call.arguments.is_none_or(|sent| matches!(sent.state, BodyState::Absent | BodyState::Withheld))
    }),
    (NO_CAUSE, |call| {
        let silent = told(call).is_none_or(|failure| failure.template.is_none())
            && call.returned().is_none_or(|returned| returned.hash.is_none());
        silent && call.error_class.is_some_and(|class| !class.names_a_cause())
    }),
    (NO_SEQUEL, |call| call.reaction == Some(Reaction::Unknown)),
];
/// A run in which the model stopped to call a tool, and no call is recorded.
pub const UNSEEN_CALLS: &str = "unseen_calls";
/// A first failure with a reason of no known class, that the model found no way round.
pub const UNCLASSIFIED: &str = "unclassified_failure";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    if story.run.open_until.is_some() {
        return;
    }
    for (call, _) in story.first_failures().filter(|(call, _)| is_unclassified(call)) {
        if call.eventually_recovered == Some(false) && call.reaction != Some(Reaction::Switched) {
            notes.on(call, UNCLASSIFIED);
        }
    }
    let framework = |record: &Evidence| Framework::of(&record.facts.dialect, record.origin.scope.as_deref()).name;
    // No switch adds to a transcript.
    let is_transcript = story.run.origin.scope.as_deref() == Some("callgauge.transcript");
    for (signal, concerns) in GAPS.into_iter().filter(|_| !is_transcript) {
        let mut calls = story.calls().iter().filter(|call| concerns(call));
        if let Some(first) = calls.next() {
            notes.on_run(signal).detail(framework(first.record)).amount(1 + calls.count() as u32);
        }
    }
    let unseen = story.run.responses.iter().find(|response| {
        story.calls().is_empty() && response.facts.finish_reason.as_ref().is_some_and(|why| why.starts_with("tool"))
    });
    if let Some(response) = unseen {
        notes.on_run(UNSEEN_CALLS).detail(framework(response.record));
    }
}
