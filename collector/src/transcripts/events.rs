//! Puts a response together from the events that it was streamed in.

use std::collections::BTreeMap;

use bumpalo::Bump;

use super::fields::{self, map};
use super::{messages, partial_calls};
use crate::value::{Value, parse_json};

/// The response in the shape of a chat completion, or as the Responses API ends its stream with it. `stream` is the
/// text of server-sent events, or a list of their data.
pub fn response<'a>(stream: Value<'a>, arena: &'a Bump) -> Value<'a> {
    let lines = stream.text().unwrap_or_default().lines();
    let sent = lines.filter_map(|line| parse_json(line.strip_prefix("data:")?, arena).ok());
    let (mut response, mut items) = (Streamed::default(), Vec::new());
    for event in sent.chain(stream.items().iter().copied()) {
        match event.get("type").text() {
            Some("response.completed" | "response.incomplete" | "response.failed") => {
                // Some servers do not repeat the items at the end.
                let whole = event.get("response");
                let output = whole.get("output").items().is_empty().then(|| Value::List(fields::list(items, arena)));
                return map(output.map(|it| ("output", it)).into_iter().chain(whole.entries().iter().copied()), arena);
            }
            Some("response.output_item.done") => items.push(event.get("item")),
            Some("error") if event.get("error").is_absent() => _ = response.members.insert("error", event),
            _ => response.add(event),
        }
    }
    response.whole(arena)
}

#[derive(Default)]
struct Streamed<'a> {
    /// The members of the response that some event gives whole.
    members: BTreeMap<&'a str, Value<'a>>,
    usage: BTreeMap<&'a str, Value<'a>>,
    finish_reason: Value<'a>,
    text: String,
    /// The parts that come whole.
    parts: Vec<Value<'a>>,
    /// The calls whose arguments come in pieces, by their index.
    calls: BTreeMap<i64, Vec<Pieces<'a>>>,
}

struct Pieces<'a> {
    kind: &'a str,
    id: Value<'a>,
    tool: Value<'a>,
    arguments: String,
    /// The arguments that the call started with, which stand if no piece follows.
    given: Value<'a>,
}

impl<'a> Streamed<'a> {
    fn add(&mut self, event: Value<'a>) {
        let event = event.get("message").or(event);
        let kept = ["id", "responseId", "model", "modelVersion", "created", "error", "promptFeedback"];
        self.members
            .extend(event.entries().iter().copied().filter(|(key, value)| kept.contains(key) && value.is_set()));
        let usage = event.first_of(&["usage", "usageMetadata"]).entries();
        self.usage.extend(usage.iter().copied().filter(|(_, tokens)| tokens.is_set()));

        let choice = event.first_of(&["choices", "candidates"]).items().iter().find(|choice| index(**choice) == 0);
        let choice = choice.copied().unwrap_or(event);
        let delta = choice.get("delta");
        let reason = choice.first_of(&["finish_reason", "finishReason"]).or(delta.first_of(&["stop_reason"]));
        self.finish_reason = reason.or(self.finish_reason);
        self.text += delta.first_of(&["content", "text", "refusal"]).text().unwrap_or_default();
        for &part in choice.get("content").get("parts").items() {
            match part.get("text").text() {
                Some(text) if part.get("thought").is_absent() => self.text += text,
                _ => self.parts.push(part),
            }
        }

        let block = event.get("content_block");
        match block.get("type").text() {
            Some(kind) if kind.ends_with("tool_use") => self.piece(index(event), kind, block.get("id"), block),
            Some(kind) if kind.ends_with("tool_result") => self.parts.push(block),
            _ => {}
        }
        if let Some(call) = self.calls.get_mut(&index(event)).and_then(|calls| calls.last_mut()) {
            call.arguments += delta.get("partial_json").text().unwrap_or_default();
        }
        for &call in delta.get("tool_calls").items() {
            self.piece(index(call), "tool_use", call.get("id"), call.get("function"));
        }
        if delta.get("function_call").is_set() {
            self.piece(0, "tool_use", Value::Absent, delta.get("function_call"));
        }
    }

    /// A piece with a new id starts a call, since some providers give every call the index 0.
    fn piece(&mut self, index: i64, kind: &'a str, id: Value<'a>, function: Value<'a>) {
        let calls = self.calls.entry(index).or_default();
        let has_id = id.text().is_some_and(|id| !id.is_empty());
        if calls.last().is_none_or(|last| has_id && last.id != id) {
            calls.push(Pieces {
                kind,
                id,
                tool: Value::Absent,
                arguments: String::new(),
                given: function.get("input"),
            });
        }
        if let Some(call) = calls.last_mut() {
            call.tool = call.tool.or(fields::text(function.get("name").text().filter(|name| !name.is_empty())));
            call.arguments += function.get("arguments").text().unwrap_or_default();
        }
    }

    fn whole(self, arena: &'a Bump) -> Value<'a> {
        // The last arguments of a stream that broke off are unknown, and not malformed.
        let is_whole = |text: &&'a str| self.finish_reason.is_set() || parse_json(text, arena).is_ok();
        let calls = self.calls.values().flatten().map(|call| {
            let text = &*arena.alloc_str(&call.arguments);
            let arguments = fields::text(Some(text).filter(is_whole));
            let arguments = if arguments == Value::Text("") { call.given.or(arguments) } else { arguments };
            map([("type", Value::Text(call.kind)), ("id", call.id), ("name", call.tool), ("input", arguments)], arena)
        });
        let parts = fields::list(calls.chain(partial_calls::joined(&self.parts, arena)), arena);
        let has_answer = !self.text.is_empty() || !parts.is_empty() || self.finish_reason.is_set();
        let message = messages::assistant(Value::Text(arena.alloc_str(&self.text)), parts.iter().copied(), arena);
        let choice = has_answer.then(|| map([("message", message), ("finish_reason", self.finish_reason)], arena));
        let own = [("choices", Value::List(fields::list(choice, arena))), ("usage", map(self.usage, arena))];
        map(self.members.into_iter().chain(own), arena)
    }
}

fn index(of: Value<'_>) -> i64 {
    of.get("index").number().unwrap_or_default() as i64
}
