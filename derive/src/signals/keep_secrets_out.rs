//! The signals of the pattern `keep-secrets-out`.

use super::prelude::*;

/// A result or error that the model saw and that holds a credential. Its detail is the kind.
pub const SECRET: &str = "secret_shown";
/// The kinds that a tool for logging in is meant to return.
const TOKENS: [&str; 3] = ["access_token", "authorization", "jwt"];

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
        let is_its_own = |kind: &&Redacted| {
            call.outcome.is_success() && TOKENS.contains(&kind.as_str()) && call.tool.is_some_and(purpose::signs_in)
        };
        let names = || parameters(call).iter().map(|parameter| parameter.name.as_str());
        let is_public = || call.outcome.is_success() && purpose::reads_the_web(call.tool.unwrap_or_default(), names());
        if let Some(kind) = secret.filter(|kind| !is_its_own(kind) && !is_public()) {
            notes.on(call, SECRET).detail(kind.as_str());
        }
    }
}
