//! The spans of callgauge's own proxies. They follow the GenAI and MCP conventions, and hold whatever the agent sent.

use super::codex;
use super::dialect::Dialect;
use super::fields::Field;

/// The instrumentation scope of those spans.
pub const SCOPE: &str = "callgauge.proxy";

pub const DIALECT: Dialect = Dialect {
    name: "proxy",
    claims: Some(|fields| fields.scope_name == SCOPE),
    plain_keys: &[("callgauge.input.partial", Field::PartialInput), ("callgauge.shell_tool", Field::ShellTool)],
    read: |fields| {
        fields.unwrap_result = codex::result;
        None
    },
    ..Dialect::BASE
};
