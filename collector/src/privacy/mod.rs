//! Decides which text may be stored. Everything else leaves as a keyed hash, or not at all.
//!
//! This is the only module that makes a [`Redacted`] from a trace's text.

mod attributes;
mod definitions;
mod hash;
mod names;
mod secrets;
mod template;
#[cfg(test)]
mod tests;
mod words;

pub(crate) use attributes::AttributeKey;
pub use attributes::identifies_a_person;
use callgauge_model::{Hash, Redacted};
use callgauge_store::HashKey;
pub(crate) use secrets::credentials_in;
pub(crate) use words::Words;

use crate::value::Value;

/// The longest value that is kept of an allowed attribute or an opted-in parameter, in bytes.
const MAX_VALUE: usize = 256;

/// The `[privacy]` section. In a name, a final `*` matches any ending.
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
    /// The user's own.
    words: Words,
    census: names::Census,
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
            census: names::Census::default(),
        }
    }

    pub fn key_id(&self) -> Hash {
        self.key_id
    }

    /// The value of a parameter, where the user opted it in.
    pub(crate) fn parameter_value(&self, tool: &str, parameter: &str, value: Value) -> Option<Redacted> {
        let names = |pattern: &String| {
            name_matches(pattern, parameter)
                || pattern.rsplit_once('.').is_some_and(|(t, p)| name_matches(t, tool) && name_matches(p, parameter))
        };
        self.settings.keep_parameters.iter().any(names).then(|| clear_value(parameter, value))?
    }
}

/// Whether a name from the settings, which may end in `*`, stands for `name`.
pub(crate) fn name_matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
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
