//! MCP's client and server spans. One call can give three of them, none with a call id.

use callgauge_model::Role;

use super::Dialect;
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
        ("mcp.resource.uri", Field::Body),
    ],
    read,
    ..Dialect::BASE
};

const SERVER: u8 = 2;

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    if fields.attribute("mcp.method.name").text()? != "tools/call" {
        return Some(Role::Protocol);
    }
    if let Some((_, tool)) = fields.name().split_once("tools/call ") {
        fields.default_to(Field::Tool, Value::Text(tool));
    }
    // A server span's status leaves out the errors that are the caller's fault.
    fields.adopt([("rpc.response.status_code", Field::ErrorCode), ("rpc.status_code", Field::ErrorCode)].into_iter());
    fields.observation.error.flagged |= fields[Field::ErrorCode].number().is_some_and(|code| code < 0.0);
    if fields.record.span_kind == SERVER {
        let resource = Value::Map(fields.resource);
        fields.default_to(Field::Server, resource.get("service.name"));
        fields.default_to(Field::ServerVersion, resource.get("service.version"));
    }
    Some(Role::Tool)
}
