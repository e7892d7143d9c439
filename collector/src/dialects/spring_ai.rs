//! Spring AI. Version 1 gives a tool span the operation `framework`, and both versions have keys of their own.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use crate::value::{SyntaxError, Value, parse_json};

pub const DIALECT: Dialect = Dialect {
    name: "spring-ai",
    keys: &[
        ("spring.ai.kind", Field::Marker),
        ("spring.ai.chat.client.conversation.id", Field::Conversation),
        ("spring.ai.model.request.tool.names", Field::Offered),
        ("spring.ai.tool.definition.name", Field::Tool),
        ("spring.ai.tool.definition.description", Field::Description),
        ("spring.ai.tool.definition.schema", Field::Schema),
        ("spring.ai.tool.call.id", Field::CallId),
        ("spring.ai.tool.call.arguments", Field::Arguments),
        ("spring.ai.tool.call.result", Field::Result),
    ],
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    match fields.attribute("spring.ai.kind").text()? {
        "chat_client" => Some(Role::Agent),
        "tool_call" => {
            // Micrometer writes this for a value that is missing.
            if fields[Field::CallId] == Value::Text("none") {
                fields[Field::CallId] = Value::Absent;
            }
            if fields.text(Field::Result).is_some() && is_exception(fields) {
                fields.default_to(Field::ErrorMessage, fields[Field::Result]);
            }
            Some(Role::Tool)
        }
        _ => None,
    }
}

/// Whether a result is an exception's message. Spring turns what a tool returns into JSON, but gives the message of
/// what it throws as bare text.
fn is_exception(fields: &Fields<'_>) -> bool {
    let text = fields[Field::Result].text().unwrap_or_default();
    text.starts_with(char::is_alphabetic)
        && matches!(parse_json(text, fields.arena), Err(SyntaxError::Unexpected { .. }))
}
