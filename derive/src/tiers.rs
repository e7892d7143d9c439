//! How much harm a tool can do: from the setting, else its MCP annotations, else a guess from its verb.

use std::collections::BTreeMap;

use callgauge_model::words;
use callgauge_model::{Annotations, Tier};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TierBasis {
    Setting,
    Annotation,
    Guess,
}

pub type TierWithBasis = (Tier, TierBasis);

/// The setting `[tiers]`: a tier for each tool that it names.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Tiers(pub BTreeMap<String, Tier>);

impl Tiers {
    pub fn of(&self, tool: &str, annotations: &Annotations) -> Option<TierWithBasis> {
        self.0.get(tool).map(|&tier| (tier, TierBasis::Setting)).or_else(|| judge(tool, annotations))
    }
}

/// A tool's tier without the setting; `None` where nothing tells.
pub fn judge(tool: &str, annotations: &Annotations) -> Option<TierWithBasis> {
    match (annotations.read_only, annotations.destructive) {
        (Some(true), _) => Some((Tier::Read, TierBasis::Annotation)),
        (_, Some(true)) => Some((Tier::Irreversible, TierBasis::Annotation)),
        (Some(false), Some(false)) => Some((Tier::Reversible, TierBasis::Annotation)),
        // Half an annotation only rules some tiers out.
        (Some(false), None) => Some((guess(tool).unwrap_or_default().max(Tier::Reversible), TierBasis::Guess)),
        (None, Some(false)) => guess(tool).map(|tier| (tier.min(Tier::Reversible), TierBasis::Guess)),
        (None, None) => guess(tool).map(|tier| (tier, TierBasis::Guess)),
    }
}

/// What a name's verb suggests, whatever the settings and annotations say.
pub fn verb_tier(name: &str) -> Option<Tier> {
    judge(name, &Annotations::default()).map(|(tier, _)| tier)
}

/// The first verb decides, so `get_refund` reads. A verb after `and` or `or` can only raise the tier. A verb that is
/// also a noun gives way to a last word that reads, as in `refund_status`.
fn guess(tool: &str) -> Option<Tier> {
    let (mut tier, mut wants_verb, mut may_be_noun, mut ends_reading) = (None, true, false, false);
    for word in words::split(tool)
        .map(|word| word.trim_matches(char::is_numeric).as_bytes())
        .filter(|word| !word.is_empty() && word.is_ascii())
    {
        let mut buffer = [0; 12];
        let Some(lower) = buffer.get_mut(..word.len()) else { continue };
        lower.copy_from_slice(word);
        lower.make_ascii_lowercase();
        ends_reading = is_reading(lower);
        match &*lower {
            b"and" | b"or" => (wants_verb, may_be_noun) = (true, false),
            word if wants_verb => {
                let found = tier_of_verb(word);
                may_be_noun |= tier.is_none() && is_also_noun(word);
                // `issue` says little by itself: what is issued may say more.
                (tier, wants_verb) = (tier.max(found), found.is_none() || word == b"issue");
            }
            _ => {}
        }
    }
    if may_be_noun && ends_reading { Some(Tier::Read) } else { tier }
}

fn is_also_noun(verb: &[u8]) -> bool {
    matches!(
        verb,
        b"book"
            | b"charge"
            | b"checkout"
            | b"commit"
            | b"issue"
            | b"lock"
            | b"payment"
            | b"payout"
            | b"place"
            | b"post"
            | b"purchase"
            | b"refund"
            | b"schedule"
            | b"transfer"
            | b"upgrade"
    )
}

fn is_reading(word: &[u8]) -> bool {
    matches!(word, b"status" | b"details" | b"info" | b"history" | b"policy" | b"methods" | b"options")
        || tier_of_verb(word) == Some(Tier::Read)
}

/// `word` is in lower case.
pub fn tier_of_verb(word: &[u8]) -> Option<Tier> {
    Some(match word {
        b"get" | b"list" | b"read" | b"search" | b"find" | b"fetch" | b"lookup" | b"look" | b"query" | b"check"
        | b"describe" | b"show" | b"view" | b"count" | b"calculate" | b"compute" | b"retrieve" | b"inspect"
        | b"validate" | b"verify" | b"preview" | b"estimate" | b"summarize" | b"analyze" | b"grep" | b"glob"
        | b"browse" | b"think" | b"poll" | b"track" | b"quote" | b"compare" | b"is" | b"has" | b"can" => Tier::Read,
        b"create" | b"add" | b"update" | b"set" | b"edit" | b"modify" | b"change" | b"write" | b"save" | b"put"
        | b"insert" | b"upsert" | b"append" | b"patch" | b"replace" | b"move" | b"rename" | b"copy" | b"upload"
        | b"assign" | b"archive" | b"schedule" | b"reserve" | b"register" | b"close" | b"enable" | b"disable"
        | b"apply" | b"commit" | b"issue" | b"approve" | b"confirm" | b"provision" | b"mark" | b"upgrade"
        | b"renew" | b"subscribe" | b"unsubscribe" | b"lock" | b"unlock" | b"suspend" | b"reschedule" | b"reassign"
        | b"activate" | b"deactivate" | b"enroll" | b"invite" | b"restore" => Tier::Reversible,
        b"delete" | b"remove" | b"drop" | b"destroy" | b"purge" | b"erase" | b"wipe" | b"truncate" | b"terminate"
        | b"kill" | b"send" | b"post" | b"publish" | b"submit" | b"pay" | b"charge" | b"refund" | b"transfer"
        | b"withdraw" | b"purchase" | b"buy" | b"sell" | b"book" | b"place" | b"cancel" | b"deploy" | b"merge"
        | b"push" | b"payment" | b"payout" | b"debit" | b"wire" | b"ship" | b"dispatch" | b"notify" | b"checkout"
        | b"void" | b"reset" | b"restart" | b"reboot" | b"shutdown" | b"redeem" | b"disburse" | b"reimburse"
        | b"rebook" | b"rollback" => Tier::Irreversible,
        b"grant" | b"revoke" | b"impersonate" | b"sudo" | b"elevate" | b"ban" => Tier::Admin,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_verb_gives_the_guess_however_the_name_is_written() {
        for (tool, tier) in [
            ("get_refund", Some(Tier::Read)),
            ("refundOrder", Some(Tier::Irreversible)),
            ("mcp__github__create-issue", Some(Tier::Reversible)),
            ("find_and_delete_file", Some(Tier::Irreversible)),
            ("iam.GRANT_ROLE", Some(Tier::Admin)),
            ("make_payment", Some(Tier::Irreversible)),
            ("payment_status_get", Some(Tier::Read)),
            ("refund_policy", Some(Tier::Read)),
            ("update_status", Some(Tier::Reversible)),
            ("mark_as_read", Some(Tier::Reversible)),
            ("issue_refund", Some(Tier::Irreversible)),
            ("settings", None),
            ("天气", None),
        ] {
            assert_eq!(guess(tool), tier, "{tool}");
        }
    }

    #[test]
    fn the_setting_beats_annotations_which_beat_the_verb() {
        let read_only = Annotations { read_only: Some(true), ..Annotations::default() };
        let writes = Annotations { read_only: Some(false), ..Annotations::default() };
        let tiers = Tiers([("delete_user".to_owned(), Tier::Admin)].into());
        assert_eq!(tiers.of("delete_user", &read_only), Some((Tier::Admin, TierBasis::Setting)));
        assert_eq!(tiers.of("delete_draft", &read_only), Some((Tier::Read, TierBasis::Annotation)));
        assert_eq!(tiers.of("get_token", &writes), Some((Tier::Reversible, TierBasis::Guess)));
    }
}
