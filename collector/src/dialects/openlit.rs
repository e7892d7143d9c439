//! OpenLIT: the GenAI conventions, with the model's calls repeated as attributes of its span.

use callgauge_model::Role;

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use super::plumbing::unwrap_raw;
use crate::observation::Request;
use crate::value::Value;

pub const DIALECT: Dialect = Dialect {
    name: "openlit",
    keys: &[("gen_ai.framework.error.message", Field::ErrorMessage)],
    claims: Some(|fields| fields.scope_name.starts_with("openlit")),
    read,
    ..Dialect::BASE
};

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    match fields.text(Field::Operation)? {
        // Each node of a graph is recorded as an agent.
        "invoke_agent" if fields.attribute("gen_ai.provider.name") == Value::Text("langgraph") => {
            fields[Field::Node] = std::mem::take(&mut fields[Field::Agent]);
            Some(Role::Step)
        }
        "chat" if fields[Field::OutputMessages].is_absent() => {
            fields.observation.requests = listed_calls(fields);
            Some(Role::Model)
        }
        _ => None,
    }
}

/// Reads the calls from a model span's attributes, where the names, the ids and the arguments of parallel calls are
/// each joined by commas.
fn listed_calls<'a>(fields: &Fields<'a>) -> Vec<Request<'a>> {
    let list = |field| fields.text(field).into_iter().flat_map(|joined| joined.split(", "));
    let (count, joined) = (list(Field::Tool).count(), fields[Field::Arguments]);
    let arguments = match joined.text() {
        Some(text) if count > 1 => {
            let list = bumpalo::format!(in fields.arena, "[{}]", text).into_bump_str();
            Some(Value::Text(list).decoded(fields.arena).items())
                .filter(|items| items.len() == count)
                .unwrap_or_default()
        }
        _ => std::slice::from_ref(&joined),
    };
    let (mut ids, mut arguments) = (list(Field::CallId), arguments.iter());
    let request = |tool| Request {
        call_id: ids.next(),
        tool: Some(tool),
        arguments: unwrap_raw(arguments.next().copied().unwrap_or_default(), fields.arena),
        ..Request::default()
    };
    list(Field::Tool).map(request).collect()
}
