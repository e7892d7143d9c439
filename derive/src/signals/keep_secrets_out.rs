//! The signals of the pattern `keep-secrets-out`.

use super::prelude::*;

/// A result or error that the model saw and that holds a credential. Its detail is the kind.
pub const SECRET: &str = "secret_shown";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    fn held_by(returned: &Returned) -> Option<&Redacted> {
        returned.secrets.first().or_else(|| returned.failure.as_ref()?.secrets.first())
    }
    for call in story.calls() {
        // Where the reply was not recorded, the model is taken to have seen what the tool gave.
        let secret = match call.reply.filter(|reply| reply.hash.is_some()) {
            Some(reply) => held_by(reply),
            None if call.reaction == Some(Reaction::Aborted) => None,
            None => call.result.and_then(held_by).or_else(|| call.failure?.secrets.first()),
        };
        if let Some(kind) = secret {
            notes.on(call, SECRET).detail(kind.as_str());
        }
    }
}
