//! The Gemini CLI's log events, and its spans.

use callgauge_model::Role;

use super::Dialect;
use super::fields::{Field, Fields};
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "gemini-cli",
    claims: Some(|fields| {
        fields.name().starts_with("gemini_cli.")
            || repeats_an_event(fields)
            || matches!(fields[Field::Operation], Value::Text("tool_call" | "llm_call" | "agent_call"))
    }),
    plain_keys: &[
        ("prompt_id", Field::Session),
        ("function_name", Field::Tool),
        ("function_args", Field::Arguments),
        ("mcp_server_name", Field::Server),
        ("success", Field::Succeeded),
        ("duration_ms", Field::DurationMs),
        ("error_type", Field::ErrorType),
        ("error", Field::ErrorMessage),
        ("decision", Field::Decision),
        ("model", Field::Model),
        ("input_token_count", Field::InputTokens),
        ("output_token_count", Field::OutputTokens),
        ("response_text", Field::Body),
        ("request_text", Field::Body),
    ],
    read,
    ..Dialect::BASE
};

/// Each request and response is logged again in the GenAI form, without the prompt's id.
fn repeats_an_event(fields: &Fields<'_>) -> bool {
    fields.name() == "gen_ai.client.inference.operation.details" && fields.service() == "gemini-cli"
}

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    fields.default_to(Field::Conversation, fields.attribute("session.id"));
    // Any decision but `auto_accept` was asked of the user.
    fields.default_to(Field::DecidedBy, Value::Text("user"));
    Some(match fields.text(Field::Operation).unwrap_or(fields.name()) {
        _ if repeats_an_event(fields) => Role::Other,
        "gemini_cli.tool_call" => Role::Tool,
        "tool_call" => {
            fields.default_to(Field::Arguments, fields.json(Field::InputMessages).get("args"));
            Role::Tool
        }
        "gemini_cli.api_response" | "llm_call" => Role::Model,
        "agent_call" => Role::Agent,
        _ => Role::Other,
    })
}
