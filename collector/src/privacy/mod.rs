//! Decides which text may be stored. Everything else leaves as a keyed hash, or not at all.
//!
//! This is the only module that makes a [`Redacted`] from a trace's text.

mod attributes;
mod definitions;
mod fields;
mod hash;
mod names;
mod secrets;
mod shape;
mod template;
#[cfg(test)]
mod tests;
mod words;

pub(crate) use attributes::AttributeKey;
pub use attributes::identifies_a_person;
use callgauge_model::{Hash, Redacted};
use callgauge_store::HashKey;
pub(crate) use names::{holds_a_value, is_one_term};
pub(crate) use secrets::credentials_in;
pub(crate) use shape::{is_opaque, is_sentence};
pub(crate) use words::{Words, is_ordinary};

use crate::value::Value;
use crate::wildcard;

/// The longest value that is kept of an allowed attribute or an opted-in parameter, in bytes.
const MAX_VALUE: usize = 256;

/// The `[privacy]` section. In a name, `*` stands for any text.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Attributes whose values stay in clear, beside the known metadata.
    pub allow_attributes: Vec<String>,
    /// Top-level parameters whose values stay in clear, as `parameter` or `tool.parameter`.
    pub keep_parameters: Vec<String>,
    /// Words that survive in templates, beside the built-in ones.
    pub words: Vec<String>,
    /// Store run, session, conversation and task ids as hashes.
    pub hash_ids: bool,
    /// Leave `enum`, `const`, `default` and `examples` out of stored definitions.
    pub drop_listed_values: bool,
}

pub struct Privacy {
    settings: Settings,
    keys: hash::Keys,
    key_id: Hash,
    /// The words that the settings add to the vocabulary.
    words: Words,
    distinct: names::DistinctNames,
}

impl Privacy {
    pub fn new(settings: &Settings, key: &HashKey) -> Self {
        let mut words = Words::default();
        settings.words.iter().for_each(|word| words.add_name(word));
        Self {
            settings: settings.clone(),
            keys: hash::Keys::new(key),
            key_id: key.id,
            words,
            distinct: names::DistinctNames::default(),
        }
    }

    pub fn key_id(&self) -> Hash {
        self.key_id
    }

    /// The value of a parameter, where the user opted it in.
    pub(crate) fn parameter_value(&self, tool: &str, parameter: &str, value: Value) -> Option<Redacted> {
        let names = |pattern: &String| {
            wildcard::matches(pattern, parameter)
                || pattern
                    .rsplit_once('.')
                    .is_some_and(|(t, p)| wildcard::matches(t, tool) && wildcard::matches(p, parameter))
        };
        self.settings.keep_parameters.iter().any(names).then(|| clear_value(parameter, value))?
    }
}

/// A value that is allowed in clear, unless it is long or is private after all.
fn clear_value(name: &str, value: Value) -> Option<Redacted> {
    let json;
    let text = match value {
        Value::Text(text) => text,
        Value::Bytes(_) => return None,
        _ => {
            json = serde_json::to_string(&value).ok()?;
            &json
        }
    };
    (text.len() <= MAX_VALUE && !secrets::names_a_credential(name) && !secrets::is_private(text)).then(|| keep(text))
}

#[expect(clippy::disallowed_methods, reason = "this is the privacy step")]
fn keep(text: &str) -> Redacted {
    Redacted::screened(text)
}
