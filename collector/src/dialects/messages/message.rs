//! One message. The forms of OpenTelemetry, OpenAI, Anthropic, Gemini, Bedrock, Vercel and LangChain differ in names
//! and wrapping, and no name means two things, so one reader takes them all.

use bumpalo::Bump;

use crate::dialects::fields::as_name;
use crate::observation::{Reply, Request};
use crate::value::{Value, parse_literal};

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
    /// Of a message, or of one that is still JSON text, of which only the start is read.
    pub fn of(message: Value<'_>) -> Self {
        let Value::Text(text) = message else {
            return Self::named(unwrapped(message).first_of(&["role", "type"]).text().unwrap_or_default());
        };
        let quoted_after = |key: &str| {
            let rest = &text[memchr::memmem::find(text.as_bytes(), key.as_bytes())? + key.len()..];
            rest.split('"').nth(1)
        };
        match quoted_after("\"role\":").or_else(|| quoted_after("\"type\":")).map_or(Self::Unknown, Self::named) {
            Self::User if quoted_after("\"type\":").is_some_and(is_reply_part) => Self::Tool,
            speaker => speaker,
        }
    }

    fn named(role: &str) -> Self {
        match role {
            "system" | "developer" | "SYSTEM" => Self::System,
            "user" | "human" | "USER" => Self::User,
            "assistant" | "ai" | "model" | "AIMessageChunk" | "ASSISTANT" | "function_call" => Self::Assistant,
            "tool" | "function" | "TOOL" | "function_call_output" => Self::Tool,
            _ => Self::Unknown,
        }
    }
}

#[derive(Default)]
pub struct Message<'a> {
    pub speaker: Speaker,
    pub requests: Vec<Request<'a>>,
    pub replies: Vec<Reply<'a>>,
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
        let mut message = Self { speaker: Speaker::of(value), finish_reason, ..Self::default() };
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
        let parts = if holds_parts { content.parsed(arena) } else { content };
        parts.items().iter().for_each(|part| _ = message.read_part(*part, arena));
        message.has_text |= parts.text().or(value.get("text").text()).is_some_and(|text| !text.trim().is_empty());
        message.read_listed_calls(value, outer, arena);

        // AutoGen puts all of a turn's replies in one message.
        message.replies.extend(value.get("function").items().iter().map(|part| reply(part.parsed(arena), arena)));
        if message.speaker == Speaker::Tool && message.replies.is_empty() {
            let call_id = call_id
                .or_else(|| as_name(value.get("additional_kwargs").get("tool_call_id").or(value.get("id")), arena));
            if call_id.is_none() && content.first_of(&["function", "input_schema", "parameters"]).is_set() {
                message.definition = content;
            } else if call_id.is_some() || value.get("name").is_set() || content.is_set() {
                let result = if value.get("content") == Value::Null { Value::Null } else { part_text(content) };
                message.replies.push(Reply { call_id, result, ..reply(value, arena) });
            }
        }
        message
    }

    /// The calls that lie beside the content, unless the content has given them already.
    fn read_listed_calls(&mut self, value: Value<'a>, outer: Value<'a>, arena: &'a Bump) {
        let listed = |holder: Value<'a>, keys: &[&str]| holder.first_of(keys).parsed(arena).items();
        let invalid = listed(value, &["invalid_tool_calls"]);
        let mut calls = listed(value, &["tool_calls", "toolCalls"]);
        if calls.is_empty() && invalid.is_empty() {
            calls = listed(value.get("additional_kwargs").or(outer), &["tool_calls"]);
        }
        if self.requests.is_empty() {
            self.requests.extend(calls.iter().map(|call| request(call.get("tool_call").or(*call), arena)));
        }
        for call in invalid {
            let call = Request { malformed: true, ..request(*call, arena) };
            self.requests.retain(|known| known.call_id.is_none() || known.call_id != call.call_id);
            self.requests.push(call);
        }
    }

    /// Whether the part was a request or a reply.
    fn read_part(&mut self, part: Value<'a>, arena: &'a Bump) -> bool {
        // OpenInference writes a call beside `message_content`, which then holds only a type.
        let part = if part.get("tool_call").is_set() { part } else { part.get("message_content").or(part) };
        let kind = part.first_of(&["type", "block_type"]).text().unwrap_or_default();
        let wrapped_request = part.first_of(&["tool_call", "toolUse", "function_call", "functionCall"]);
        let wrapped_reply = part.first_of(&["toolResult", "function_response", "functionResponse"]);
        if part.get("providerExecuted") == Value::Bool(true) {
            return false;
        } else if wrapped_request.is_set() {
            self.requests.push(request(wrapped_request, arena));
        } else if wrapped_reply.is_set() {
            self.replies.push(reply(wrapped_reply, arena));
        } else if is_reply_part(kind) {
            self.replies.push(reply(part, arena));
        } else if is_request_part(kind, part) {
            self.requests.push(Request { malformed: kind == "invalid_tool_call", ..request(part, arena) });
        } else {
            let text = text_of(part);
            match text.text().and_then(|text| printed_calls(text, arena)) {
                Some(calls) => self.requests.extend(calls),
                None => self.has_text |= text.is_set() && text != Value::Text(""),
            }
            return false;
        }
        true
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

fn is_request_part(kind: &str, part: Value<'_>) -> bool {
    match kind {
        "tool_call" | "tool-call" | "tool_use" | "function_call" | "invalid_tool_call" => true,
        // A definition has this type too, and no arguments.
        "function" => part.get("function").get("arguments").is_set(),
        "" => part.get("toolName").is_set() || (part.get("name").is_set() && part.get("arguments").is_set()),
        _ => false,
    }
}

fn is_reply_part(kind: &str) -> bool {
    matches!(kind, "tool_call_response" | "tool-result" | "tool_result" | "function_call_output" | "function_result")
}

const ID_KEYS: &[&str] = &["call_id", "toolCallId", "toolUseId", "tool_use_id", "tool_call_id", "id"];
const NAME_KEYS: &[&str] = &["name", "toolName", "tool_name"];

fn request<'a>(call: Value<'a>, arena: &'a Bump) -> Request<'a> {
    let function = Some(call.get("function")).filter(|function| function.is_set()).unwrap_or(call);
    let arguments = function.first_of(&["arguments", "args", "input", "tool_kwargs"]);
    Request {
        call_id: as_name(call.first_of(ID_KEYS), arena),
        tool: as_name(function.first_of(NAME_KEYS), arena),
        // Instrumentations that parse arguments wrap the text that they could not.
        arguments: if let [("_raw" | "INVALID_JSON", raw @ Value::Text(_))] = arguments.entries() {
            *raw
        } else {
            arguments
        },
        malformed: false,
    }
}

fn reply<'a>(part: Value<'a>, arena: &'a Bump) -> Reply<'a> {
    let flag = part.first_of(&["is_error", "isError"]).flag() == Some(true);
    // A recorded null is an empty result, so `first_of` will not do.
    let result =
        ["response", "result", "output", "content"].iter().fold(Value::Absent, |found, key| found.or(part.get(key)));
    Reply {
        call_id: as_name(part.first_of(ID_KEYS), arena),
        tool: as_name(part.first_of(NAME_KEYS), arena),
        result,
        flagged: flag || part.get("status") == Value::Text("error"),
        ..Reply::default()
    }
}

/// The text of content that is one text part; other content as it is.
fn part_text(content: Value<'_>) -> Value<'_> {
    let [part] = content.items() else { return content };
    text_of(part.get("message_content").or(*part)).or(content)
}

/// `Absent` for a part that is not text.
fn text_of(part: Value<'_>) -> Value<'_> {
    match part.first_of(&["type", "block_type"]) {
        Value::Text("text" | "output_text" | "input_text") => part.first_of(&["text", "content"]),
        Value::Absent => part.get("text"),
        _ => Value::Absent,
    }
}
