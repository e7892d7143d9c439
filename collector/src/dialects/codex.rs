//! The Codex CLI's log events. Their twins on spans say less, and are left alone.

use callgauge_model::{Role, Source};

use super::Dialect;
use super::fields::{Field, Fields};

pub const DIALECT: Dialect = Dialect {
    name: "codex",
    claims: Some(|fields| fields.record.source == Source::Log && fields.name().starts_with("codex.")),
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

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    fields.default_to(Field::Conversation, fields[Field::Session]);
    fields.decision_only = fields.name() == "codex.tool_decision";
    // Tools such as `apply_patch` take free text.
    fields.arguments_lossy = fields[Field::Arguments].text().is_some_and(|text| !text.starts_with('{'));
    if fields[Field::Succeeded].flag() == Some(false) {
        fields.default_to(Field::ErrorMessage, fields[Field::Result]);
    }
    Some(match fields.name() {
        "codex.tool_result" | "codex.tool_decision" => Role::Tool,
        // Tools start while the response still streams, so the request marks the turn, and not its completion.
        "codex.api_request" | "codex.websocket_request" => Role::Model,
        _ => Role::Other,
    })
}
