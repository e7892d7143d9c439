//! One message: who speaks, and the requests and replies in it.

use std::sync::LazyLock;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use memchr::memmem::Finder;

use super::parts::{self, Part, is_reply_type, request};
use crate::dialects::fields::as_name;
use crate::observation::{Reply, Request};
use crate::value::{Value, parse_literal};

/// The most requests that are searched, from the latest back, for the one that a reply answers.
pub const LOOK_BACK: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Speaker {
    System,
    User,
    Assistant,
    Tool,
    #[default]
    Unknown,
}

impl Speaker {
    /// The speaker of a message. If the message is still JSON text, only its start is read.
    pub fn of(message: Value<'_>) -> Self {
        let Value::Text(text) = message else {
            return Self::named(unwrapped(message).first_of(&["role", "type"]).text().unwrap_or_default());
        };
        static KEYS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["\"role\":", "\"type\":"].map(Finder::new));
        let [role, kind] = &*KEYS;
        let quoted_after = |key: &Finder| {
            let rest = &text[key.find(text.as_bytes())? + key.needle().len()..];
            let quote = |text: &str| text.bytes().position(|byte| byte == b'"');
            let quoted = &rest[quote(rest)? + 1..];
            Some(&quoted[..quote(quoted).unwrap_or(quoted.len())])
        };
        match quoted_after(role).or_else(|| quoted_after(kind)).map_or(Self::Unknown, Self::named) {
            Self::User if quoted_after(kind).is_some_and(is_reply_type) => Self::Tool,
            speaker => speaker,
        }
    }

    fn named(role: &str) -> Self {
        match role {
            "system" | "developer" | "SYSTEM" => Self::System,
            "user" | "human" | "USER" => Self::User,
            "assistant" | "ai" | "model" | "AIMessageChunk" | "ASSISTANT" | "function_call" => Self::Assistant,
            "tool" | "function" | "TOOL" => Self::Tool,
            _ if role.ends_with("_call_output") => Self::Tool,
            // Python prints a member of an enum as `<Role.USER: 'user'>`.
            _ if role.starts_with('<') => role.split('\'').nth(1).map_or(Self::Unknown, Self::named),
            _ => Self::Unknown,
        }
    }
}

pub struct Message<'a> {
    pub speaker: Speaker,
    /// The message's requests. One that the same message also answers holds its reply.
    pub requests: ArenaVec<'a, Request<'a>>,
    /// The replies to requests of other messages.
    pub replies: ArenaVec<'a, Reply<'a>>,
    pub has_text: bool,
    pub finish_reason: Option<&'a str>,
    /// A tool's definition, recorded as if it were a message.
    pub definition: Value<'a>,
}

/// The message inside a choice, a generation or a serialised LangChain object.
pub fn unwrapped(mut value: Value<'_>) -> Value<'_> {
    for _ in 0..3 {
        let inner = value.entries().iter().find(|(key, inner)| match *key {
            "message" | "kwargs" | "data" => matches!(inner, Value::Map(_)),
            "content" => inner.get("parts").is_set(),
            _ => false,
        });
        match inner {
            Some((_, inner)) => value = *inner,
            None => break,
        }
    }
    value
}

impl<'a> Message<'a> {
    pub fn read(outer: Value<'a>, arena: &'a Bump) -> Self {
        let value = unwrapped(outer);
        let finish_reason = outer.first_of(&["finish_reason", "finishReason", "stop_reason"]).text();
        let mut message = Self {
            speaker: Speaker::of(value),
            requests: ArenaVec::new_in(arena),
            replies: ArenaVec::new_in(arena),
            has_text: false,
            finish_reason,
            definition: Value::Absent,
        };
        if message.read_part(value, arena) {
            if !message.requests.is_empty() {
                message.speaker = Speaker::Assistant;
            }
            return message;
        }
        let content = value.first_of(&["parts", "content", "contents", "blocks"]);
        let call_id = as_name(value.first_of(&["tool_call_id", "toolCallId"]), arena);
        // Some exporters put a list of parts into the text of `content`.
        let holds_parts = call_id.is_none() && content.text().is_some_and(|text| text.starts_with("[{"));
        let parts = if holds_parts { content.decoded(arena) } else { content };
        parts.items().iter().for_each(|part| _ = message.read_part(*part, arena));
        message.has_text |= parts.text().or(value.get("text").text()).is_some_and(|text| !text.trim().is_empty());
        message.read_listed_calls(value, outer, arena);

        // The repr of a LangChain message has its role only in the name of its class.
        message.speaker = match message.speaker {
            Speaker::Unknown if !message.requests.is_empty() => Speaker::Assistant,
            Speaker::Unknown if call_id.is_some() => Speaker::Tool,
            speaker => speaker,
        };
        // AutoGen puts all of a turn's replies in one message.
        message
            .replies
            .extend(value.get("function").items().iter().map(|part| parts::reply(part.parsed(arena), arena)));
        if message.speaker == Speaker::Tool && message.replies.is_empty() {
            let call_id = call_id
                .or_else(|| as_name(value.get("additional_kwargs").get("tool_call_id").or(value.get("id")), arena));
            if call_id.is_none() && content.first_of(&["function", "input_schema", "parameters"]).is_set() {
                message.definition = content;
            } else if call_id.is_some() || value.get("name").is_set() || content.is_set() {
                let result = if value.get("content") == Value::Null { Value::Null } else { part_text(content) };
                message.replies.push(Reply { call_id, result, ..parts::reply(value, arena) });
            }
        }
        message
    }

    /// Reads the calls that lie beside the content, unless the content has given them already.
    fn read_listed_calls(&mut self, value: Value<'a>, outer: Value<'a>, arena: &'a Bump) {
        let listed = |holder: Value<'a>, keys: &[&str]| holder.first_of(keys).decoded(arena).items();
        let invalid = listed(value, &["invalid_tool_calls"]);
        let mut calls = listed(value, &["tool_calls", "toolCalls"]);
        if calls.is_empty() && invalid.is_empty() {
            calls = listed(value.get("additional_kwargs").or(outer), &["tool_calls"]);
        }
        if self.requests.is_empty() {
            self.requests.extend(calls.iter().map(|call| request(call.get("tool_call").or(*call), arena)));
        }
        for call in invalid.iter().take(LOOK_BACK) {
            let call = Request { malformed: true, ..request(*call, arena) };
            self.requests.retain(|known| known.call_id.is_none() || known.call_id != call.call_id);
            self.requests.push(call);
        }
    }

    /// Reads one part of a message, and returns whether it was a request or a reply.
    fn read_part(&mut self, part: Value<'a>, arena: &'a Bump) -> bool {
        match Part::read(part, arena) {
            Part::Request(request) => self.requests.push(Request { round: next_round(&self.requests), ..request }),
            Part::Reply(reply) => self.replies.extend(answer(&mut self.requests, reply)),
            Part::Other(text) => {
                match text.text().and_then(|text| printed_calls(text, arena)) {
                    Some(calls) => self.requests.extend(calls),
                    None => self.has_text |= text.is_set() && text != Value::Text(""),
                }
                return false;
            }
        }
        true
    }
}

/// The round of a request that follows these. A new round starts once the last request has been answered.
pub fn next_round(requests: &[Request]) -> u32 {
    requests.last().map_or(0, |last| last.round + u32::from(last.reply.is_some()))
}

/// Attaches a reply to the first open request that it fits. If there is none, it returns the reply.
pub fn answer<'a>(requests: &mut [Request<'a>], reply: Reply<'a>) -> Option<Reply<'a>> {
    let fits = |request: &&mut Request| match request.call_id.zip(reply.call_id) {
        Some((asked, answered)) => asked == answered,
        None => reply.tool.is_none() || reply.tool == request.tool,
    };
    let recent = requests.len().saturating_sub(LOOK_BACK);
    match requests[recent..].iter_mut().filter(|request| request.reply.is_none()).find(fits) {
        Some(request) => request.reply.replace(reply),
        None => Some(reply),
    }
}

/// The calls of a response that an instrumentation did not understand, and recorded as its Python repr.
fn printed_calls<'a>(text: &'a str, arena: &'a Bump) -> Option<Vec<Request<'a>>> {
    if text.starts_with("ResponseFunctionToolCall(") {
        return Some(vec![request(parse_literal(text, arena).ok()?, arena)]);
    }
    let printed = text.starts_with("{'content': ").then(|| parse_literal(text, arena).ok())??;
    let calls = printed.get("tool_calls").items();
    (!calls.is_empty()).then(|| calls.iter().map(|call| request(*call, arena)).collect())
}

/// The text of content that is one text part. Other content comes back as it is.
fn part_text(content: Value<'_>) -> Value<'_> {
    let [part] = content.items() else { return content };
    parts::text_of(part.get("message_content").or(*part)).or(content)
}
