//! Strands Agents. Its bodies are span events of the older GenAI form.

use callgauge_model::Role;

use super::dialect::Dialect;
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
    if fields.text(Field::Description).is_some_and(|text| text.contains("StructuredOutputTool")) {
        fields.observation.ending_tools.extend(fields.text(Field::Tool));
    }
    (fields.name() == "execute_event_loop_cycle" || fields.name().starts_with("Cycle ")).then_some(Role::Step)
}
