//! Pydantic AI: the GenAI conventions, with its own names for older versions' bodies and for a rejected call.

use callgauge_model::Role;

use super::Dialect;
use super::fields::{Field, Fields};
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "pydantic-ai",
    keys: &[("pydantic_ai.all_messages", Field::Body), ("model_request_parameters", Field::Body)],
    claims: Some(|fields| fields.scope_name == "pydantic-ai"),
    plain_keys: &[
        ("tool_arguments", Field::Input),
        ("tool_response", Field::Output),
        ("agent_name", Field::Agent),
        ("operation.cost", Field::Cost),
        ("final_result", Field::Body),
        ("logfire.json_schema", Field::Body),
    ],
    read,
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    if fields[Field::Offered].is_absent() {
        fields[Field::Offered] =
            fields.attribute("model_request_parameters").parsed(fields.arena).get("function_tools");
    }
    if fields.attribute("pydantic_ai.tool.failure_stage") == Value::Text("validation") {
        fields.default_to(Field::ErrorType, Value::Text("invalid_arguments"));
    }
    if fields[Field::Arguments].text().is_some_and(|text| text.starts_with(r#"{"INVALID_JSON""#)) {
        fields[Field::Arguments] = fields.json(Field::Arguments).get("INVALID_JSON");
    }
    (fields.name() == "agent run").then_some(Role::Agent)
}
