//! A schema for use outside the judge, as by a mock that must refuse what a server would.

use bumpalo::Bump;
use callgauge_model::{Redacted, Rule};
use itertools::Itertools;
use serde_json::Value as Json;

use super::check::Schema;
use super::faults::{Fault, Step};
use super::keywords::standardised;
use crate::value::Value;

/// A compiled schema, which checks values as the judge does and within the same limits.
pub struct Validator(Schema);

impl Validator {
    pub fn new(schema: &Json) -> Self {
        let (text, arena) = (schema.to_string(), Bump::new());
        let schema = standardised(Value::Text(&text).parsed(&arena), &arena);
        Self(Schema::new(&Redacted::literal("in use"), &serde_json::to_string(&schema).unwrap_or_default()))
    }

    /// What is wrong with a value, in words. There is nothing where the schema cannot say.
    pub fn faults(&self, value: &Json) -> Vec<String> {
        let (text, arena) = (value.to_string(), Bump::new());
        self.0.check(Value::Text(&text).parsed(&arena), text.len()).iter().flatten().map(sentence).collect()
    }
}

fn sentence(fault: &Fault<'_>) -> String {
    let mut steps = fault.path.iter().map(|step| match step {
        Step::Declared(name) | Step::Extra(name) => name.as_str(),
        Step::MapKey => "*",
        Step::Item => "[]",
    });
    let subject = if fault.path.is_empty() { "the value".into() } else { format!("'{}'", steps.join(".")) };
    let expected = fault.expected.iter().unique().join(" or ");
    match fault.rule {
        Rule::Required => format!("{subject} is a required property"),
        Rule::UnknownParameter => format!("{subject} is an unexpected property"),
        Rule::Type => format!("{subject} must be of type {expected}"),
        Rule::Enum | Rule::Range => format!("{subject} must be {expected}"),
        Rule::Length => format!("{subject} must have {expected}"),
        Rule::Format | Rule::Pattern => format!("{subject} must match the {} {expected}", fault.rule),
        _ => format!("{subject} breaks the schema's {expected}"),
    }
}
