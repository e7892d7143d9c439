//! Masks the credentials in what a recording holds.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::VecDeque;

use callgauge_collector::privacy::{SECRET, masked_credentials, names_a_credential};
use serde_json::Value as Json;

/// A shorter value is masked under its own key, but is not looked for elsewhere.
const SHORTEST_SECRET: usize = 4;
/// The keywords under which a schema gives values of its parameter.
const VALUE_KEYWORDS: [&str; 3] = ["default", "const", "examples"];

/// Beside a credential's usual names, these hold one often enough for a file of content.
const MORE_NAMES: [&str; 5] = ["pw", "pass", "passcode", "credential", "credentials"];
const PAGE_TOKENS: [&str; 4] = ["pagetoken", "nextpagetoken", "nexttoken", "continuationtoken"];
/// The values of `type` that give a result or a schema its form.
const TYPES: [&str; 12] = [
    "text",
    "image",
    "audio",
    "resource",
    "resource_link",
    "object",
    "array",
    "string",
    "number",
    "integer",
    "boolean",
    "null",
];
/// How many credentials are looked for in later lines, and the length below which one may be a common word.
const MOST_REMEMBERED: usize = 256;
const SHORTEST_REMEMBERED: usize = 8;

/// The latest credentials of earlier lines. A token that one call gives out may come back under any name.
#[derive(Default)]
pub struct KnownSecrets(VecDeque<String>);

pub fn is_masked(value: &Json) -> bool {
    match value {
        Json::String(text) => text.contains(SECRET),
        Json::Array(items) => items.iter().any(is_masked),
        Json::Object(members) => members.values().any(is_masked),
        _ => false,
    }
}

/// Masks what looks like a credential, and each value under a key such as `password`, wherever else it turns up.
pub fn mask(value: &mut Json, known: &mut KnownSecrets) {
    let mut secrets = Vec::new();
    mask_by_key(value, false, &mut secrets);
    for secret in secrets.iter().filter(|secret| secret.len() >= SHORTEST_REMEMBERED) {
        known.0.retain(|other| other != secret);
        known.0.truncate(MOST_REMEMBERED - 1);
        known.0.push_front(secret.clone());
    }
    secrets.extend(known.0.iter().cloned());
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

/// A page's token is none. It is often an item's id, which other lines are matched by.
fn names_a_secret(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let is_for_paging = PAGE_TOKENS.contains(&lower.replace(['_', '-'], "").as_str());
    !is_for_paging && (names_a_credential(name) || MORE_NAMES.contains(&lower.as_str()))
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
            // Headers and variables often come as pairs of a name and a value.
            let is_secret_pair =
                ["name", "key"].iter().filter_map(|key| members.get(*key)?.as_str()).any(names_a_secret);
            for (key, member) in members {
                let holds_its_value = match key.as_str() {
                    "value" => is_secret || is_secret_pair,
                    key => is_secret && VALUE_KEYWORDS.contains(&key),
                };
                mask_by_key(member, names_a_secret(key) || holds_its_value, secrets);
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
            let (is_line, is_binary) = (members.contains_key("arguments"), members.contains_key("mimeType"));
            let is_base64 =
                |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte));
            let is_spared = |key: &str, text: &str| match key {
                "tool" => is_line,
                "type" => TYPES.contains(&text),
                "data" | "blob" => is_binary && is_base64(text),
                _ => false,
            };
            for (key, mut member) in std::mem::take(members) {
                if !member.as_str().is_some_and(|text| is_spared(&key, text)) {
                    mask_text(&mut member, mask);
                }
                members.insert(masked_credentials(&key).into_owned(), member);
            }
        }
        _ => {}
    }
}
