//! The signals of the pattern `actionable-errors`.

use super::prelude::*;

/// A first failure whose error names neither cause nor remedy. Its detail says whether the next attempt fixed it.
pub const OPAQUE: &str = "opaque_error";
pub const UNRECOVERED: &str = "unrecovered";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for (call, _) in story.first_failures().filter(|(call, _)| call.reaction != Some(Reaction::Aborted)) {
        let (Some(failure), Some(recovered)) = (told(call), call.recovered) else { continue };
        let recorded = failure.template.is_some() || call.reply.is_some_and(|reply| reply.state == BodyState::Present);
        // Of the other classes, the class alone tells a model what to do.
        let needs_words = matches!(failure.class, ErrorClass::InvalidArguments | ErrorClass::BusinessRule)
            || !failure.class.names_a_cause();
        if recorded && needs_words && !failure.names_cause && !failure.names_remedy {
            notes.on(call, OPAQUE).detail(if recovered { "recovered" } else { UNRECOVERED });
        }
    }
}
