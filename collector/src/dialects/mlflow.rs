//! MLflow Tracing, which JSON-encodes every value.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields, as_name};
use super::langchain;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "mlflow",
    keys: &[
        ("mlflow.spanType", Field::Marker),
        ("mlflow.spanInputs", Field::Input),
        ("mlflow.spanOutputs", Field::Output),
        ("mlflow.chat.tools", Field::Offered),
        ("mlflow.llm.model", Field::Model),
        ("mlflow.chat.tokenUsage", Field::Body),
        ("mlflow.chat.messages", Field::Body),
        ("mlflow.trace.intermediate_outputs", Field::Body),
    ],
    claims: Some(|fields| fields.scope_name.starts_with("mlflow") || fields.attribute("mlflow.spanType").is_set()),
    plain_keys: &[("metadata", Field::Metadata), ("tool_call_id", Field::CallId), ("invocation_params", Field::Body)],
    read,
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    // Where MLflow writes the GenAI conventions, a span type that those have no name for becomes the operation.
    match as_name(fields.attribute("mlflow.spanType").or(fields[Field::Operation]), fields.arena)? {
        "TOOL" => {
            fields.default_to(Field::Tool, Value::Text(fields.name()));
            fields[Field::Output] = fields.json(Field::Output);
            langchain::unwrap_arguments(fields, Field::Input);
            Some(Role::Tool)
        }
        "LLM" | "CHAT_MODEL" => {
            fields.count_tokens(fields.attribute("mlflow.chat.tokenUsage").parsed(fields.arena));
            Some(Role::Model)
        }
        "AGENT" => {
            langchain::read_metadata(fields);
            fields.name_agent_after_span();
            Some(Role::Agent)
        }
        "CHAIN" | "WORKFLOW" | "TASK" => Some(Role::Step),
        _ => None,
    }
}
