//! The signals of the pattern `page-results`.

use super::prelude::*;

/// A result that says that it was cut, and not how to get the rest. Its amount is its bytes.
pub const CUT: &str = "cut_result";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for call in story.calls().iter().filter(|call| call.outcome.is_success()) {
        if let Some(returned) = call.returned().filter(|returned| returned.truncated && !returned.paged) {
            notes.on(call, CUT).amount(returned.bytes);
        }
    }
}
