//! DSPy, traced by OpenInference. A model's request and response are Python reprs.

use callgauge_model::{Role, spellings};

use super::dialect::Dialect;
use super::fields::{Field, Fields};

pub const DIALECT: Dialect =
    Dialect { name: "dspy", claims: Some(|fields| fields.scope_name.ends_with("dspy")), read, ..Dialect::BASE };

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    match fields.attribute("openinference.span.kind").text()? {
        "TOOL" => {
            let tool = fields.text(Field::Tool).unwrap_or(spellings::without_method(fields.name()));
            fields.observation.ending_tools.extend(matches!(tool, "submit" | "finish").then_some(tool));
        }
        "LLM" => {
            let request = fields.json(Field::Input).get("prompt").decoded(fields.arena);
            if request.get("messages").is_set() {
                fields[Field::Input] = request;
            }
            let response = fields[Field::Output].decoded(fields.arena);
            fields[Field::Output] = response;
            fields.default_to(Field::ResponseId, response.get("id"));
            fields.count_tokens(response.get("usage"));
        }
        _ => {}
    }
    None
}
