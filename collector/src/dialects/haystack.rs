//! Haystack's own tracer. Version 3 gives each step of an agent its spans, and version 2 only each component.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::messages::Input;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "haystack",
    keys: &[
        ("haystack.tool.name", Field::Tool),
        ("haystack.tool.description", Field::Description),
        ("haystack.agent.tools", Field::Offered),
        ("haystack.agent.step.tool.input", Field::Arguments),
        ("haystack.agent.step.tool.output", Field::Result),
        ("haystack.agent.step.llm.input", Field::Input),
        ("haystack.agent.step.llm.output", Field::Output),
        ("haystack.component.input", Field::Input),
        ("haystack.component.output", Field::Output),
        ("haystack.component.name", Field::Node),
        ("haystack.agent.input", Field::Body),
        ("haystack.agent.output", Field::Body),
        ("haystack.agent.state_schema", Field::Body),
        ("haystack.pipeline.input_data", Field::Body),
        ("haystack.pipeline.output_data", Field::Body),
    ],
    claims: Some(|fields| fields.name().starts_with("haystack.")),
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    let component = fields.attribute("haystack.component.type").text().unwrap_or_default();
    Some(match fields.name() {
        "haystack.agent.run" => Role::Agent,
        "haystack.agent.step" => Role::Step,
        "haystack.agent.step.tool" => {
            fields.observation.error.flagged |= fields.attribute("haystack.tool.error").flag() == Some(true);
            Role::Tool
        }
        name if name == "haystack.agent.step.llm" || component.ends_with("ChatGenerator") => {
            fields[Field::Output] = fields.json(Field::Output);
            let meta = fields[Field::Output].get("replies").items().first().map_or(Value::Absent, |it| it.get("meta"));
            fields.default_to(Field::Model, meta.get("model"));
            fields.default_to(Field::FinishReason, meta.get("finish_reason"));
            fields.count_tokens(meta.get("usage"));
            Role::Model
        }
        _ if component == "ToolInvoker" => {
            let messages = fields.json(Field::Output).get("tool_messages");
            fields.observation.replies = Input::read(messages, None, fields.arena).replies;
            Role::Other
        }
        _ => return None,
    })
}
