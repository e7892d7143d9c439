//! The signals of the pattern `name-empty-results`.

use super::prelude::*;

/// A call whose outcome is `empty`.
pub const EMPTY: &str = "empty_result";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for call in story.calls().iter().filter(|call| call.outcome == Outcome::Empty) {
        notes.on(call, EMPTY).wasted(1);
    }
}
