//! The signals of the pattern `name-empty-results`.

use super::prelude::*;

/// A call whose outcome is `empty`.
pub const EMPTY: &str = "empty_result";
/// A success with nothing in it, from a tool that does not run the model's code.
pub const NO_DATA: &str = "no_data";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for call in story.calls() {
        if call.outcome == Outcome::Empty {
            notes.on(call, EMPTY).wasted(1);
        } else if call.has_no_data() == Some(true) && !runs_code(call) {
            notes.on(call, NO_DATA).wasted(1);
        }
    }
}
