//! The log events and the spans of the Gemini CLI, and the log events of its forks, such as Qwen Code.

use bumpalo::Bump;
use callgauge_model::{Role, Source};

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::shell;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "gemini-cli",
    claims: Some(claims),
    plain_keys: &[
        ("prompt_id", Field::Session),
        ("subagent_name", Field::Agent),
        ("function_name", Field::Tool),
        ("call_id", Field::CallId),
        ("function_args", Field::Arguments),
        ("content_length", Field::ResultBytes),
        ("mcp_server_name", Field::Server),
        ("success", Field::Succeeded),
        ("duration_ms", Field::DurationMs),
        ("error_type", Field::ErrorType),
        ("error", Field::ErrorMessage),
        ("decision", Field::Decision),
        ("model", Field::Model),
        ("response_id", Field::ResponseId),
        ("input_token_count", Field::InputTokens),
        ("output_token_count", Field::OutputTokens),
        ("request_text", Field::Input),
        ("response_text", Field::Output),
        ("metadata", Field::Body),
    ],
    read,
    ..Dialect::BASE
};

fn claims(fields: &Fields<'_>) -> bool {
    let (product, event) = fields.product_and_event();
    let is_forks = || match event {
        "tool_call" => fields.attribute("function_name").is_set(),
        "api_request" | "api_response" | "api_error" => fields.attribute("prompt_id").is_set(),
        _ => false,
    };
    product == "gemini_cli"
        || (fields.record.source == Source::Log && !product.is_empty() && is_forks())
        || repeats_an_event(fields)
        || matches!(fields[Field::Operation], Value::Text("tool_call" | "llm_call" | "agent_call"))
}

/// Whether the record is the second copy of a request or response. The CLI logs each again in the GenAI form, without
/// the prompt's id.
fn repeats_an_event(fields: &Fields<'_>) -> bool {
    fields.name() == "gen_ai.client.inference.operation.details"
        && (fields.service() == "gemini-cli" || fields.attribute("installation.id").is_set())
}

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    let event = fields.text(Field::Operation).unwrap_or(fields.product_and_event().1);
    fields.default_to(Field::Conversation, fields.attribute("session.id"));
    (fields.observation.has_built_in_tools, fields.unwrap_result) = (true, result);
    let is_sub_agents = read_prompt_id(fields, event);
    Some(match event {
        _ if repeats_an_event(fields) => Role::Other,
        "tool_call" => {
            read_tool(fields);
            Role::Tool
        }
        // A sub-agent's event with no trace cannot be tied to its parent's run. Its calls have events of their own.
        "api_request" | "api_response" if is_sub_agents && fields.record.trace_id.is_empty() => Role::Other,
        "api_request" if fields[Field::Input].is_set() => Role::Model,
        "api_response" | "llm_call" => Role::Model,
        "agent_call" => Role::Agent,
        _ => Role::Other,
    })
}

/// Takes the prompt's id as the run's, since each request may be a trace of its own. Returns whether the prompt is a
/// sub-agent's.
fn read_prompt_id(fields: &mut Fields<'_>, event: &str) -> bool {
    let in_span = if event == "llm_call" { std::mem::take(&mut fields[Field::PromptName]) } else { Value::Absent };
    let Some(id) = fields.attribute("prompt_id").or(in_span).text() else { return false };
    // A user's prompt is `SESSION########N`, and each turn of a sub-agent is `AGENT#N`.
    let sub_agent = id.rsplit_once('#').map(|(agent, _)| agent).filter(|agent| !agent.ends_with('#'));
    fields[Field::Session] = Value::Text(sub_agent.unwrap_or(id));
    match sub_agent {
        Some(agent) => fields[Field::AgentId] = Value::Text(agent),
        None => {
            fields.observation.session_is_run = true;
            fields.default_to(Field::Agent, Value::Text(fields.scope_name));
        }
    }
    sub_agent.is_some()
}

fn read_tool(fields: &mut Fields<'_>) {
    fields.default_to(Field::Arguments, fields.json(Field::InputMessages).get("args"));
    fields.nested = fields.attribute("parent_call_id").is_set();
    if fields.text(Field::Tool) == Some("complete_task") {
        fields.observation.ending_tools.push("complete_task");
    }
    read_decision(fields);
    fields[Field::ErrorMessage] = servers_answer(fields[Field::ErrorMessage], fields.arena);
    // A command that exits with an error is logged as a success.
    let exit_code = fields.attribute("metadata").parsed(fields.arena).get("exitCode");
    if exit_code.number().is_some_and(|code| code != 0.0) {
        fields[Field::Succeeded] = Value::Bool(false);
    }
    // For a failure, this is the length of what the user was shown.
    if fields[Field::Succeeded].flag() == Some(false) {
        fields[Field::ResultBytes] = Value::Absent;
    }
}

/// Translates the CLI's word for a decision. The word does not say who decided, and `reject` is also used for "allow
/// always".
fn read_decision(fields: &mut Fields<'_>) {
    let error_type = fields.text(Field::ErrorType);
    let ran = fields[Field::Succeeded].flag() == Some(true) || error_type.is_some_and(|it| it != "execution_denied");
    let (decision, by) = match fields.text(Field::Decision) {
        _ if error_type == Some("policy_violation") => ("deny", Some("policy")),
        // The user's single approval has the same word as a policy's own allowance.
        Some("accept") => ("allow", None),
        Some("reject") if ran => ("allow", Some("user")),
        Some(word) => (word, Some("user")),
        None => return,
    };
    let by = if fields.attribute("interactive").flag() == Some(false) { Some("policy") } else { by };
    (fields[Field::Decision], fields[Field::DecidedBy]) =
        (Value::Text(decision), by.map_or(Value::Absent, Value::Text));
}

/// Takes an MCP server's own text out of an error. The error quotes the call, and then the server's answer as JSON.
fn servers_answer<'a>(error: Value<'a>, arena: &'a Bump) -> Value<'a> {
    let answer = || {
        let (_, parts) = error.text().filter(|text| text.starts_with("MCP tool "))?.split_once("} with response: ")?;
        let response = Value::Text(parts).parsed(arena).items().first()?.get("functionResponse").get("response");
        response.get("error").or(response).get("content").items().first()?.get("text").text()
    };
    answer().map_or(error, Value::Text)
}

/// Takes the output and the exit code out of a shell's reply. That has the lines `Output:`, `Exit Code:` unless the
/// code is 0, and `Process Group PGID:`.
fn result<'a>(recorded: Value<'a>, arena: &'a Bump) -> Value<'a> {
    if let [("error", error)] = recorded.entries() {
        return Value::Map(arena.alloc([("error", servers_answer(*error, arena))]));
    }
    let shell = || {
        let (lines, _) = recorded.get("output").text()?.rsplit_once("\nProcess Group PGID: ")?;
        let (_, output) = lines.split_once("Output: ")?;
        let (output, exit_code) = match output.rsplit_once("\nExit Code: ") {
            Some((output, rest)) => (output, rest.lines().next()?.parse().ok()?),
            None if output.contains("\nSignal: ") => return None,
            None => (output, 0),
        };
        Some(shell::result(exit_code, Value::Text(output), arena))
    };
    shell().unwrap_or(recorded)
}
