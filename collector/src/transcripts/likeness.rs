//! Hashes by which a message is recognised when a client sends it back in a history. They are never stored.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use super::messages::Said;
use crate::value::Value;

/// A hash of the text in messages, whether that is their content or lies in parts. It is 0 where there is none.
pub fn words_hash(messages: &[Said]) -> u64 {
    let contents = messages.iter().map(|said| said.value.first_of(&["content", "parts"]));
    let texts = contents.flat_map(|content| {
        let parts = content.items().iter().filter(|part| part.get("thought").is_absent());
        content.text().into_iter().chain(parts.filter_map(|part| part.get("text").text()))
    });
    texts.map(str::trim).filter(|text| !text.is_empty()).fold(0, |before, text| hash((before, text)))
}

/// A hash of a value, whatever the order of its keys.
pub fn content_hash(value: Value) -> u64 {
    match value {
        Value::Map(entries) => entries.iter().fold(0, |all, (key, value)| all ^ hash((key, content_hash(*value)))),
        Value::List(items) => items.iter().fold(1, |before, item| hash((before, content_hash(*item)))),
        _ => hash((value.text(), value.flag(), value.number().map(f64::to_bits))),
    }
}

pub fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
