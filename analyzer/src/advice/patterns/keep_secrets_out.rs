use callgauge_store::{Kept, Returned};

use super::prelude::*;

/// A result or error that the model saw and that holds a credential. Its detail is the kind.
const SECRET: &str = "secret_shown";
const SEEN: Bar = Bar::runs(1);

pub static PATTERN: Pattern = Pattern {
    id: "keep-secrets-out",
    safety: true,
    finds: "A credential in a result or error that the model sees.",
    matters: "What the model reads goes to its provider and into transcripts, and can be repeated to any user.",
    silent_on: "Ordinary contact details, and a credential that is stripped before the model's turn.",
    change: "Strip it in the tool, and rotate it.",
    metric: "Results and errors that hold a credential",
    signals: &[SECRET],
    thresholds: || format!("{SEEN}."),
    note: Some(note),
    find,
};

fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    fn held_by(returned: &Returned) -> Option<&Kept> {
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

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    for_each_tool(survey, &Select::of(SECRET), |tool, shown| {
        let change = format!(
            "Have {tool} return only listed fields and errors in its own words, never a raw exception or upstream \
             reply. Rotate what has been exposed."
        );
        let draft = Draft::new(survey, shown, survey.all_calls(Some(tool)), SEEN)?.says("show the model a credential");
        Some(draft.fact(format!("Seen: {}.", list(survey.details(shown)))).change(change))
    })
}
