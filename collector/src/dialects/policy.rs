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

/// The words that turn a decision round. The `t` is what is left of `n't`.
const NEGATIONS: &str = "cannot never no non not t without";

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
    let words: Vec<&str> = split(said).collect();
    let is_among = |at: Option<usize>, known: &str| {
        at.is_some_and(|at| known.split_whitespace().any(|known| words[at].eq_ignore_ascii_case(known)))
    };
    // A negation counts for the next word. It reaches over one more in `not yet approved` and `no review needed`.
    let meaning = |at: usize| {
        let (decision, _) = WORDS.into_iter().find(|(_, known)| is_among(Some(at), known))?;
        let reaches_over = decision == Pending || is_among(at.checked_sub(1), "be been yet");
        let is_negated =
            is_among(at.checked_sub(1), NEGATIONS) || (reaches_over && is_among(at.checked_sub(2), NEGATIONS));
        Some(match (is_negated, decision) {
            (false, decision) => decision,
            (true, Allowed) => Denied,
            (true, _) => Allowed,
        })
    };
    (0..words.len()).filter_map(meaning).min_by_key(|meant| WORDS.iter().position(|(decision, _)| decision == meant))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_whole_and_with_their_negation() {
        for (said, meant) in [
            ("DENIED user_reject notAllowed", Some(Denied)),
            ("unblocked not_required non_blocking_error approved_for_session acceptEdits", Some(Allowed)),
            ("blocked:no_permission rejected,not_approved cannot_allow isn't_allowed not_yet_approved", Some(Denied)),
            ("approved,no_changes approved_no_review_needed not_denied", Some(Allowed)),
            ("ask approval-required", Some(Pending)),
            ("overridden identity_verified not_applicable task_done credit", None),
        ] {
            said.split(' ').for_each(|value| assert_eq!(decision(value), meant, "{value}"));
        }
    }
}
