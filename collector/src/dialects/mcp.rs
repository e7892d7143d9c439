//! MCP's client and server spans. One call can give three of them, none with a call id.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "mcp",
    keys: &[
        ("mcp.method.name", Field::Marker),
        ("mcp.session.id", Field::Session),
        ("mcp.tool.name", Field::Tool),
        ("mcp.server.name", Field::Server),
        ("fastmcp.server.name", Field::Server),
        ("mcp.server.version", Field::ServerVersion),
        ("mcp.request.argument", Field::Input),
        ("mcp.response.value", Field::Output),
        ("mcp.tool.arguments", Field::Input),
        ("mcp.tool.result", Field::Output),
        ("mcp.tool.result.content", Field::Output),
        ("mcp.response.payload", Field::Output),
        ("mcp.resource.uri", Field::Body),
    ],
    read,
    ..Dialect::BASE
};

const SERVER: u8 = 2;

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    // OpenLIT has the method only in the span's name.
    if fields.attribute("mcp.method.name").text().or(fields.name().strip_prefix("mcp "))? != "tools/call" {
        return Some(Role::Protocol);
    }
    if let Some((_, tool)) = fields.name().split_once("tools/call ") {
        fields.default_to(Field::Tool, Value::Text(tool));
    }
    // A server span's status leaves out the errors that are the caller's fault.
    fields.adopt([("rpc.response.status_code", Field::ErrorCode), ("rpc.status_code", Field::ErrorCode)].into_iter());
    fields.observation.error.flagged |= fields[Field::ErrorCode].number().is_some_and(|code| code < 0.0);
    fields.observation.error.flagged |= fields.attribute("mcp.tool.result.is_error").flag() == Some(true);
    if fields.record.span_kind == SERVER {
        let resource = Value::Map(fields.resource);
        fields.default_to(Field::Server, resource.get("service.name"));
        fields.default_to(Field::ServerVersion, resource.get("service.version"));
    }
    Some(Role::Tool)
}
