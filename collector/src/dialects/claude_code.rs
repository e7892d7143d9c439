//! The log events and the spans of Claude Code and its forks.

use callgauge_model::{Role, Source};

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::shell;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "claude-code",
    claims: Some(claims),
    plain_keys: &[
        ("prompt.id", Field::Session),
        ("agent_id", Field::AgentId),
        ("agent.name", Field::Agent),
        ("tool_name", Field::Tool),
        ("tool_use_id", Field::CallId),
        ("tool_input", Field::Arguments),
        ("tool_parameters", Field::Body),
        ("tool_result_size_bytes", Field::ResultBytes),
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
    let (product, event) = fields.product_and_event();
    let is_in_family = || match fields.record.source {
        Source::Log => {
            matches!(fields.name(), "tool_result" | "tool_decision")
                || fields.attribute("prompt.id").is_set()
                || (fields[Field::EventName].is_set()
                    && (fields.scope_name.contains("claude_code") || fields.service().starts_with("claude-code")))
        }
        _ => !product.is_empty() && role(event) != Role::Other && fields.attribute("span.type") == Value::Text(event),
    };
    product == "claude_code" || is_in_family()
}

fn role(event: &str) -> Role {
    match event {
        "tool_result" | "tool_decision" | "tool" | "tool.execution" | "tool.blocked_on_user" => Role::Tool,
        "api_request" | "llm_request" => Role::Model,
        "interaction" => Role::Agent,
        _ => Role::Other,
    }
}

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    let (product, event) = fields.product_and_event();
    // A sub-agent's spans give its own id as the conversation's.
    fields[Field::Conversation] = fields.attribute("session.id").or(fields[Field::Conversation]);
    fields.observation.has_built_in_tools = true;
    if role(event) == Role::Tool {
        read_tool(fields, event);
    }
    // A record of an unknown event is left to other dialects, unless its product is plainly Claude Code.
    Some(role(event)).filter(|role| *role != Role::Other || product.is_empty() || product == "claude_code")
}

fn read_tool(fields: &mut Fields<'_>, event: &str) {
    // Long values are cut inside the JSON, which still parses. Spans put a label before it.
    let arguments = fields[Field::Arguments].text();
    fields.arguments_lossy = arguments.is_some_and(|text| text.len() > 512 || !text.starts_with('{'));
    // Spans name an MCP tool `mcp__SERVER__TOOL`, and events name it `mcp_tool`.
    let parameters = fields.attribute("tool_parameters").parsed(fields.arena);
    fields.default_to(Field::Server, parameters.get("mcp_server_name"));
    match fields.text(Field::Tool).unwrap_or_default() {
        "mcp_tool" => fields[Field::Tool] = parameters.get("mcp_tool_name").or(fields[Field::Tool]),
        name if let Some((server, tool)) = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) => {
            (fields[Field::Server], fields[Field::Tool]) = (Value::Text(server), Value::Text(tool));
        }
        _ => {}
    }
    fields.decision_only = matches!(event, "tool_decision" | "tool.blocked_on_user");
    fields.named_by_parent = event == "tool.execution";
    if event == "tool.blocked_on_user" {
        fields[Field::WaitMs] = fields[Field::DurationMs];
    }
    // Only a success has this event. For a built-in tool it holds the file's path, with what was read or changed.
    if let Some(event) = fields.record.events.iter().find(|event| event.name == "tool.output") {
        let all = Value::Map(event.attributes);
        let result = match all.get("output") {
            output if all.get("bash_command").is_set() => shell::result(0, output.or(Value::Text("")), fields.arena),
            output => output.or(all),
        };
        fields.default_to(Field::Result, result);
    }
}
