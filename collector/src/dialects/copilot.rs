//! GitHub Copilot in VS Code: the GenAI conventions, with log events that report each call a second time.

use callgauge_model::{Role, Source};

use super::dialect::Dialect;
use super::fields::{Field, Fields};

pub const DIALECT: Dialect = Dialect {
    name: "copilot",
    keys: &[
        ("github.copilot.tool.parameters.mcp_server_name", Field::Server),
        ("github.copilot.hook.decision", Field::Decision),
        ("copilot_chat.hook_input", Field::Body),
        ("copilot_chat.hook_output", Field::Body),
    ],
    claims: Some(|fields| fields.scope_name.starts_with("copilot") || fields.name().starts_with("copilot_chat.")),
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    (fields.record.source == Source::Log).then_some(Role::Other)
}
