//! An envelope is a home-made map that holds a result under one key, with notes about the call beside it.
//!
//! Unlike a wrapper, an envelope stays part of the payload, since it may as well be the tool's own answer.

use callgauge_model::words::is_one_of;
use itertools::Itertools;

use super::keys::{Field, holds_something, is_call_id, is_history, is_record};
use super::text::{Normalized, is_named_for};
use super::unwrap::is_wrapper_key;
use crate::value::Value;

/// A key that is made to hold a result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Carrier {
    /// It holds the result, whatever stands beside it.
    Result,
    /// A key such as `api_response`. It holds the result unless the map is a record.
    Named,
    /// It may hold a file's or a record's content, so only notes about the call may stand beside it.
    Content,
}

impl Carrier {
    pub fn of(key: &str) -> Option<Self> {
        const ENDS: [&[u8]; 4] = [b"result", b"response", b"outcome", b"reply"];
        match Normalized::new(key).bytes() {
            b"result" | b"results" | b"response" | b"toolresult" | b"toolresponse" | b"functionresult"
            | b"functionresponse" | b"observation" => Some(Self::Result),
            b"output" | b"content" | b"text" | b"data" | b"payload" | b"body" | b"stdout" | b"stderr" => {
                Some(Self::Content)
            }
            key => (ENDS.iter().any(|end| key.ends_with(end)) && !is_history(key)).then_some(Self::Named),
        }
    }
}

pub enum Enclosed<'a> {
    /// The value is the call's result.
    Result(Value<'a>),
    /// The value is the map's only body, under a key that could hold anything.
    Body { value: Value<'a>, is_alone: bool },
}

/// What `map` encloses, if it is an envelope.
pub fn enclosed<'a>(tool: Option<&str>, map: Value<'a>) -> Option<Enclosed<'a>> {
    let members = || map.entries().iter().copied().filter(|(_, value)| holds_something(*value));
    let only_notes = |own_key| members().all(|(key, value)| key == own_key || is_note(tool, key, value));
    let carriers = members().filter_map(|(key, value)| Some((Carrier::of(key)?, key, value)));
    let result = carriers.min_by_key(|(carrier, ..)| *carrier).filter(|&(carrier, key, inner)| match carrier {
        Carrier::Result => true,
        Carrier::Named => !is_record(map),
        Carrier::Content => inner.first_of(&["isError", "is_error"]).is_set() || only_notes(key),
    });
    if let Some((.., inner)) = result {
        return Some(Enclosed::Result(inner));
    }
    let is_body = |value: Value| {
        matches!(value, Value::Map(_) | Value::List(_)) || value.text().is_some_and(|text| text.starts_with("{\""))
    };
    let bodies = || members().filter(|&(key, value)| is_body(value) && !is_echo(key));
    let beside_notes = || bodies().filter(|&(key, value)| !is_note(tool, key, value)).exactly_one().ok();
    let (key, value) = bodies().exactly_one().ok().or_else(beside_notes)?;
    (value.items().is_empty() && !is_record(map)).then(|| Enclosed::Body { value, is_alone: only_notes(key) })
}

/// Whether a map has a place for the answer and nothing in it, as a search with no hits has.
pub fn has_no_data(tool: Option<&str>, map: Value) -> bool {
    const HITS: [&str; 12] = [
        "results", "items", "data", "hits", "matches", "rows", "records", "entries", "edges", "nodes", "value",
        "values",
    ];
    const PAGE: [&str; 6] = ["page", "limit", "offset", "per_page", "page_size", "pageSize"];
    /// A map with more members than this is a record, whatever lists in it are empty.
    const MOST_MEMBERS: usize = 24;
    let members = map.entries();
    let is_answer = |&(key, value): &(&str, Value)| match value {
        Value::List([]) | Value::Map([_, ..])
            if (Field::of(key).is_none() || matches!(key, "result" | "messages" | "output"))
                && is_hollow(tool, value) =>
        {
            let others = || members.iter().filter(|(other, value)| *other != key && !is_note(tool, other, *value));
            is_named_for(Some(key), &HITS)
                || members.iter().any(|(key, value)| *value == Value::Int(0) && Field::of(key) == Some(Field::Count))
                || others().all(|(other, _)| is_echo(other) || is_one_of(other, &PAGE) || Field::of(other).is_some())
                || is_named_for(tool, &[key])
        }
        Value::Null if is_one_of(key, &HITS) => {
            members.iter().all(|&(other, value)| {
                other == key || (value == Value::Int(0) && Field::of(other) == Some(Field::Count))
            }) && members.len() > 1
        }
        Value::Text("") if matches!(key, "stdout" | "output" | "response" | "result") => {
            members.iter().all(|(key, value)| is_note(tool, key, *value) || Field::of(key) == Some(Field::ExitCode))
        }
        _ => false,
    };
    let has_rows = |(key, value): &(&str, Value)| {
        !value.items().is_empty() && !matches!(*key, "columns" | "fields" | "headers" | "warnings")
    };
    members.is_empty()
        || is_blank(map)
        || (members.len() <= MOST_MEMBERS && !members.iter().any(has_rows) && members.iter().any(is_answer))
}

/// Whether a map has only flags beside a count of no hits or several empty lists. It may stand under the name that was
/// asked for.
fn is_blank(map: Value) -> bool {
    let members = match map.entries() {
        [(_, inner @ Value::Map(_))] => inner.entries(),
        members => members,
    };
    let is_no_hits = |&(key, value): &(&str, Value)| {
        value == Value::Int(0) && Field::of(key) == Some(Field::Count) && !matches!(key, "count" | "total")
    };
    let is_empty_list = |&(key, value): &(&str, Value)| matches!(value, Value::List([])) && Field::of(key).is_none();
    let is_flag = |(_, value): &(&str, Value)| matches!(value, Value::Bool(false) | Value::Null);
    members.iter().all(|member| is_flag(member) || is_empty_list(member) || is_no_hits(member))
        && (members.iter().any(is_no_hits) || members.iter().filter(|member| is_empty_list(member)).count() > 1)
}

/// Whether a value is an empty list, or maps that hold nothing but one.
fn is_hollow(tool: Option<&str>, value: Value) -> bool {
    !holds_something(value) && (value.entries().is_empty() || has_no_data(tool, value))
}

/// Whether a key repeats the request, or holds what happened at another time.
fn is_echo(key: &str) -> bool {
    match Normalized::new(key).bytes() {
        b"input" | b"inputs" | b"args" | b"arguments" | b"params" | b"parameters" | b"request" | b"query"
        | b"filter" | b"filters" | b"command" | b"config" | b"schema" | b"properties" => true,
        key => is_history(key),
    }
}

/// Whether a member is about the call, and is no part of an answer.
fn is_note(tool: Option<&str>, key: &str, value: Value) -> bool {
    const STEMS: [&[u8]; 4] = [b"duration", b"elapsed", b"latency", b"executiontime"];
    match Normalized::new(key).bytes() {
        _ if matches!(value, Value::Null | Value::Bool(false) | Value::Text("")) => true,
        b"name" => value.text() == tool,
        b"type" | b"role" => false,
        b"tool" | b"server" | b"ms" | b"took" | b"statuscode" | b"headers" | b"command" => true,
        name if is_call_id(name) || STEMS.iter().any(|stem| name.starts_with(stem)) => true,
        _ => Field::of(key).map_or_else(|| is_wrapper_key(key), |field| field == Field::Paging),
    }
}
