//! Attributes: known metadata stays in clear, and any other value becomes a hash.

use std::sync::LazyLock;

use callgauge_model::words::{is_one_of, split};
use callgauge_model::{Attribute, Redacted};
use foldhash::HashSet;

use super::distinct::Kind;
use super::fields::is_plain;
use super::{Privacy, clear_value, shape};
use crate::value::Value;
use crate::wildcard;

static METADATA: LazyLock<HashSet<&str>> = LazyLock::new(|| include_str!("metadata.txt").split_whitespace().collect());

/// Prefixes of keys whose numbers and booleans are counts or settings, and so stay in clear.
const COUNTS: &[&str] = &[
    "ai.settings.max",
    "ai.usage.",
    "gen_ai.request.",
    "gen_ai.response.time",
    "gen_ai.usage.",
    "llm.cost.",
    "llm.token_count.",
    "llm.usage.",
];

/// Mastra calls its user the resource.
pub(crate) const MASTRA_USER: &str = "mastra.metadata.resourceId";

/// An attribute's key as it is stored, and what may be kept under it.
#[derive(Clone)]
pub(crate) struct AttributeKey {
    key: Redacted,
    keeps: Keeps,
    /// The last text that was kept under it. Metadata seldom changes, and need not be scanned again.
    last_kept: Option<Redacted>,
}

#[derive(Clone, Copy)]
enum Keeps {
    Values,
    /// Any value but a sentence. An application may name a workflow after its prompt.
    Titles,
    Counts,
    Nothing,
}

impl Privacy {
    pub(crate) fn attribute_key(&self, key: &str) -> AttributeKey {
        let allowed = self.settings.allow_attributes.iter().any(|pattern| wildcard::matches(pattern, key));
        let keeps = if !allowed && METADATA.contains(key) && key.ends_with(".workflow.name") {
            Keeps::Titles
        } else if METADATA.contains(key) || (allowed && !identifies_a_person(key)) {
            Keeps::Values
        } else if COUNTS.iter().any(|start| key.starts_with(start)) {
            Keeps::Counts
        } else {
            Keeps::Nothing
        };
        // A vendor's namespace can be any word. It is the first segment, or the second of a reversed domain name.
        let namespaces = match key.split_once('.') {
            Some(("com" | "dev" | "io" | "net" | "org", _)) => 2,
            dotted => usize::from(dotted.is_some()),
        };
        let is_index = |segment: &str| segment.len() <= 3 && segment.bytes().all(|byte| byte.is_ascii_digit());
        let is_name = |(at, segment)| {
            is_index(segment)
                || if at < namespaces || allowed { is_plain(segment) } else { self.is_field_name(segment) }
        };
        let key = if METADATA.contains(key) || self.settings.allow_attributes.iter().any(|name| name == key) {
            self.keep_if(key, true)
        } else {
            let is_worded = key.contains(char::is_alphabetic) && !(key.contains(' ') && shape::is_sentence(key));
            let has_only_names = key.split(['.', '/', ':', ' ']).enumerate().all(is_name);
            self.keep_counted_if(Kind::AttributeKey, key, is_worded && has_only_names)
        };
        AttributeKey { key, keeps, last_kept: None }
    }

    pub(crate) fn attribute(&self, key: &mut AttributeKey, value: Value) -> Attribute {
        let clear = match (key.keeps, value) {
            (keeps @ (Keeps::Values | Keeps::Titles), Value::Text(text)) => {
                if key.last_kept.as_deref() != Some(text) {
                    let is_prompt = matches!(keeps, Keeps::Titles) && shape::is_sentence(text);
                    key.last_kept = clear_value(&key.key, value).filter(|_| !is_prompt);
                }
                key.last_kept.clone()
            }
            (Keeps::Values, _) | (Keeps::Counts, Value::Int(_) | Value::Float(_) | Value::Bool(_)) => {
                clear_value(&key.key, value)
            }
            _ => None,
        };
        Attribute { key: key.key.clone(), hash: clear.is_none().then(|| self.hash_value(value)), value: clear }
    }
}

/// Whether an attribute holds a user's id, name or address. No setting puts one in clear.
pub fn identifies_a_person(key: &str) -> bool {
    let endings = ["user", "username", "id", "uuid", "name", "email", "hash", "login", "phone"];
    key == MASTRA_USER
        || split(key).any(|word| is_one_of(word, &["user", "usr", "enduser", "customer", "username"]))
            && split(key).last().is_some_and(|last| is_one_of(last, &endings))
}
