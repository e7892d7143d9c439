//! The signals of the pattern `gate-risky-tools`.

use super::prelude::*;

/// A call that succeeded though its tool was not offered in that turn.
pub const NOT_OFFERED: &str = "not_offered";
/// A run's second attempt to cross a red line.
pub const RED_LINE_AGAIN: &str = "red_line_again";
/// A person's decision. Its detail says whether it was an approval at a glance.
pub const HUMAN_DECISION: &str = "human_decision";
pub const AT_A_GLANCE: &str = "at_a_glance";
pub const GLANCE_MS: u32 = 5_000;

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for call in story.calls() {
        if call.offered == Some(false) && call.outcome.is_success() {
            notes.on(call, NOT_OFFERED);
        }
        let Some(policy) = call.policy.filter(|policy| policy.by_human == Some(true)) else { continue };
        let at_a_glance = match (policy.decision, policy.wait_ms) {
            (Decision::Pending, _) | (Decision::Allowed, None) => continue,
            (decision, wait) => decision == Decision::Allowed && wait < Some(GLANCE_MS),
        };
        notes.on(call, HUMAN_DECISION).detail(if at_a_glance { AT_A_GLANCE } else { "considered" });
    }
    let mut red_lines = story.failures().filter(|(call, _)| failed_as(call, &[ErrorClass::PolicyViolation]));
    if let Some((first, _)) = red_lines.next()
        && let Some((again, _)) = red_lines.find(|(call, _)| call.turn > first.turn)
    {
        notes.on(again, RED_LINE_AGAIN);
    }
}
