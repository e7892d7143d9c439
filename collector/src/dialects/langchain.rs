//! LangChain and LangGraph, whose metadata and envelopes show through whichever dialect records them.

use callgauge_model::Role;

use super::fields::{Field, Fields, as_name};
use super::messages::{self, Message, Output, Speaker};
use crate::value::Value;

pub fn read(fields: &mut Fields<'_>) {
    read_metadata(fields);
    if matches!(fields.role, Some(Role::Model | Role::Step)) {
        read_invalid_calls(fields);
    }
    if matches!(fields.role, Some(Role::Agent | Role::Step)) {
        read_structured_output(fields);
    }
}

/// Recognises a structured answer, which LangChain records as a call of a tool that is named after the user's class.
/// Either a parser takes that call, or the agent answers it itself and returns a structured response.
fn read_structured_output(fields: &mut Fields<'_>) {
    const KEYS: [&str; 2] = ["\"structured_response\":", "\"structuredResponse\":"];
    if fields.name().ends_with("ToolsParser") {
        let requests = Output::read(fields[Field::Input], fields.arena).requests;
        fields.observation.ending_tools.extend(requests.iter().filter_map(|request| request.tool));
        return;
    }
    let text = fields[Field::Output].text().unwrap_or_default();
    let Some(at) = memchr::memmem::rfind(text.as_bytes(), b"\"structured") else { return };
    let response = KEYS.iter().find_map(|key| text[at..].strip_prefix(key));
    if response.is_none_or(|response| response.trim_start().starts_with("null")) {
        return;
    }
    let mut last = [Value::Absent; 2];
    messages::visit(fields.json(Field::Output), 0, &mut |message| last = [last[1], message]);
    // LangChain.js adds a message of the assistant's after the reply.
    let content = messages::unwrapped(last[1]).get("content").text().unwrap_or_default();
    let is_added = content.starts_with("Returning structured response") && Speaker::of(last[1]) != Speaker::Tool;
    let replies = Message::read(last[usize::from(!is_added)], fields.arena).replies;
    fields.observation.ending_tools.extend(replies.iter().filter_map(|reply| reply.tool));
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

/// Reads the calls that LangChain could not parse. They lie only in its own serialised message, which is costly to
/// read.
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
