//! The signals of the pattern `repair-the-tool`.

use foldhash::HashSet;

use super::prelude::*;
use super::signature::{is_commonplace, signature};

/// The first call to a tool that failed in a run and never succeeded in it.
pub const NEVER_WORKED: &str = "never_worked";
/// A failure that is an exception in the tool's own code.
pub const CRASH: &str = "crash";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    if story.failures().next().is_none() {
        return;
    }
    let mut settled: HashSet<_> =
        story.calls().iter().filter(|call| call.outcome.is_success()).map(|call| call.tool).collect();
    for (call, _) in story.failures() {
        if settled.insert(call.tool) {
            notes.on(call, NEVER_WORKED);
        }
        if failed_as(call, &[ErrorClass::Internal]) && told(call).is_some_and(is_an_exception) {
            notes.on(call, CRASH);
        }
    }
}

/// A bare "internal error" may as well be an outage upstream.
fn is_an_exception(failure: &Failure) -> bool {
    let is_particular = |kind: &str| kind.contains(char::is_uppercase) && !words::split(kind).all(is_commonplace);
    failure.kind.as_deref().is_some_and(is_particular) || failure.template.as_deref().and_then(signature).is_some()
}
