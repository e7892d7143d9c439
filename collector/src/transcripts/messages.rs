//! Cuts a list of messages into turns. The messages themselves are read by the dialects' reader.

use bumpalo::Bump;

use super::fields::{self, Usage, map, text};
use super::reader::Reader;
use super::thread::{Returned, Thread, Turn};
use crate::dialects::messages::{Message, Speaker, unwrapped};
use crate::value::Value;

/// A turn is given its history, in which ids are looked for, only while that is this short. So a long conversation
/// costs no more for each turn than a short one.
pub const HISTORY_MESSAGES: usize = 128;
pub const HISTORY_BYTES: usize = 256 << 10;

/// The call with which Inspect's agents give their answer.
pub const INSPECT_ENDING_TOOL: &str = "submit";

/// The type of the item that answers a `tool_search_call`.
const SEARCH_RESULT: &str = "tool_search_output";

/// Whether a value is a message, or an item of OpenAI's Responses API.
pub fn is_message(value: Value<'_>) -> bool {
    const BODIES: &[&str] = &["content", "parts", "tool_calls", "function_call", "toolCalls"];
    let value =
        if value.get("lc").is_set() || value.get("data").get("content").is_set() { unwrapped(value) } else { value };
    let has_body = || BODIES.iter().any(|key| !value.get(key).is_absent());
    match (value.get("role").text(), value.get("type").text()) {
        (Some(_), _) => has_body(),
        (None, Some("human" | "ai" | "tool" | "system")) => {
            value.get("content").is_set() && value.get("uuid").is_absent()
        }
        (None, Some(kind)) => is_models_item(kind) || kind.ends_with("_call_output") || kind == SEARCH_RESULT,
        (None, None) => false,
    }
}

pub fn is_by_model(message: Value<'_>) -> bool {
    Speaker::of(message) == Speaker::Assistant || message.get("type").text().is_some_and(is_models_item)
}

fn is_models_item(kind: &str) -> bool {
    kind == "reasoning" || (kind.ends_with("_call") && kind != "tool_call")
}

/// A message that has been read. Its `value` is in a shape that the dialects know.
pub struct Said<'a> {
    pub value: Value<'a>,
    pub message: Message<'a>,
    pub by_model: bool,
}

impl<'a> Said<'a> {
    pub fn read(value: Value<'a>, arena: &'a Bump) -> Self {
        let value = standardised(value, arena);
        let message = Message::read(value, arena);
        let by_model = message.speaker == Speaker::Assistant || value.get("type").text().is_some_and(is_models_item);
        Self { value, message, by_model }
    }
}

/// Gives the usual shape to Inspect's messages, and to the result of a search for tools.
pub fn standardised<'a>(message: Value<'a>, arena: &'a Bump) -> Value<'a> {
    match () {
        () if message.get("type") == Value::Text(SEARCH_RESULT) && message.get("call_id").is_set() => {
            let kind = ("type", Value::Text("function_call_output"));
            map([kind, ("call_id", message.get("call_id")), ("output", message.get("tools"))], arena)
        }
        () if message.get("role") == Value::Text("tool") => {
            let error = message.get("error");
            if !error.get("message").is_set() {
                return message;
            }
            let (call_id, tool) = (message.first_of(&["tool_call_id", "id"]), message.first_of(&["name", "function"]));
            failure(call_id, tool, error.get("message"), arena)
        }
        // Inspect names the tool where OpenAI has an object.
        () if message.get("tool_calls").items().iter().any(|call| call.get("function").text().is_some()) => {
            let calls = message.get("tool_calls").items().iter().map(|listed| {
                if listed.get("function") == Value::Text(INSPECT_ENDING_TOOL) {
                    return map([("type", Value::Text("text")), ("text", listed.get("function"))], arena);
                }
                let kind = if listed.get("parse_error").is_set() { "invalid_tool_call" } else { "tool_call" };
                part(kind, listed.get("id"), listed.get("function"), listed.get("arguments"), arena)
            });
            assistant(message.get("content"), calls, arena)
        }
        () => message,
    }
}

pub fn call<'a>(id: Value<'a>, tool: Value<'a>, arguments: Value<'a>, arena: &'a Bump) -> Value<'a> {
    part("tool_call", id, tool, arguments, arena)
}

fn part<'a>(kind: &'a str, id: Value<'a>, tool: Value<'a>, arguments: Value<'a>, arena: &'a Bump) -> Value<'a> {
    map([("type", Value::Text(kind)), ("id", id), ("name", tool), ("arguments", arguments)], arena)
}

/// A message of the model's: `content`, which is text or a list of parts, and then these calls.
pub fn assistant<'a>(content: Value<'a>, calls: impl IntoIterator<Item = Value<'a>>, arena: &'a Bump) -> Value<'a> {
    let said = content.text().map(|_| map([("type", Value::Text("text")), ("text", content)], arena));
    let parts = fields::list(said.into_iter().chain(content.items().iter().copied()).chain(calls), arena);
    map([("role", Value::Text("assistant")), ("parts", Value::List(parts))], arena)
}

fn failure<'a>(id: Value<'a>, tool: Value<'a>, content: Value<'a>, arena: &'a Bump) -> Value<'a> {
    let (role, flag) = (Value::Text("tool"), Value::Bool(true));
    map([("role", role), ("tool_call_id", id), ("name", tool), ("content", content), ("is_error", flag)], arena)
}

/// The bytes of text in a value.
pub fn size(value: Value<'_>) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::List(items) => items.iter().map(|item| size(*item) + 1).sum(),
        Value::Map(entries) => entries.iter().map(|(key, value)| key.len() + size(*value)).sum(),
        _ => 1,
    }
}

/// A system prompt as text. Every turn hashes it, so one that is too long for a history is cut.
pub fn system_prompt<'a>(prompt: Value<'a>, arena: &'a Bump) -> Value<'a> {
    let serialised = || serde_json::to_string(&prompt).ok().map(|json| &*arena.alloc_str(&json));
    let whole = prompt.text().or_else(|| prompt.is_set().then(serialised)?);
    text(whole.map(|whole| &whole[..whole.floor_char_boundary(HISTORY_BYTES + 4)]))
}

/// The system prompt, where that is the first message.
pub fn leading_prompt<'a>(said: &[Said<'a>], arena: &'a Bump) -> Value<'a> {
    let first = said.first().filter(|first| first.message.speaker == Speaker::System);
    system_prompt(first.map_or(Value::Absent, |first| unwrapped(first.value).first_of(&["content", "parts"])), arena)
}

/// The id of the model's first call, if that is unique.
pub fn unique_call<'a>(said: &[Said<'a>]) -> Option<&'a str> {
    let mut requests = said.iter().filter(|said| said.by_model).flat_map(|said| &said.message.requests);
    requests.next()?.call_id.filter(|id| fields::is_unique(id))
}

/// Groups messages into rows. Consecutive messages of the model's make one row, which is a turn, and each other message
/// stands alone.
pub fn rows<'s, 'a>(said: &'s [Said<'a>]) -> impl DoubleEndedIterator<Item = &'s [Said<'a>]> {
    said.chunk_by(|one, next| one.by_model && next.by_model)
}

/// Adds a conversation's turns and results to a thread.
pub fn add_turns<'a>(said: &[Said<'a>], model: Option<&'a str>, thread: &mut Thread<'a>, reader: &Reader<'a, '_>) {
    if !reader.links.is_settled() {
        return;
    }
    let history = fields::list(said.iter().take(HISTORY_MESSAGES).map(|said| said.value), reader.arena);
    let (mut place, mut bytes) = (0, size(thread.system_prompt));
    thread.system_prompt = thread.system_prompt.or(leading_prompt(said, reader.arena));
    for row in rows(said) {
        let time = fields::time(row[0].value.first_of(&["timestamp", "created_at"]));
        thread.lasts_until(time);
        if row[0].by_model {
            let input = history.get(..place).filter(|_| bytes <= HISTORY_BYTES).unwrap_or_default();
            let key = reader.key(&[Value::Int(place as i64), text(unique_call(row)).or(row[0].value)]);
            let model = row[0].value.get("model").text().or(model);
            add_response(row, Turn { key, start: time, model, input, ..Turn::default() }, thread);
        } else {
            for reply in &row[0].message.replies {
                thread.answer(reply.call_id, reply.tool, Returned::of(reply, time));
            }
        }
        place += row.len();
        bytes += if place <= HISTORY_MESSAGES { row.iter().map(|said| size(said.value)).sum() } else { 0 };
    }
}

/// Adds one turn, which is a row of the model's messages.
pub fn add_response<'a>(row: &[Said<'a>], mut turn: Turn<'a>, thread: &mut Thread<'a>) {
    if turn.usage == Usage::default() {
        row.iter().for_each(|said| turn.usage.add(Usage::within(unwrapped(said.value))));
    }
    turn.cost =
        turn.cost.or_else(|| row.iter().filter_map(|said| said.value.get("cost").number()).reduce(|a, b| a + b));
    let turn = thread.open(turn);
    row.iter().for_each(|said| thread.add_output(turn, said.value, &said.message.requests));
}
