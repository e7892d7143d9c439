//! Reads and writes JSON-RPC messages.

use bumpalo::Bump;
use callgauge_collector::value::{Value, parse_json};
use serde_json::{Value as Json, json};

use super::framing::Framing;
use crate::http::{BodyCopy, Unreadable, events};

/// One line, body or event.
pub enum Frame<'a> {
    /// A message, or a list of them.
    Messages(Value<'a>),
    /// The URL that a client of the HTTP+SSE transport must post to.
    Endpoint(&'a str),
    Unreadable(Unreadable),
}

pub fn frames<'a>(body: &'a BodyCopy, framing: Framing, arena: &'a Bump) -> Vec<Frame<'a>> {
    let parse = |text: &'a str| {
        let text = Some(text.trim_start_matches('\u{feff}')).filter(|text| !text.trim().is_empty())?;
        Some(parse_json(text, arena).map_or(Frame::Unreadable(Unreadable::Syntax), Frame::Messages))
    };
    let read = || match framing {
        Framing::Json => Ok(Vec::from_iter(parse(body.text(arena)?))),
        Framing::Events => {
            let frames = events(body.plain(arena)?).filter_map(|event| match &*event.event {
                "message" => parse(arena.alloc_str(&event.data)),
                "endpoint" => Some(Frame::Endpoint(arena.alloc_str(&event.data))),
                _ => None,
            });
            Ok(frames.collect())
        }
    };
    read().unwrap_or_else(|cause| vec![Frame::Unreadable(cause)])
}

/// Each message of a batch, or the one message.
pub fn each<'m, 'a>(messages: &'m Value<'a>) -> &'m [Value<'a>] {
    if let Value::List(batch) = messages { batch } else { std::slice::from_ref(messages) }
}

pub fn to_json(value: Value<'_>) -> Json {
    serde_json::to_value(value).unwrap_or_default()
}

pub fn to_text(value: Value<'_>) -> String {
    serde_json::to_string(&value).unwrap_or_default()
}

/// Whether a request is of revision 2026-07-28 or later, where each one names its revision and each result its type.
pub fn is_stateless(request: Value<'_>) -> bool {
    request.get("params").get("_meta").get("io.modelcontextprotocol/protocolVersion").is_set()
}

/// The reply to a request, in the request's revision.
pub fn success(request: Value<'_>, mut result: Json) -> Json {
    if is_stateless(request) {
        result["resultType"] = "complete".into();
    }
    json!({"jsonrpc": "2.0", "id": request.get("id"), "result": result})
}

pub fn failure(request: Value<'_>, error: Json) -> Json {
    json!({"jsonrpc": "2.0", "id": request.get("id"), "error": error})
}

pub fn error(code: i64, message: &str) -> Json {
    json!({"code": code, "message": message})
}

pub fn text_result(text: &str) -> Json {
    json!({"content": [{"type": "text", "text": text}]})
}

/// A result that tells the model of a failure.
pub fn tool_error(text: &str) -> Json {
    let mut result = text_result(text);
    result["isError"] = true.into();
    result
}

pub const PARSE_ERROR: i64 = -32700;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
/// The user must visit a URL, after which the client makes the call again.
pub const URL_ELICITATION_REQUIRED: i64 = -32042;
