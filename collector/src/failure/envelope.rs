//! Home-made envelopes: a result under one key, with the caller's own notes beside it.
//!
//! Unlike a wrapper, an envelope stays part of the payload, since it may as well be the tool's own answer.

use super::fields::{Field, holds_something};
use super::text::Folded;
use super::unwrap::is_wrapper_key;
use crate::value::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Carrier {
    /// It holds the result, whatever stands beside it.
    Result,
    /// It may be a file's or a record's content, so only notes about the call may stand beside it.
    Content,
}

impl Carrier {
    pub fn of(key: &[u8]) -> Option<Self> {
        match Folded::new(key).bytes() {
            b"result" | b"results" | b"response" | b"toolresult" | b"toolresponse" | b"functionresult"
            | b"functionresponse" | b"observation" => Some(Self::Result),
            b"output" | b"content" | b"text" | b"data" | b"payload" | b"body" | b"stderr" => Some(Self::Content),
            _ => None,
        }
    }
}

/// The result that `map` encloses, if it is an envelope.
pub fn enclosed<'a>(tool: Option<&str>, map: Value<'a>) -> Option<Value<'a>> {
    let members = map.entries().iter().filter(|(_, value)| holds_something(*value));
    let carriers = members.filter_map(|&(key, value)| Some((Carrier::of(key.as_bytes())?, key, value)));
    let (carrier, own_key, inner) = carriers.min_by_key(|(carrier, ..)| *carrier)?;
    let is_marked = inner.first_of(&["isError", "is_error"]).is_set();
    let only_notes = || map.entries().iter().all(|&(key, value)| key == own_key || is_note(tool, key, value));
    (carrier == Carrier::Result || is_marked || only_notes()).then_some(inner)
}

/// Whether a member is about the call, and neither gives a verdict on it nor belongs to an answer.
fn is_note(tool: Option<&str>, key: &str, value: Value) -> bool {
    const STEMS: [&[u8]; 4] = [b"duration", b"elapsed", b"latency", b"executiontime"];
    match Folded::new(key.as_bytes()).bytes() {
        b"name" => value.text() == tool,
        b"type" | b"role" => false,
        b"tool" | b"server" | b"ms" | b"took" | b"requestid" | b"traceid" | b"statuscode" | b"headers" => true,
        folded if STEMS.iter().any(|stem| folded.starts_with(stem)) => true,
        _ if Field::of(key.as_bytes()) == Some(Field::Output) => !holds_something(value),
        _ => is_wrapper_key(key.as_bytes()) && Field::of(key.as_bytes()).is_none(),
    }
}
