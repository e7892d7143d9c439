//! The signals of the pattern `retry-in-the-tool`.

use super::prelude::*;

/// A transient first failure, unless the model took its business to another tool.
pub const TRANSIENT_FAILURE: &str = "transient_failure";
/// A retried failure that said how long to wait. Its detail says whether the retry did.
pub const RETRY_AFTER: &str = "retry_after";
pub const TOO_SOON: &str = "too_soon";
/// Allows for clocks that disagree a little.
const GRACE: f64 = 0.9;

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for (call, streak) in story.failures().filter(|(call, _)| may_pass(call)) {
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
