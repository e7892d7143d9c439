//! Claude Code's log events, and its spans.

use callgauge_model::Role;

use super::Dialect;
use super::fields::{Field, Fields};

pub const DIALECT: Dialect = Dialect {
    name: "claude-code",
    claims: Some(claims),
    plain_keys: &[
        ("prompt.id", Field::Session),
        ("tool_name", Field::Tool),
        ("tool_use_id", Field::CallId),
        ("tool_input", Field::Arguments),
        ("tool_parameters", Field::Body),
        ("success", Field::Succeeded),
        ("duration_ms", Field::DurationMs),
        ("error_type", Field::ErrorType),
        ("error", Field::ErrorMessage),
        ("decision", Field::Decision),
        ("decision_type", Field::Decision),
        ("source", Field::DecidedBy),
        ("decision_source", Field::DecidedBy),
        ("model", Field::Model),
        ("input_tokens", Field::InputTokens),
        ("output_tokens", Field::OutputTokens),
        ("cost_usd", Field::Cost),
    ],
    read,
    ..Dialect::BASE
};

fn claims(fields: &Fields<'_>) -> bool {
    fields.name().starts_with("claude_code.")
        || matches!(fields.name(), "tool_result" | "tool_decision")
        || (fields[Field::EventName].is_set()
            && (fields.scope_name.contains("claude_code") || fields.service().starts_with("claude-code")))
}

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    fields.default_to(Field::Conversation, fields.attribute("session.id"));
    // Long values are cut inside the JSON, which still parses.
    fields.arguments_lossy = fields[Field::Arguments].text().is_some_and(|text| text.len() > 512);
    let parameters = fields.attribute("tool_parameters").parsed(fields.arena);
    fields.default_to(Field::Server, parameters.get("mcp_server_name"));
    if fields.text(Field::Tool) == Some("mcp_tool") {
        fields[Field::Tool] = parameters.get("mcp_tool_name").or(fields[Field::Tool]);
    }
    let event = fields.name().trim_start_matches("claude_code.");
    fields.decision_only = matches!(event, "tool_decision" | "tool.blocked_on_user");
    fields.named_by_parent = event == "tool.execution";
    if event == "tool.blocked_on_user" {
        fields[Field::WaitMs] = fields[Field::DurationMs];
    }
    Some(match event {
        "tool_result" | "tool_decision" | "tool" | "tool.execution" | "tool.blocked_on_user" => Role::Tool,
        "api_request" | "llm_request" => Role::Model,
        "interaction" => Role::Agent,
        _ => Role::Other,
    })
}
