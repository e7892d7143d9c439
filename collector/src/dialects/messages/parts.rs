//! One part of a message: a request, a reply or text.
//!
//! The forms of OpenTelemetry, OpenAI, Anthropic, Gemini, Bedrock, Vercel, LangChain and Haystack differ in names and
//! wrapping. No name means two things, so one reader takes them all.

use bumpalo::Bump;

use crate::dialects::fields::as_name;
use crate::dialects::plumbing::{BadCall, unwrap_raw};
use crate::observation::{Reply, Request};
use crate::value::Value;

const ID_KEYS: &[&str] = &["call_id", "toolCallId", "toolUseId", "tool_use_id", "tool_call_id", "id"];
const NAME_KEYS: &[&str] = &["name", "toolName", "tool_name"];

pub enum Part<'a> {
    Request(Request<'a>),
    Reply(Reply<'a>),
    /// The part's text, which is `Absent` for an image or the like.
    Other(Value<'a>),
}

impl<'a> Part<'a> {
    pub fn read(part: Value<'a>, arena: &'a Bump) -> Self {
        // OpenInference writes a call beside `message_content`, which then holds only a type.
        let part = if part.get("tool_call").is_set() { part } else { part.get("message_content").or(part) };
        for &(key, inner) in part.entries().iter().filter(|(_, inner)| inner.is_set()) {
            match key {
                "tool_call" | "toolUse" | "function_call" | "functionCall" => {
                    return Self::Request(request(inner, arena));
                }
                "toolResult" | "function_response" | "functionResponse" | "tool_call_result" => {
                    return Self::Reply(reply(inner, arena));
                }
                "executable_code" | "executableCode" => {
                    let tool = Some("code_execution");
                    return Self::Request(Request { tool, arguments: inner, by_provider: true, ..Request::default() });
                }
                "code_execution_result" | "codeExecutionResult" => {
                    let flagged = inner.get("outcome").text().is_some_and(|outcome| !outcome.contains("OK"));
                    return Self::Reply(Reply { result: inner, flagged, ..Reply::default() });
                }
                _ => {}
            }
        }
        Self::by_type(part, arena)
    }

    fn by_type(part: Value<'a>, arena: &'a Bump) -> Self {
        match part.first_of(&["type", "block_type"]).text().unwrap_or_default() {
            "tool_call" | "tool-call" | "tool_use" | "function_call" => Self::Request(request(part, arena)),
            "invalid_tool_call" => Self::Request(Request { malformed: true, ..request(part, arena) }),
            "server_tool_use" | "mcp_tool_use" => Self::Request(Request { by_provider: true, ..request(part, arena) }),
            "server_tool_call" => match part.get("server_tool_call") {
                details if details.get("type") == Value::Text("mcp_approval_request") => Self::Other(Value::Absent),
                details => {
                    let call = request(part, arena);
                    let arguments = call.arguments.or(details.get("arguments")).or(details);
                    Self::Request(Request { arguments, by_provider: true, ..call })
                }
            },
            // Such a tool takes free text, which need not be JSON.
            "custom_tool_call" => {
                let arguments = Value::Map(arena.alloc([("input", part.get("input"))]));
                Self::Request(Request { arguments, ..request(part, arena) })
            }
            // OpenInference records a block that it does not know as JSON text.
            kind if is_reply_type(kind) => Self::Reply(reply(part.get("text").parsed(arena).or(part), arena)),
            kind if let Some(tool) = kind.strip_suffix("_call") => Self::Request(built_in(tool, part, arena)),
            // A definition has this type too, and no arguments.
            "function" if part.get("function").get("arguments").is_set() => Self::Request(request(part, arena)),
            "" if part.get("toolName").is_set() || (part.get("name").is_set() && part.get("arguments").is_set()) => {
                Self::Request(request(part, arena))
            }
            _ => Self::Other(text_of(part)),
        }
    }
}

pub fn is_reply_type(kind: &str) -> bool {
    ["tool_call_response", "tool-result", "tool-error", "tool_result", "_call_output", "function_result"]
        .iter()
        .any(|ending| kind.ends_with(ending))
}

pub fn request<'a>(call: Value<'a>, arena: &'a Bump) -> Request<'a> {
    let function = Some(call.get("function")).filter(|function| function.is_set()).unwrap_or(call);
    let call_id = as_name(call.first_of(ID_KEYS), arena);
    let tool = as_name(function.first_of(NAME_KEYS), arena);
    let arguments = unwrap_raw(function.first_of(&["arguments", "args", "input", "tool_kwargs"]), arena);
    if let Some(bad) = BadCall::behind(tool, arguments, arena) {
        return Request { call_id, tool: Some(bad.tool), malformed: bad.is_malformed(), ..Request::default() };
    }
    // Where an instrumentation has flattened the call, only Anthropic's id shows who runs it.
    let by_provider = call.first_of(&["providerExecuted", "builtin"]) == Value::Bool(true)
        || call_id.is_some_and(|id| id.starts_with("srvtoolu_") || id.starts_with("mcptoolu_"));
    Request { call_id, tool, arguments, by_provider, ..Request::default() }
}

/// An item of OpenAI's Responses API such as `web_search_call`. One with no `call_id` was run by the provider, and
/// holds its own result.
fn built_in<'a>(kind: &'a str, item: Value<'a>, arena: &'a Bump) -> Request<'a> {
    let call = request(item, arena);
    let arguments = call.arguments.or(item.first_of(&["action", "operation"]));
    let (status, error) = (item.get("status").text(), item.get("error"));
    let flagged = error.is_set() || status == Some("failed");
    let result = if error.is_set() { error } else { item.first_of(&["output", "outputs", "results"]) };
    let has_ended = item.get("call_id").is_absent() && (flagged || status.is_none_or(|status| status == "completed"));
    let reply = has_ended.then_some(Reply { result, flagged, ..Reply::default() });
    Request { tool: call.tool.or(Some(kind)), arguments, by_provider: true, reply, ..call }
}

pub fn reply<'a>(part: Value<'a>, arena: &'a Bump) -> Reply<'a> {
    // Haystack repeats the request beside the result.
    let call = part.get("origin").or(part);
    let details = part.get("server_tool_call_response");
    // A recorded null is an empty result, so `first_of` will not do.
    let result = ["response", "result", "output", "content"]
        .iter()
        .fold(Value::Absent, |found, key| found.or(part.get(key)))
        .or(details.get("output"))
        .or(details)
        .or(part.get("error"));
    let is_error = |value: Value| value.get("type").text().is_some_and(|kind| kind.ends_with("tool_result_error"));
    Reply {
        call_id: as_name(call.first_of(ID_KEYS), arena),
        tool: as_name(call.first_of(NAME_KEYS), arena),
        result,
        flagged: part.first_of(&["is_error", "isError", "error"]).flag() == Some(true)
            || part.get("status") == Value::Text("error")
            || part.get("type") == Value::Text("tool-error")
            || is_error(result),
        ..Reply::default()
    }
}

/// The text of a part, or `Absent` for a part that is not text.
pub fn text_of(part: Value<'_>) -> Value<'_> {
    match part.first_of(&["type", "block_type"]) {
        Value::Text("text" | "output_text" | "input_text") => part.first_of(&["text", "content"]),
        Value::Absent => part.get("text"),
        _ => Value::Absent,
    }
}
