//! The signals of the pattern `use-ids-from-results`.

use super::prelude::*;

/// A `not_found` first failure with an id that is in no earlier result or prompt.
pub const INVENTED: &str = "invented_id";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for (call, streak) in story.first_failures().filter(|(call, _)| failed_as(call, &[ErrorClass::NotFound])) {
        let parameters = call.arguments.into_iter().flat_map(|arguments| &arguments.parameters);
        for id in parameters.filter(|parameter| parameter.provenance == Provenance::Nowhere) {
            notes.on(call, INVENTED).parameter(Some(&id.name)).wasted(streak.attempts);
        }
    }
}
