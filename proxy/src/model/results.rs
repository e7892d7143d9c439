//! The tools' results in a message, as places in its text that a fault can be written to.

use bumpalo::Bump;
use callgauge_collector::failure::Detector;
use callgauge_collector::value::Value;
use callgauge_model::{ErrorClass, FaultKind};
use itertools::Itertools;
use serde_json::json;

use super::json::{self, Members};
use crate::faults::Effect;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

pub struct ToolResult<'a> {
    /// The object that holds the result.
    pub holder: &'a str,
    members: Members<'a>,
    form: Form,
    arena: &'a Bump,
}

pub fn results_in<'a>(message: &'a str, arena: &'a Bump) -> Vec<ToolResult<'a>> {
    let members = json::members(message);
    let result = |holder, form| ToolResult { holder, members: json::members(holder), form, arena };
    match json::first_of(&members, &["role", "type"]) {
        Some(r#""function_call_output""# | r#""custom_tool_call_output""#) => {
            return vec![result(message, Form::Responses)];
        }
        Some(r#""tool""# | r#""function""#) if json::first_of(&members, &["parts"]).is_none() => {
            return vec![result(message, Form::Chat)];
        }
        _ => {}
    }
    let parts = json::items(json::first_of(&members, &["content", "parts"]).unwrap_or_default());
    let in_part = |part| {
        let members = json::members(part);
        let gemini = json::first_of(&members, &["functionResponse", "function_response"]);
        let is_anthropic = json::first_of(&members, &["type"]) == Some(r#""tool_result""#);
        gemini.map(|inner| result(inner, Form::Gemini)).or(is_anthropic.then(|| result(part, Form::Anthropic)))
    };
    parts.into_iter().filter_map(in_part).collect()
}

impl<'a> ToolResult<'a> {
    fn member(&self, keys: &[&str]) -> Value<'a> {
        json::first_of(&self.members, keys).map_or(Value::Absent, Value::Text).parsed(self.arena)
    }

    pub fn call_id(&self) -> Option<&'a str> {
        self.member(&["tool_call_id", "call_id", "tool_use_id", "id"]).text().filter(|id| !id.is_empty())
    }

    pub fn tool(&self) -> Option<&'a str> {
        self.member(&["name"]).text()
    }

    fn key(&self) -> &'static str {
        match self.form {
            Form::Chat | Form::Anthropic => "content",
            Form::Responses => "output",
            Form::Gemini => "response",
        }
    }

    /// The class of the real failure that it tells of, if any.
    pub fn failure(&self, tool: &str) -> Option<ErrorClass> {
        let is_flagged = self.member(&["is_error"]).flag() == Some(true);
        let verdict = Detector::default().result(Some(tool), self.member(&[self.key()]), is_flagged, self.arena);
        verdict.failure.map(|failure| failure.class)
    }

    /// What the tool gave, out of its wrappers.
    pub fn text(&self) -> String {
        match self.member(&[self.key()]) {
            Value::Absent => String::new(),
            Value::Text(text) | Value::Map(&[("output" | "result", Value::Text(text))]) => text.into(),
            Value::List(parts) => parts.iter().filter_map(|part| part.get("text").text()).join("\n"),
            _ => json::first_of(&self.members, &[self.key()]).unwrap_or_default().into(),
        }
    }

    /// The holder with a fault in place of the result, and what the model is thereby told.
    pub fn with_fault(&self, kind: FaultKind) -> (String, String) {
        let (told, is_error) = match Effect::of(kind) {
            Effect::Error(message) => (message.to_owned(), true),
            Effect::Damage(damage) => (damage(&self.text()), false),
        };
        let value = match self.form {
            Form::Gemini if is_error => json!({"error": told}),
            Form::Gemini => json!({"output": told}),
            _ => json!(told),
        };
        // Gemini's `parts` hold a result's images.
        let kept = self.members.iter().filter(|(key, _)| ![self.key(), "is_error", "parts"].contains(key));
        let flag = (self.form == Form::Anthropic).then(|| format!(r#""is_error":{is_error}"#));
        let mut members = kept
            .map(|(key, value)| format!(r#""{key}":{value}"#))
            .chain([format!(r#""{}":{value}"#, self.key())])
            .chain(flag);
        (format!("{{{}}}", members.join(",")), told)
    }
}
