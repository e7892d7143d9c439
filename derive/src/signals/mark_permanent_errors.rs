//! The signals of the pattern `mark-permanent-errors`.

use super::prelude::*;

/// A `do_not_retry` first failure that was sent again unchanged, and failed again. Its amount is the repeats.
pub const REPEATED: &str = "repeated_permanent_failure";
pub const PERMANENT: &[ErrorClass] = &[ErrorClass::UnknownTool, ErrorClass::NotFound, ErrorClass::PermissionDenied];

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for (call, streak) in story.first_failures() {
        if streak.repeats > 0 && failed_as(call, PERMANENT) {
            notes.on(call, REPEATED).amount(streak.repeats).wasted(streak.repeats);
        }
    }
}
