//! Logfire's instrumentation of the OpenAI Agents SDK. A span's name is a template, which says what kind it is.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};

pub const DIALECT: Dialect = Dialect {
    name: "logfire",
    claims: Some(|fields| fields.scope_name == "logfire.openai_agents"),
    plain_keys: &[
        ("input", Field::Input),
        ("raw_input", Field::Input),
        ("output", Field::Output),
        ("response", Field::Output),
        ("tools", Field::Offered),
        ("error", Field::ErrorMessage),
        ("events", Field::Body),
        ("request_data", Field::Body),
        ("logfire.msg", Field::Body),
    ],
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    let name = fields.attribute("name");
    Some(match fields.name().split([':', ' ']).next()? {
        "Function" => {
            fields.default_to(Field::Tool, name);
            fields.default_to(Field::Server, fields.attribute("mcp_data").parsed(fields.arena).get("server"));
            Role::Tool
        }
        "Agent" => {
            fields.default_to(Field::Agent, name);
            Role::Agent
        }
        "Turn" => Role::Step,
        "Responses" => {
            let response = fields.json(Field::Output);
            fields[Field::Output] = response;
            fields.default_to(Field::Offered, response.get("tools"));
            fields.default_to(Field::SystemPrompt, response.get("instructions"));
            Role::Model
        }
        _ => return None,
    })
}
