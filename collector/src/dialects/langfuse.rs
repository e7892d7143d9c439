//! The Langfuse SDKs.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::langchain;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "langfuse",
    keys: &[
        ("langfuse.observation.type", Field::Marker),
        ("langfuse.observation.input", Field::Input),
        ("langfuse.observation.output", Field::Output),
        ("langfuse.observation.metadata", Field::Metadata),
        ("langfuse.observation.metadata.", Field::Metadata),
        ("langfuse.observation.model.name", Field::Model),
        ("langfuse.observation.prompt.name", Field::PromptName),
        ("langfuse.observation.prompt.version", Field::PromptVersion),
        ("langfuse.observation.usage_details", Field::Body),
        ("langfuse.observation.cost_details", Field::Body),
        ("langfuse.observation.status_message", Field::Body),
        ("langfuse.session.id", Field::Conversation),
        ("langfuse.user.id", Field::User),
        ("langfuse.trace.input", Field::Body),
        ("langfuse.trace.output", Field::Body),
        ("langfuse.trace.metadata.", Field::Body),
    ],
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    if fields.attribute("langfuse.observation.level") == Value::Text("ERROR") {
        fields.observation.error.flagged = true;
        fields.default_to(Field::ErrorMessage, fields.attribute("langfuse.observation.status_message"));
    }
    match fields.attribute("langfuse.observation.type").text()? {
        "tool" => {
            fields.default_to(Field::Tool, Value::Text(fields.name()));
            langchain::unwrap_arguments(fields, Field::Input);
            Some(Role::Tool)
        }
        "generation" => {
            let usage = fields.attribute("langfuse.observation.usage_details").parsed(fields.arena);
            let cost = fields.attribute("langfuse.observation.cost_details").parsed(fields.arena);
            fields.count_tokens(usage);
            fields.default_to(Field::Cost, cost.get("total"));
            Some(Role::Model)
        }
        "agent" => {
            langchain::read_metadata(fields);
            fields.name_agent_after_span();
            Some(Role::Agent)
        }
        "chain" => Some(Role::Step),
        _ => None,
    }
}
