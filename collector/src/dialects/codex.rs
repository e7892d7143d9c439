//! The log events of the Codex CLI and its forks. Their copies on spans say less, and are left alone.

use bumpalo::Bump;
use callgauge_model::{Role, Source};

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::shell;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "codex",
    claims: Some(claims),
    plain_keys: &[
        ("conversation.id", Field::Session),
        ("user.account_id", Field::User),
        ("tool_name", Field::Tool),
        ("call_id", Field::CallId),
        ("arguments", Field::Arguments),
        ("output", Field::Result),
        ("mcp_server", Field::Server),
        ("success", Field::Succeeded),
        ("duration_ms", Field::DurationMs),
        ("decision", Field::Decision),
        ("source", Field::DecidedBy),
        ("model", Field::Model),
        ("input_token_count", Field::InputTokens),
        ("output_token_count", Field::OutputTokens),
    ],
    read,
    ..Dialect::BASE
};

fn claims(fields: &Fields<'_>) -> bool {
    let (product, event) = fields.product_and_event();
    let is_forks = || {
        matches!(event, "tool_result" | "tool_decision" | "api_request" | "websocket_request" | "sse_event")
            && fields.attribute("conversation.id").is_set()
    };
    fields.record.source == Source::Log && (product == "codex" || is_forks())
}

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    let (_, event) = fields.product_and_event();
    fields.default_to(Field::Conversation, fields[Field::Session]);
    fields.observation.has_built_in_tools = true;
    fields.decision_only = event == "tool_decision";
    // Tools such as `apply_patch` take free text.
    fields.arguments_lossy = fields[Field::Arguments].text().is_some_and(|text| !text.starts_with('{'));
    // The model's script makes this call, and Codex makes up its id.
    fields.nested = fields.text(Field::CallId).is_some_and(|id| id.starts_with("exec-"));
    fields[Field::Result] = result(fields[Field::Result], fields.arena);
    if fields[Field::Succeeded].flag() == Some(false) {
        fields.default_to(Field::ErrorMessage, fields[Field::Result]);
        // A command that one of the user's rules forbids gets no decision event.
        if fields[Field::Result].text().is_some_and(|text| text.contains("Rejected(") && text.contains("policy")) {
            (fields[Field::Decision], fields[Field::DecidedBy]) = (Value::Text("deny"), Value::Text("policy"));
        }
    }
    Some(match event {
        "tool_result" | "tool_decision" => Role::Tool,
        // Tools start while the response still streams, so the request marks the turn, and not its completion.
        "api_request" | "websocket_request" => Role::Model,
        _ => Role::Other,
    })
}

/// Takes off the header that Codex puts before a result, and keeps the exit code that it states.
pub fn result<'a>(recorded: Value<'a>, arena: &'a Bump) -> Value<'a> {
    const EXIT_CODES: [&str; 2] = ["Process exited with code ", "Exit code: "];
    const NOTES: [&str; 6] =
        ["Wall time", "Chunk ID", "Original token count", "Total output lines", "Process running", "Script "];
    let mut rest = recorded.text().unwrap_or_default();
    let (mut exit_code, mut has_header) = (None, false);
    loop {
        let line;
        (line, rest) = rest.split_once('\n').unwrap_or((rest, ""));
        if line == "Output:" && has_header {
            let output = Value::Text(rest.trim_start_matches('\n'));
            return exit_code.map_or(output, |code| shell::result(code, output, arena));
        } else if let Some(code) = EXIT_CODES.iter().find_map(|label| line.strip_prefix(label)) {
            exit_code = code.parse().ok();
        } else if !NOTES.iter().any(|note| line.starts_with(note)) {
            return recorded;
        }
        has_header = true;
    }
}
