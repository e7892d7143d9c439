//! What came of a request: the model's response, or the reason why there is none.

use bumpalo::Bump;
use callgauge_collector::transcripts::Response;
use callgauge_collector::value::{Value, parse_json};
use hyper::StatusCode;

use super::exchange::Outcome;
use super::gist::{Gist, Id};
use crate::http::{End, Unreadable, events};

const LAST_EVENTS: [&str; 3] = ["message_stop", "response.completed", "response.incomplete"];

pub enum Answer<'a> {
    Given(Response<'a>),
    Failed(Failure<'a>),
    /// The agent got something that cannot be read here.
    Unreadable(Unreadable),
}

#[derive(Clone, Copy)]
pub struct Failure<'a> {
    pub kind: &'a str,
    pub message: &'a str,
}

const CUT: Failure = Failure { kind: "APIConnectionError", message: "the provider's response was cut off" };
const ABANDONED: Failure =
    Failure { kind: "APIConnectionError", message: "the client hung up before the provider's response had ended" };

impl<'a> Answer<'a> {
    pub fn read(outcome: &Outcome, body: Result<&'a str, Unreadable>, arena: &'a Bump) -> Self {
        let (status, end) = match *outcome {
            Outcome::Abandoned => return Self::Failed(ABANDONED),
            Outcome::NoResponse(ref cause) => {
                let message = arena.alloc_str(&format!("the provider gave no response: {cause}"));
                return Self::Failed(Failure { message, ..CUT });
            }
            Outcome::Response(status, _, end) => (status, end),
        };
        let cut = Self::Failed(if end == End::Abandoned { ABANDONED } else { CUT });
        let text = match body {
            _ if !status.is_success() => return Self::Failed(refusal(status, body.unwrap_or_default(), arena)),
            Ok(text) => text.trim_start_matches('\u{feff}').trim_ascii_start(),
            Err(cause) => return Self::Unreadable(cause),
        };
        // Some servers give a stream no content type.
        let (body, has_last_event) = match parse_json(text, arena) {
            Ok(whole) => (whole, end != End::Cut),
            Err(_) => stream(text, arena),
        };
        let response = Response::read(body, arena);
        let has_ended = match response.finish_reason {
            Some(_) => has_last_event || end != End::Cut,
            None => has_last_event && !response.messages.is_empty(),
        };
        match response.error {
            Some(error) => Self::Failed(Failure {
                kind: error.kind.unwrap_or("APIError"),
                message: error.message.unwrap_or_default(),
            }),
            None if has_ended => Self::Given(response),
            None if end != End::Whole || (!has_last_event && !body.items().is_empty()) => cut,
            None => Self::Unreadable(Unreadable::Syntax),
        }
    }

    pub fn response(&self) -> Option<&Response<'a>> {
        if let Self::Given(response) = self { Some(response) } else { None }
    }

    /// `None` where there is nothing that a later history could repeat.
    pub fn gist(&self, arena: &'a Bump) -> Option<Gist> {
        let messages = &self.response()?.messages;
        let names_a_tool = || messages.iter().flat_map(|said| &said.message.requests).any(|call| call.tool.is_some());
        let gists = Vec::from_iter(messages.iter().map(|said| Gist::of(said, arena)));
        let has_text = messages.iter().any(|said| said.message.has_text);
        (has_text || names_a_tool()).then(|| Gist::of_response(gists.into_iter()))
    }

    /// The ids by which a later request may refer to a response that the provider keeps.
    pub fn references(&self) -> impl Iterator<Item = Id> {
        let kept = self.response().filter(|response| response.has_items);
        let ids =
            kept.map(|response| [response.id, response.messages.last().and_then(|said| said.value.get("id").text())]);
        ids.into_iter().flatten().flatten().map(Id::new)
    }

    /// Whether the model waits for the result of a call.
    pub fn awaits_results(&self) -> bool {
        let messages = self.response().into_iter().flat_map(|response| &response.messages);
        messages.flat_map(|said| &said.message.requests).any(|call| call.reply.is_none())
    }
}

/// Whether these bytes end with a stream's last event. It runs on the traffic's path, so it reads only a line's start.
pub fn ends_a_stream(bytes: &[u8]) -> bool {
    if !bytes.ends_with(b"\n") {
        return false;
    }
    let lines = bytes.trim_ascii_end();
    let line = &lines[memchr::memrchr(b'\n', lines).map_or(0, |at| at + 1)..];
    let Some(data) = line.strip_prefix(b"data:").map(<[u8]>::trim_ascii_start) else { return false };
    let kind = data.strip_prefix(br#"{"type":"#).and_then(|rest| rest.split(|byte| *byte == b'"').nth(1));
    data == b"[DONE]" || LAST_EVENTS.iter().any(|last| kind == Some(last.as_bytes()))
}

/// The data of a stream's events, and whether one of them says that it is the last.
fn stream<'a>(text: &str, arena: &'a Bump) -> (Value<'a>, bool) {
    let (mut data, mut has_last) = (bumpalo::collections::Vec::new_in(arena), false);
    for event in events(text.as_bytes()) {
        let parsed = parse_json(arena.alloc_str(&event.data), arena).ok();
        let kind = parsed.and_then(|event| event.get("type").text());
        has_last |= event.data.trim() == "[DONE]" || kind.is_some_and(|kind| LAST_EVENTS.contains(&kind));
        data.extend(parsed);
    }
    (Value::List(data.into_bump_slice()), has_last)
}

/// It is worded as the providers' SDKs word it.
fn refusal<'a>(status: StatusCode, body: &'a str, arena: &'a Bump) -> Failure<'a> {
    let error = parse_json(body, arena).ok().and_then(|body| Response::read(body, arena).error);
    let reason = error.and_then(|error| error.message).or(status.canonical_reason()).unwrap_or_default();
    Failure {
        kind: error.and_then(|error| error.kind).unwrap_or_else(|| arena.alloc_str(status.as_str())),
        message: arena.alloc_str(&format!("Error code: {} - {reason}", status.as_str())),
    }
}
