//! Strands Agents. Its bodies are span events of the older GenAI form.

use callgauge_model::Role;

use super::Dialect;
use super::fields::{Field, Fields};
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "strands",
    keys: &[("gen_ai.agent.tools", Field::Body), ("gen_ai.tool.status", Field::Marker)],
    claims: Some(|fields| fields.scope_name.starts_with("strands")),
    plain_keys: &[
        ("system_prompt", Field::SystemPrompt),
        ("gen_ai.event.start_time", Field::Body),
        ("gen_ai.event.end_time", Field::Body),
    ],
    read,
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    fields.default_to(Field::Offered, fields.attribute("gen_ai.agent.tools"));
    fields.observation.error.flagged |= fields.attribute("gen_ai.tool.status") == Value::Text("error");
    (fields.name() == "execute_event_loop_cycle" || fields.name().starts_with("Cycle ")).then_some(Role::Step)
}
