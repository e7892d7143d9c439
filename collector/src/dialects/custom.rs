//! Home-made spans, mapped to tool calls by the user's configuration.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::fields::{Field, Fields};
use crate::failure::holds_something;
use crate::value::Value;

/// A `[[mapping]]`. Each setting but `span_prefix` is the key of an attribute.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct Mapping {
    /// How the name of a span or an event must start. Without `tool`, the rest of the name is the tool's.
    span_prefix: Option<String>,
    /// The attribute that holds the tool's name.
    tool: Option<String>,
    /// The attribute that holds the call's id.
    call_id: Option<String>,
    /// The attribute that holds the arguments.
    arguments: Option<String>,
    /// The attribute that holds the result.
    result: Option<String>,
    /// The attribute that holds the tool's input schema.
    schema: Option<String>,
    /// The attribute that holds whether the call succeeded.
    success: Option<String>,
    /// The attribute that holds the error's message.
    error: Option<String>,
    /// The attribute that holds the error's type.
    error_type: Option<String>,
    /// The attribute that holds the agent's name.
    agent: Option<String>,
    /// The attribute that holds the run's id.
    run_id: Option<String>,
    /// The attribute that holds the session's id.
    session: Option<String>,
}

impl<'de> Deserialize<'de> for Mapping {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Self::deserialize(deserializer)? {
            Self { span_prefix: None, tool: None, .. } => {
                Err(D::Error::custom("a mapping needs `tool` or `span_prefix`"))
            }
            mapping => Ok(mapping),
        }
    }
}

/// What home-made spans write for a `success` that is false.
const FAILED: [&str; 7] = ["0", "no", "fail", "failed", "failure", "error", "timeout"];

impl Mapping {
    /// Whether the record is one of this mapping's tool calls.
    pub(super) fn apply(&self, fields: &mut Fields<'_>) -> bool {
        let Some(rest) = fields.name().strip_prefix(self.span_prefix.as_deref().unwrap_or_default()) else {
            return false;
        };
        match &self.tool {
            Some(key) if fields.attribute(key).is_set() => {}
            None if self.span_prefix.is_some() => fields[Field::Tool] = Value::Text(rest.trim()),
            _ => return false,
        }
        let keys = [
            (&self.tool, Field::Tool),
            (&self.call_id, Field::CallId),
            (&self.arguments, Field::Arguments),
            (&self.result, Field::Result),
            (&self.schema, Field::Schema),
            (&self.success, Field::Succeeded),
            (&self.error, Field::ErrorMessage),
            (&self.error_type, Field::ErrorType),
            (&self.agent, Field::Agent),
            (&self.run_id, Field::RunId),
            (&self.session, Field::Session),
        ];
        fields.adopt(keys.into_iter().filter_map(|(key, field)| Some((key.as_deref()?, field))));
        let has_error = holds_something(fields[Field::ErrorMessage]);
        let says_failed = |word: &str| FAILED.iter().any(|failed| word.eq_ignore_ascii_case(failed));
        if has_error || fields.text(Field::Succeeded).is_some_and(says_failed) {
            fields[Field::Succeeded] = Value::Bool(false);
        }
        for field in [Field::ErrorMessage, Field::ErrorType] {
            if !holds_something(fields[field]) {
                fields[field] = Value::Absent;
            }
        }
        true
    }
}
