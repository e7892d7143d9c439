//! Pydantic AI: the GenAI conventions, with its own names for older versions' bodies and for a rejected call.

use callgauge_model::Role;

use super::dialect::Dialect;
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
    let parameters = fields.attribute("model_request_parameters");
    let lists_output_tools =
        |text: &str| text.contains(r#""output_tools": [{"#) || text.contains(r#""output_tools":[{"#);
    if fields[Field::Offered].is_absent() || parameters.text().is_some_and(lists_output_tools) {
        let parameters = parameters.parsed(fields.arena);
        fields.default_to(Field::Offered, parameters.get("function_tools"));
        let output_tools = parameters.get("output_tools").items().iter();
        fields.observation.ending_tools.extend(output_tools.filter_map(|tool| tool.get("name").text()));
    }
    if fields.attribute("pydantic_ai.tool.failure_stage") == Value::Text("validation") {
        fields.default_to(Field::ErrorType, Value::Text("invalid_arguments"));
    }
    (fields.name() == "agent run").then_some(Role::Agent)
}
