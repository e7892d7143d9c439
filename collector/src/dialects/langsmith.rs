//! The LangSmith SDK's OpenTelemetry export. `gen_ai.prompt` and `gen_ai.completion` hold every span's bodies.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::langchain;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "langsmith",
    keys: &[("langsmith.span.kind", Field::Marker), ("langsmith.metadata.", Field::Metadata)],
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    // The SDK serialises to bytes, and sends them as they are.
    for field in [Field::Input, Field::Output] {
        if let Value::Bytes(bytes) = fields[field] {
            fields[field] =
                Value::Text(bumpalo::collections::String::from_utf8_lossy_in(bytes, fields.arena).into_bump_str());
        }
        // A hidden body is recorded as an empty object.
        if fields[field] == Value::Text("{}") {
            fields[field] = Value::Absent;
        }
    }
    match fields.attribute("langsmith.span.kind").text()?.to_ascii_lowercase().as_str() {
        "tool" => {
            fields.default_to(Field::Tool, Value::Text(fields.name()));
            if let [("output", output)] = fields.json(Field::Output).entries() {
                fields[Field::Output] = *output;
            }
            // Arguments that did not reach the tool as an object are recorded under this key.
            if let [("input", input @ Value::Text(_))] = fields.json(Field::Input).entries() {
                (fields[Field::Input], fields.arguments_lossy) = (*input, true);
            }
            langchain::unwrap_arguments(fields, Field::Input);
            Some(Role::Tool)
        }
        "llm" => Some(Role::Model),
        "chain" => Some(Role::Step),
        _ => Some(Role::Other),
    }
}
