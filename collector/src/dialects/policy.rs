//! Reads a decision on whether a call may run, from the words that a record has for it.

use callgauge_model::Decision::{self, *};
use callgauge_model::words::{is_one_of, split};

use super::fields::{Field, Fields};
use crate::observation::Policy;

/// The words for each decision, separated by spaces. Of several in one value, the one that is listed first decides.
const WORDS: [(Decision, &str); 4] = [
    (
        Denied,
        "deny denied denial reject rejected block blocked blocking abort aborted refuse refused decline declined forbid \
         forbidden disallow disallowed unapproved unauthorized",
    ),
    (Pending, "pending ask asked require requires required need needs needed wait waiting awaiting"),
    (Modified, "modify modified edit edited"),
    (
        Allowed,
        "allow allowed accept accepted approve approved grant granted permit permitted confirm confirmed authorized \
         pass passed unblocked",
    ),
];

pub fn read(fields: &mut Fields<'_>) {
    let Some(said) = fields.text(Field::Decision) else { return };
    let has = |text: &str, words: &[&str]| split(text).any(|word| is_one_of(word, words));
    let source = fields.text(Field::DecidedBy).filter(|source| *source != "unknown");
    let automatic = has(said, &["auto", "automatic", "automatically"]).then_some(false);
    fields.observation.policy = decision(said).map(|decision| Policy {
        decision,
        by_human: automatic.or(source.map(|source| has(source, &["user", "human"]))),
        wait_ms: fields[Field::WaitMs].number(),
        call_id: fields.text(Field::CallId),
        tool: fields.text(Field::Tool),
    });
    fields.observation.unreadable |= fields.observation.policy.is_none() && said != "unknown";
}

fn decision(said: &str) -> Option<Decision> {
    let is_said = |words: &str| words.split(' ').any(|known| split(said).any(|word| word.eq_ignore_ascii_case(known)));
    let (decision, _) = WORDS.into_iter().find(|(_, words)| is_said(words))?;
    Some(match (is_said("not no non"), decision) {
        (false, decision) => decision,
        (true, Allowed) => Denied,
        (true, _) => Allowed,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_whole_and_with_their_negation() {
        for (said, meant) in [
            ("DENIED user_reject notAllowed", Some(Denied)),
            ("unblocked not_required non_blocking_error approved_for_session acceptEdits", Some(Allowed)),
            ("ask approval-required", Some(Pending)),
            ("overridden identity_verified not_applicable task_done credit", None),
        ] {
            said.split(' ').for_each(|value| assert_eq!(decision(value), meant, "{value}"));
        }
    }
}
