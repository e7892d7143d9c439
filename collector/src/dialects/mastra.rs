//! Mastra. Its model spans hold placeholders: the requests are on the step, and the replies on its input processors.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::messages::{Input, Output};
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "mastra",
    keys: &[
        ("mastra.span.type", Field::Marker),
        ("mastra.model_step.output", Field::Output),
        ("mastra.processor_run.input", Field::Input),
        ("mastra.metadata.threadId", Field::Conversation),
        ("mastra.model_step.input", Field::Body),
        ("mastra.processor_run.output", Field::Body),
        ("mastra.agent_run.", Field::Body),
        ("mastra.model_generation.", Field::Body),
        ("mastra.model_chunk.", Field::Body),
    ],
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    if fields.text(Field::ErrorType) == Some("unknown") {
        fields[Field::ErrorType] = Value::Absent;
    }
    match fields.attribute("mastra.span.type").text()? {
        "model_step" => {
            fields.observation.requests = Output::read(fields[Field::Output], fields.arena).requests;
            Some(Role::Step)
        }
        "processor_run" => {
            fields.observation.replies = Input::read(fields[Field::Input], None, fields.arena).replies;
            Some(Role::Other)
        }
        "tool_call" | "mcp_tool_call" => Some(Role::Tool),
        _ => None,
    }
}
