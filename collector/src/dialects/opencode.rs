//! OpenCode, which writes the Vercel AI SDK's spans and puts an envelope of its own around each result.

use bumpalo::Bump;
use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::shell;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "opencode",
    // Its forks change the scope's name, and keep the function's.
    claims: Some(|fields| {
        fields.name().starts_with("ai.")
            && (fields.scope_name == "opencode" || fields[Field::Agent] == Value::Text("session.llm"))
    }),
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    // A sub-agent has a session of its own, in the same trace.
    fields[Field::AgentId] = fields[Field::Session].or(fields[Field::Conversation]);
    fields[Field::Agent] = Value::Text(fields.scope_name);
    fields.observation.has_built_in_tools = true;
    fields[Field::Result] = result(fields.json(Field::Result), fields.arena);
    let exception = fields.record.events.iter().rfind(|event| event.name == "exception");
    let denied_by = match exception.and_then(|event| Value::Map(event.attributes).get("exception.type").text()) {
        Some("PermissionDeniedError") => "policy",
        Some("PermissionRejectedError" | "PermissionCorrectedError") => "user",
        _ => return None,
    };
    if fields.name() == "ai.toolCall" {
        (fields[Field::Decision], fields[Field::DecidedBy]) = (Value::Text("deny"), Value::Text(denied_by));
    }
    None
}

fn result<'a>(envelope: Value<'a>, arena: &'a Bump) -> Value<'a> {
    match (envelope.get("output"), envelope.get("metadata").get("exit")) {
        (output, Value::Int(exit_code)) => shell::result(exit_code, output, arena),
        (output, _) => output.or(envelope),
    }
}
