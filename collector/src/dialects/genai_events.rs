//! The older GenAI forms, in which each message is a log record or a span event.

use callgauge_model::{Role, Source};

use super::dialect::Dialect;
use super::fields::{Field, Fields};
use crate::value::Value;

pub const DIALECT: Dialect = Dialect { name: "genai-events", claims: Some(claims), read, ..Dialect::BASE };

fn claims(fields: &Fields<'_>) -> bool {
    fields.record.events.iter().any(|event| event.name.starts_with("gen_ai."))
        || (fields.record.source == Source::Log
            && (fields.name() == "gen_ai.choice" || speaker(fields.name()).is_some()))
}

/// The speaker in an event's name, such as `tool` in `gen_ai.tool.message`.
fn speaker(event: &str) -> Option<&str> {
    event.strip_prefix("gen_ai.")?.strip_suffix(".message")
}

fn read(fields: &mut Fields<'_>) -> Option<Role> {
    let is_log = fields.record.source == Source::Log;
    let own = is_log.then_some((fields.name(), fields.record.body));
    let events = fields.record.events.iter().map(|event| (event.name, Value::Map(event.attributes)));
    let mut history = bumpalo::collections::Vec::new_in(fields.arena);
    for (name, body) in own.into_iter().chain(events) {
        let body = body.get("gen_ai.event.content").or(body).parsed(fields.arena);
        match (name, fields.role == Some(Role::Tool)) {
            // On a tool span the same events hold the arguments and the result.
            ("gen_ai.tool.message", true) => fields.default_to(Field::Input, body.get("content")),
            ("gen_ai.choice", true) => fields.default_to(Field::Output, body.get("message")),
            (_, true) => {
                let part = |key| first_part(body.get(key).parsed(fields.arena));
                let (request, reply) = (part("gen_ai.input.messages"), part("gen_ai.output.messages"));
                fields.default_to(Field::Input, request.get("arguments"));
                fields.default_to(Field::Output, reply.get("response"));
            }
            ("gen_ai.choice", false) if body.get("index").number().unwrap_or(0.0) == 0.0 => {
                fields.default_to(Field::FinishReason, body.get("finish_reason"));
                let content = body.get("message");
                let choice = if content.text().is_some() { fields.map(&[("content", content)]) } else { body };
                fields.default_to(Field::OutputMessages, choice);
            }
            (_, false) => match speaker(name) {
                Some(role) => {
                    history.push(fields.map(&[&[("role", Value::Text(role))], body.entries()].concat()));
                }
                None => {
                    fields.default_to(Field::InputMessages, body.first_of(&["gen_ai.input.messages", "gen_ai.prompt"]));
                    fields.default_to(
                        Field::OutputMessages,
                        body.first_of(&["gen_ai.output.messages", "gen_ai.completion"]),
                    );
                    fields.default_to(Field::SystemPrompt, body.get("gen_ai.system_instructions"));
                    fields.default_to(Field::Offered, body.get("gen_ai.tool.definitions"));
                }
            },
        }
    }
    if !history.is_empty() {
        fields.default_to(Field::InputMessages, Value::List(history.into_bump_slice()));
    }
    is_log.then_some(Role::Model)
}

fn first_part(messages: Value<'_>) -> Value<'_> {
    messages.items().first().and_then(|message| message.get("parts").items().first().copied()).unwrap_or_default()
}
