//! The signals of the pattern `speed-up-the-tool`.

use super::prelude::*;

/// A slow success, in a run that spends much of its time on this tool's slow successes. Its amount is its seconds.
pub const SLOW: &str = "slow_success";
pub const SLOW_SECONDS: f64 = 10.0;
pub const OF_RUN: f64 = 0.25;
/// The share that is enough in a run that reached its time limit.
pub const OF_LATE_RUN: f64 = 0.1;

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let run = story.run;
    let seconds = |call: &Call<'_>| call.duration_ms.unwrap_or_default() / 1e3;
    // The time of a sub-agent or of a person who approves is not the tool's.
    let is_waiting = |call: &Call<'_>| {
        let next = run.responses.partition_point(|response| response.record.start <= call.start);
        run.responses.get(next).is_some_and(|inner| inner.record.end <= call.record.end)
            || call.policy.is_some_and(|policy| policy.by_human == Some(true))
            || call.tool.is_none_or(purpose::waits)
    };
    let slow = story.calls().iter().filter(|call| call.outcome.is_success() && seconds(call) >= SLOW_SECONDS);
    let slow = slow.filter(|call| !is_waiting(call)).sorted_by_key(|call| call.tool);
    let whole = run.start.millis_until(run.end).unwrap_or_default() / 1e3;
    let is_late = story.end.ending == Ending::TimeLimit;
    for calls in slow.as_slice().chunk_by(|one, next| one.tool == next.tool) {
        let share = calls.iter().map(|call| seconds(call)).sum::<f64>() / whole;
        if share >= if is_late { OF_LATE_RUN } else { OF_RUN } {
            for call in calls {
                notes.on(call, SLOW).amount(seconds(call).round()).fatal(is_late && share >= OF_RUN);
            }
        }
    }
}
