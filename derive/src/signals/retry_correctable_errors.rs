//! The signals of the pattern `retry-correctable-errors`.

use super::prelude::*;

/// A correctable first failure whose error names the remedy. Its detail says whether the model went on.
pub const REMEDY_NAMED: &str = "remedy_named";
pub const GAVE_UP: &str = "gave_up";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for (call, _) in story.first_failures() {
        let invalid = failed_as(call, &[ErrorClass::InvalidArguments]);
        let correctable = invalid || failed_as(call, &[ErrorClass::BusinessRule]);
        if !correctable || !told(call).is_some_and(|error| error.names_remedy && error.retryable != Some(false)) {
            continue;
        }
        let gave_up = match call.reaction {
            None | Some(Reaction::Aborted | Reaction::Unknown) => continue,
            Some(Reaction::GaveUp) => true,
            // The remedy for a refusal may be another tool.
            Some(Reaction::Switched) => invalid,
            Some(_) => false,
        };
        notes.on(call, REMEDY_NAMED).detail(if gave_up { GAVE_UP } else { "went_on" });
    }
}
