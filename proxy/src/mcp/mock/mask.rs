//! Masks the credentials in what a recording holds.

use std::borrow::Cow;
use std::cmp::Reverse;

use callgauge_collector::privacy::{SECRET, masked_credentials, names_a_credential};
use serde_json::Value as Json;

/// A shorter value is masked under its own key, but is not looked for elsewhere.
const SHORTEST_SECRET: usize = 4;
/// The keywords under which a schema gives values of its parameter.
const VALUE_KEYWORDS: [&str; 3] = ["default", "const", "examples"];

pub fn is_masked(value: &Json) -> bool {
    match value {
        Json::String(text) => text.contains(SECRET),
        Json::Array(items) => items.iter().any(is_masked),
        Json::Object(members) => members.values().any(is_masked),
        _ => false,
    }
}

/// Masks what looks like a credential, and each value under a key such as `password`, wherever else it turns up.
pub fn mask(value: &mut Json) {
    let mut secrets = Vec::new();
    mask_by_key(value, false, &mut secrets);
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets.dedup();
    let finder =
        aho_corasick::AhoCorasick::builder().match_kind(aho_corasick::MatchKind::LeftmostFirst).build(&secrets);
    let masks = vec![SECRET; secrets.len()];
    mask_text(value, &|text| {
        let text = finder.as_ref().map_or_else(|_| SECRET.into(), |finder| finder.replace_all(text, &masks));
        if let Cow::Owned(masked) = masked_credentials(&text) { masked } else { text }
    });
}

fn mask_by_key(value: &mut Json, is_secret: bool, secrets: &mut Vec<String>) {
    match value {
        Json::String(text) if is_secret && !text.is_empty() => {
            // In JSON that another string holds, it has escapes.
            secrets.push(Json::from(text.as_str()).to_string().trim_matches('"').into());
            secrets.push(std::mem::replace(text, SECRET.into()));
        }
        Json::Number(number) if is_secret && number.to_string().len() >= SHORTEST_SECRET => {
            secrets.push(std::mem::replace(value, SECRET.into()).to_string());
        }
        Json::String(text) if text.trim_start().starts_with(['{', '[']) => {
            serde_json::from_str(text).iter_mut().for_each(|inner| mask_by_key(inner, false, secrets));
        }
        Json::Array(items) => items.iter_mut().for_each(|item| mask_by_key(item, is_secret, secrets)),
        Json::Object(members) => {
            for (key, member) in members {
                let holds_its_value = is_secret && (VALUE_KEYWORDS.contains(&key.as_str()) || key == "value");
                mask_by_key(member, names_a_credential(key) || holds_its_value, secrets);
            }
        }
        _ => {}
    }
}

fn mask_text(value: &mut Json, mask: &dyn Fn(&str) -> String) {
    match value {
        Json::String(text) => *text = mask(text),
        Json::Array(items) => items.iter_mut().for_each(|item| mask_text(item, mask)),
        Json::Object(members) => {
            // A mask would break an image's base64, or the names that give a line its form.
            let is_binary = members.contains_key("mimeType");
            let is_spared = |key: &str| matches!(key, "tool" | "type") || (is_binary && matches!(key, "data" | "blob"));
            let texts = members.iter_mut().filter(|(key, member)| !(member.is_string() && is_spared(key)));
            texts.for_each(|(_, member)| mask_text(member, mask));
        }
        _ => {}
    }
}
