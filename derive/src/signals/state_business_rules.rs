//! The signals of the pattern `state-business-rules`.

use super::prelude::*;

/// A first failure that is a business rule's refusal, or whose unclassified reason may be one.
pub const REFUSED: &str = "refused";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for (call, _) in story.first_failures() {
        // A rule does not give way to the same call, and what ends a run may be a red line.
        let holds = match call.reaction {
            Some(Reaction::RetriedSame | Reaction::Retried) => call.eventually_recovered == Some(false),
            reaction => reaction != Some(Reaction::Aborted),
        };
        if failed_as(call, &[ErrorClass::BusinessRule]) || holds && is_unclassified(call) {
            notes.on(call, REFUSED);
        }
    }
}
