//! The requests in a model's output. An output that holds a whole loop, or a provider's own tools, has replies too.

use bumpalo::Bump;
use callgauge_model::BodyState;

use super::body::{parse, visit};
use super::message::{LOOK_BACK, Message, Speaker, answer, next_round};
use crate::observation::Request;
use crate::value::Value;

#[derive(Default)]
pub struct Output<'a> {
    pub state: BodyState,
    pub requests: Vec<Request<'a>>,
    pub has_text: bool,
    pub finish_reason: Option<&'a str>,
}

impl<'a> Output<'a> {
    pub fn read(body: Value<'a>, arena: &'a Bump) -> Self {
        let (state, body) = parse(body, arena);
        let mut output = Self { state, has_text: body.text().is_some_and(|text| !text.is_empty()), ..Self::default() };
        visit(body, 0, &mut |value| {
            let message = Message::read(value, arena);
            match message.speaker {
                Speaker::Assistant | Speaker::Unknown => {
                    let round = next_round(&output.requests);
                    output
                        .requests
                        .extend(message.requests.iter().map(|it| Request { round: round + it.round, ..*it }));
                    output.has_text |= message.has_text;
                    output.finish_reason = message.finish_reason.or(output.finish_reason);
                }
                // An agent's output may repeat the conversation, and what came before a prompt is an earlier run's.
                Speaker::User if message.replies.is_empty() => output.requests.clear(),
                _ => {}
            }
            message.replies.into_iter().for_each(|reply| _ = answer(&mut output.requests, reply));
        });
        output
    }

    /// Whether another copy of the output could add to this one.
    pub fn has_gaps(&self) -> bool {
        let may_be_glued = |it: &Request| it.arguments.text().is_some_and(|text| text.contains("}{"));
        let has_gap =
            |it: &Request| it.call_id.is_none() || it.tool.is_none() || is_blank(it.arguments) || may_be_glued(it);
        (self.requests.is_empty() && !self.has_text) || self.requests.iter().any(has_gap)
    }

    /// Takes each fact that this output lacks from another copy of it.
    pub fn fill_from(&mut self, mut other: Self) {
        if other.state == BodyState::Present {
            self.state = other.state;
        }
        self.has_text |= other.has_text;
        self.finish_reason = self.finish_reason.or(other.finish_reason);
        let size = |requests: &[Request]| (requests.len(), requests.iter().all(|it| it.call_id.is_some()));
        if size(&other.requests) > size(&self.requests) {
            std::mem::swap(&mut self.requests, &mut other.requests);
        }
        for (place, copy) in other.requests.into_iter().enumerate().take(LOOK_BACK) {
            let by_id = self.requests.iter().position(|it| it.call_id.is_some() && it.call_id == copy.call_id);
            let is_in_place = |it: &Request| it.call_id.and(copy.call_id).is_none();
            match by_id.or(self.requests.get(place).is_some_and(is_in_place).then_some(place)) {
                Some(at) => fill(&mut self.requests[at], copy),
                None if copy.malformed => self.requests.push(copy),
                None => {}
            }
        }
    }
}

fn is_blank(arguments: Value) -> bool {
    matches!(arguments, Value::Absent | Value::Null | Value::Text("" | "{}") | Value::Map([]))
}

fn fill<'a>(request: &mut Request<'a>, copy: Request<'a>) {
    if request.tool.zip(copy.tool).is_some_and(|(one, other)| one != other) {
        return;
    }
    if (is_blank(request.arguments) && copy.arguments.is_set()) || copy.malformed {
        (request.arguments, request.malformed) = (copy.arguments, copy.malformed);
    }
    (request.call_id, request.tool) = (request.call_id.or(copy.call_id), request.tool.or(copy.tool));
    (request.round, request.reply) = (request.round.max(copy.round), request.reply.or(copy.reply));
    request.by_provider |= copy.by_provider;
}
