//! A model's recorded input or output as a whole, and the messages in it.

use bumpalo::Bump;
use callgauge_model::BodyState;

use crate::value::{SyntaxError, Value, parse_json, parse_literal};

/// Parses a body that is JSON or a Python repr. Prose stays text.
pub fn parse<'a>(body: Value<'a>, arena: &'a Bump) -> (BodyState, Value<'a>) {
    match body {
        Value::Absent | Value::Null => (BodyState::Absent, Value::Absent),
        Value::Text("__REDACTED__" | "<REDACTED>" | "[REDACTED]" | "{}") => (BodyState::Withheld, Value::Absent),
        Value::Text(text) if text.trim_start().starts_with(['[', '{']) => {
            match parse_json(text, arena).or_else(|_| parse_literal(text, arena)) {
                Ok(value) => (BodyState::Present, value),
                Err(SyntaxError::Cut) => (BodyState::Cut, Value::Absent),
                Err(_) => (BodyState::Unparsable, Value::Absent),
            }
        }
        _ => (BodyState::Present, body.decoded(arena)),
    }
}

/// Calls `found` with each message, however the list of them is wrapped.
pub fn visit<'a>(value: Value<'a>, depth: usize, found: &mut impl FnMut(Value<'a>)) {
    const LISTS: &[&str] =
        &["messages", "generations", "update", "outputs", "output", "prompt", "input", "contents", "replies"];
    let is_message = || {
        value.first_of(&["role", "call_id", "toolCallId"]).is_set()
            || value.get("type").text().is_some_and(|kind| kind.ends_with("_call"))
    };
    match value {
        _ if depth > 6 => {}
        Value::List(items) => items.iter().for_each(|item| visit(*item, depth + 1, found)),
        Value::Map(_) if is_message() => found(value),
        // Further choices are alternatives that the agent does not act on.
        Value::Map(_) if let [first, ..] = value.first_of(&["choices", "candidates"]).items() => found(*first),
        Value::Map(_) => match value.first_of(LISTS) {
            inner @ (Value::List(_) | Value::Map(_)) => visit(inner, depth + 1, found),
            _ => found(value),
        },
        _ => {}
    }
}
