//! LangChain and LangGraph, whose metadata and envelopes show through whichever dialect records them.

use callgauge_model::Role;

use super::fields::{Field, Fields, as_name};
use super::messages::{self, Message, Speaker};
use crate::value::Value;

pub fn read(fields: &mut Fields<'_>) {
    read_metadata(fields);
    if matches!(fields.role, Some(Role::Model | Role::Step)) {
        read_invalid_calls(fields);
    }
}

pub fn read_metadata(fields: &mut Fields<'_>) {
    let metadata = fields.json(Field::Metadata);
    fields[Field::Metadata] = Value::Absent;
    if metadata.entries().is_empty() {
        return;
    }
    let own = |kind| metadata.get("callgauge").get(kind).get("id");
    fields.default_to(Field::RunId, metadata.get("callgauge.run.id").or(own("run")));
    fields.default_to(Field::TaskId, metadata.get("callgauge.task.id").or(own("task")));
    fields.default_to(Field::CallId, metadata.first_of(&["lc_tool_call_id", "tool_call_id"]));
    fields.default_to(Field::Conversation, metadata.first_of(&["thread_id", "session_id", "conversation_id"]));
    fields.default_to(Field::User, metadata.first_of(&["user_id", "customer_id"]));
    fields.default_to(Field::Model, metadata.get("ls_model_name"));
    fields.default_to(Field::Node, metadata.get("langgraph_node"));
    // A namespace such as `billing:ID|tools:ID` names each graph around the node. Below a tool, the graph is unnamed.
    let namespace = as_name(metadata.get("langgraph_checkpoint_ns"), fields.arena).unwrap_or_default();
    let graph = namespace.rsplit('|').skip(1).find_map(|level| level.split_once(':')).map(|(name, _)| name);
    let graph = graph.filter(|name| *name != "tools").map_or(Value::Absent, Value::Text);
    fields.default_to(Field::Agent, metadata.get("lc_agent_name").or(graph));
}

/// Calls that LangChain could not parse lie only in its own serialised message, which is costly to read.
fn read_invalid_calls(fields: &mut Fields<'_>) {
    let is_models_own = fields.role == Some(Role::Model) && fields[Field::OutputMessages].is_absent();
    let Some(text) = fields[Field::Output].text().filter(|_| !is_models_own) else { return };
    if !text.contains(r#""invalid_tool_calls": [{"#) && !text.contains(r#""invalid_tool_calls":[{"#) {
        return;
    }
    let mut last = Value::Absent;
    messages::visit(fields.json(Field::Output), 0, &mut |message| last = message);
    let message = Message::read(last, fields.arena);
    if message.speaker == Speaker::Assistant {
        fields.observation.requests.extend(message.requests.iter().filter(|request| request.malformed));
    }
}

/// Takes a tool's arguments out of a callback's or a decorator's envelope.
pub fn unwrap_arguments(fields: &mut Fields<'_>, field: Field) {
    let recorded = fields.json(field);
    let (positional, named) = (recorded.get("args"), recorded.get("kwargs"));
    if recorded.get("input_str").is_set() {
        fields[field] = recorded.first_of(&["inputs", "input_str"]);
    } else if recorded.get("type") == Value::Text("tool_call") && positional.is_set() {
        fields.default_to(Field::CallId, recorded.get("id"));
        fields[field] = positional;
    } else if matches!(named, Value::Map(_)) && (matches!(positional, Value::List(_)) || recorded.entries().len() == 1)
    {
        // Positional arguments have lost their names.
        fields.arguments_lossy |= !positional.items().is_empty();
        fields[field] = if fields.arguments_lossy { recorded } else { named };
    } else if !matches!(recorded, Value::Map(_)) && !recorded.text().is_some_and(|text| text.starts_with('{')) {
        // The one argument of a call is often recorded without its name.
        fields.arguments_lossy = true;
    }
}
