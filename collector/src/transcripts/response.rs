//! The body of a provider's response, plain or streamed.

use bumpalo::Bump;

use super::events;
use super::fields::{self, Usage};
use super::messages::{self, Said};
use super::thread::Error;
use crate::value::Value;

pub struct Response<'a> {
    /// The body, with a stream's events put together.
    pub body: Value<'a>,
    pub messages: Vec<Said<'a>>,
    /// The messages are items of OpenAI's Responses API, which a later request may refer to by id.
    pub has_items: bool,
    pub id: Option<&'a str>,
    pub finish_reason: Option<&'a str>,
    pub usage: Usage,
    pub error: Option<Error<'a>>,
}

impl<'a> Response<'a> {
    /// `body` is an object, the text of server-sent events, or a list of their data.
    pub fn read(body: Value<'a>, arena: &'a Bump) -> Self {
        let body = if matches!(body, Value::Text(_) | Value::List(_)) { events::response(body, arena) } else { body };
        let choice = body.first_of(&["choices", "candidates"]).items().first().copied().unwrap_or(body);
        let messages = match (choice.get("message").or(body.get("output").get("message")), choice.get("content")) {
            (message @ Value::Map(_), _) | (_, message @ Value::Map(_)) => vec![message],
            (_, content @ Value::List(_)) => vec![messages::assistant(content, [], arena)],
            _ => body.get("output").items().to_vec(),
        };
        let has_items = matches!(body.get("output"), Value::List(_));
        let status =
            Some(body.get("status")).filter(|it| has_items && matches!(it.text(), Some("completed" | "incomplete")));
        let reason = choice.first_of(&["finish_reason", "finishReason", "stop_reason", "stopReason"]);
        let blocked = body.get("promptFeedback").get("blockReason").text();
        let blocked = blocked.map(|_| Error { kind: blocked, message: Some("the provider blocked the prompt") });
        Self {
            body,
            messages: messages
                .into_iter()
                .map(|message| Said { by_model: true, ..Said::read(message, arena) })
                .collect(),
            has_items,
            id: body.first_of(&["id", "responseId"]).text(),
            finish_reason: reason
                .or(body.get("incomplete_details").get("reason"))
                .or(status.unwrap_or_default())
                .text(),
            usage: Usage::within(body),
            error: error(body.get("error"), arena).or(blocked),
        }
    }
}

/// A provider's error, which is an object or only its message.
pub(super) fn error<'a>(error: Value<'a>, arena: &'a Bump) -> Option<Error<'a>> {
    let kind = fields::name(error.first_of(&["code", "type"]), arena);
    let message = error.get("message").or(error).text();
    kind.or(message).map(|_| Error { kind, message })
}
