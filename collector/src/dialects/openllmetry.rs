//! OpenLLMetry, Traceloop's instrumentations. Releases before 0.53 flatten messages into numbered keys.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::langchain;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "openllmetry",
    keys: &[
        ("traceloop.span.kind", Field::Marker),
        ("traceloop.workflow.name", Field::Marker),
        ("llm.request.type", Field::Marker),
        ("traceloop.entity.input", Field::Input),
        ("traceloop.entity.output", Field::Output),
        ("gen_ai.task.input", Field::Input),
        ("gen_ai.task.output", Field::Output),
        ("traceloop.association.properties.", Field::Metadata),
        ("gen_ai.prompt.", Field::InputMessages),
        ("gen_ai.completion.", Field::OutputMessages),
        ("llm.request.functions.", Field::Offered),
        ("llm.user", Field::User),
        ("gen_ai.user", Field::User),
    ],
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    let entity = fields.attribute("traceloop.entity.name");
    match (fields.attribute("traceloop.span.kind").text(), fields.attribute("llm.request.type").text()) {
        (Some("tool"), _) => {
            fields.default_to(Field::Tool, entity);
            fields.default_to(Field::Arguments, fields[Field::Input]);
            fields.default_to(Field::Result, fields[Field::Output]);
            langchain::unwrap_arguments(fields, Field::Arguments);
            if fields[Field::Result].text().is_some_and(|text| text.starts_with(r#"{"output":"#)) {
                let envelope = fields.json(Field::Result);
                fields[Field::Result] = if envelope.get("kwargs").is_set() { envelope.get("output") } else { envelope };
            }
            Some(Role::Tool)
        }
        (_, Some("chat" | "completion")) => Some(Role::Model),
        (Some("agent"), _) => {
            fields.default_to(Field::Agent, entity);
            Some(Role::Agent)
        }
        (Some("workflow" | "task"), _) if fields[Field::Operation] == Value::Absent => Some(Role::Step),
        _ => None,
    }
}
