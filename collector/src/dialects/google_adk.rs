//! Google's Agent Development Kit. Its first schema keeps Gemini's own request and response in attributes.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "google-adk",
    keys: &[
        ("gcp.vertex.agent.llm_request", Field::Body),
        ("gcp.vertex.agent.llm_response", Field::Body),
        ("gcp.vertex.agent.tool_call_args", Field::Body),
        ("gcp.vertex.agent.tool_response", Field::Body),
        ("gcp.vertex.agent.data", Field::Body),
        ("gcp.vertex.agent.session_id", Field::Conversation),
    ],
    claims: Some(|fields| fields.scope_name == "gcp.vertex.agent"),
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    // With content off, and on spans that they do not apply to, these attributes hold an empty object.
    let recorded = |key| Some(fields.attribute(key)).filter(|value| value.is_set() && *value != Value::Text("{}"));
    let (request, response) = (recorded("gcp.vertex.agent.llm_request"), recorded("gcp.vertex.agent.llm_response"));
    if let Some(result) = recorded("gcp.vertex.agent.tool_response") {
        let result = result.parsed(fields.arena);
        if result.get("result") != Value::Text("<not specified>") {
            fields.default_to(Field::Result, result);
        }
        fields.default_to(Field::Arguments, fields.attribute("gcp.vertex.agent.tool_call_args"));
    }
    if fields.text(Field::CallId) == Some("<not specified>") {
        fields[Field::CallId] = Value::Absent;
    }
    if let Some(agent) = fields.name().strip_prefix("agent_run [").and_then(|rest| rest.strip_suffix(']')) {
        fields.default_to(Field::Agent, Value::Text(agent));
        return Some(Role::Agent);
    }
    if fields.name() != "call_llm" {
        return None;
    }
    let response = response.unwrap_or_default().parsed(fields.arena);
    fields.default_to(Field::InputMessages, request.unwrap_or_default());
    fields.default_to(Field::OutputMessages, response);
    fields.default_to(Field::FinishReason, response.first_of(&["finish_reason", "error_code"]));
    Some(Role::Model)
}
