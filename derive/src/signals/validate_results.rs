//! The signals of the pattern `validate-results`.

use super::prelude::*;

/// A success whose result should not be trusted. Its detail says why.
pub const DOUBTFUL: &str = "doubtful_result";
pub const MISSHAPEN: &str = "breaks_schema";
pub const IMPLAUSIBLE: &str = "implausible";
pub const PARTIAL: &str = "partial";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let mut after_failure = false;
    for call in story.calls() {
        after_failure |= call.failed();
        if !matches!(call.outcome, Outcome::Ok | Outcome::Partial) {
            continue;
        }
        let returned = || call.result.into_iter().chain(call.reply);
        let stands_in = after_failure && returned().any(|returned| returned.completeness == Completeness::Stale);
        if let Some(violation) = returned().find_map(|returned| returned.violations.first()) {
            notes.on(call, DOUBTFUL).parameter(violation.parameter.as_deref()).detail(MISSHAPEN);
        } else if let Some(rule) = returned().find_map(|returned| returned.implausible.first()) {
            notes.on(call, DOUBTFUL).parameter(rule.parameter.as_deref()).detail(IMPLAUSIBLE);
        } else if call.outcome == Outcome::Partial && !stands_in && !returned().any(is_only_shortened) {
            notes.on(call, DOUBTFUL).detail(PARTIAL);
        }
    }
}

/// A result that was cut has a pattern of its own, and one that is paged is no fault.
fn is_only_shortened(returned: &Returned) -> bool {
    returned.truncated || returned.paged
}
