//! The privacy step's settings and keys, and the one place where text is kept.

use callgauge_model::{Hash, Redacted, Screened};
use callgauge_store::HashKey;

use super::distinct::DistinctNames;
use super::{Words, secrets};
use crate::value::Value;
use crate::wildcard;

/// The longest value that is kept of an allowed attribute or an opted-in parameter, in bytes.
const MAX_VALUE: usize = 256;

/// The `[privacy]` section. In a name, `*` stands for any text.
#[derive(Clone, Debug, Default, serde::Deserialize, schemars::JsonSchema)]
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

/// The keys that are derived from the store's. Text has one of its own, so that it is hashed without being copied and
/// still never equals a value of another type.
pub(super) struct Keys {
    pub(super) text: [u8; 32],
    pub(super) other: [u8; 32],
    /// The key of log records' ids. It outlasts a rotation, so that a record that is resent after one counts once.
    pub(super) identity: [u8; 32],
}

impl Keys {
    fn new(key: &HashKey) -> Self {
        Self {
            text: key.text_key(),
            other: blake3::derive_key("callgauge 1 value", &key.secret),
            identity: blake3::derive_key("callgauge 1 value", &key.first_secret),
        }
    }
}

/// The privacy step. The other files of this module give it a method for each kind of text.
pub struct Privacy {
    pub(super) settings: Settings,
    pub(super) keys: Keys,
    key_id: Hash,
    /// The words that the settings add to the vocabulary.
    pub(super) words: Words,
    pub(super) distinct: DistinctNames,
}

impl Privacy {
    pub fn new(settings: &Settings, key: &HashKey) -> Self {
        let mut words = Words::default();
        settings.words.iter().for_each(|word| words.add_name(word));
        Self {
            settings: settings.clone(),
            keys: Keys::new(key),
            key_id: key.id,
            words,
            distinct: DistinctNames::default(),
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

/// Keeps a value that the settings allow in clear, unless it is long or fails the scan.
pub(super) fn clear_value(name: &str, value: Value) -> Option<Redacted> {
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

/// Text that the privacy step has let through.
struct Passed<'a>(&'a str);

impl Screened for Passed<'_> {
    fn text(&self) -> &str {
        self.0
    }
}

pub(super) fn keep(text: &str) -> Redacted {
    Redacted::new(Passed(text))
}
