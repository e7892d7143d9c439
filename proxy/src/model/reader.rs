//! Turns exchanges into the spans of OpenTelemetry's GenAI conventions: one for each request, below one for the agent.
//!
//! The wire does not show whether or when a tool ran, so only a call with an injected fault gets a span of its own.

use std::sync::Arc;
use std::time::Duration;

use callgauge_collector::transcripts::Response;
use callgauge_collector::value::Value;
use callgauge_model::Time;

use super::answer::Answer;
use super::conversations::{Conversations, Place};
use super::exchange::{Event, Exchange, Injected, Outcome};
use super::request::{Request, Sequels};
use super::runs::{Runs, run_id};
use crate::http::Unreadable;
use crate::recorder::{Observer, Span, Spans, new_span_id};

/// OTLP's kind for a client's span.
const CLIENT: u8 = 3;
/// How long requests with no tools are held, and how many bytes of them, to see whether an agent with tools follows.
const HOLDING_TIME: Duration = Duration::from_secs(10);
const MOST_HELD: usize = 8 << 20;

#[derive(Default)]
pub struct Reader {
    sequels: Sequels,
    conversations: Conversations,
    runs: Runs,
    /// Some request has offered tools. Beside such an agent, a lone request with none, as for a title, is no run.
    has_seen_tools: bool,
    held: Vec<Arc<Exchange>>,
}

impl Observer for Reader {
    type Event = Event;

    fn observe<'a>(&mut self, event: &'a Event, spans: &mut Spans<'a>) {
        match event {
            Event::TrialEnded(trial, end, success) => self.runs.end_trial(trial, *end, *success, spans),
            Event::Exchange(exchange) => {
                let bodies = [exchange.request.text(spans.arena), exchange.response(spans.arena)];
                self.read(exchange, bodies, true, spans);
            }
        }
    }

    fn tick(&mut self, now: Time, spans: &mut Spans<'_>) {
        let is_due = self.held.first().is_some_and(|first| first.end.plus(HOLDING_TIME) < now);
        if self.has_seen_tools || is_due || self.held.iter().map(|held| held.size()).sum::<usize>() > MOST_HELD {
            self.release(spans);
        }
        self.runs.end_idle(now, spans);
    }

    fn finish(&mut self, spans: &mut Spans<'_>) {
        self.release(spans);
        self.runs.end_all(spans);
    }
}

impl Reader {
    fn release(&mut self, spans: &mut Spans<'_>) {
        let arena = spans.arena;
        for exchange in std::mem::take(&mut self.held) {
            let bodies = [exchange.request.text(arena), exchange.response(arena)];
            self.read(&exchange, bodies.map(|body| body.map(|text| &*arena.alloc_str(text))), false, spans);
        }
    }

    fn read<'a>(
        &mut self,
        exchange: &Arc<Exchange>,
        [asked, answered]: [Result<&'a str, Unreadable>; 2],
        may_hold: bool,
        spans: &mut Spans<'a>,
    ) {
        let (arena, gaps) = (spans.arena, spans.gaps);
        if let Outcome::NoResponse(cause) = &exchange.outcome {
            gaps.count("Requests to which the upstream gave no response", cause, 1);
        }
        let request =
            match asked.and_then(|text| Request::read(text, &mut self.sequels, arena).ok_or(Unreadable::Syntax)) {
                Ok(request) => request,
                Err(cause) => return gaps.not_judged(cause),
            };
        let answer = Answer::read(&exchange.outcome, answered, arena);
        let place = self.conversations.place(&request, &exchange.labels, exchange.start);
        let has_tools = request.tools().is_set() || answer.awaits_results();
        self.has_seen_tools |= has_tools;
        let is_lone = place.is_new() && place.conversation.is_alone && exchange.labels.task.is_none();
        if is_lone && !has_tools && !request.has_results() && answer.response().is_some() {
            if self.has_seen_tools {
                return gaps.count(
                    "Requests left out of the runs",
                    "they offered no tools, and belong to no conversation",
                    1,
                );
            } else if may_hold {
                return self.held.push(exchange.clone());
            }
        }
        if let Answer::Unreadable(cause) = answer {
            gaps.not_judged(cause);
        }
        if place.is_ambiguous {
            let cause = "they were identical: send the header x-callgauge-run";
            gaps.count("Requests whose conversations could not be told apart", cause, 1);
        }
        self.conversations.take(&place);
        self.conversations.add(&place, &answer, exchange.end, arena);
        self.write(exchange, &request, &answer, &place, spans);
    }

    fn write<'a>(
        &mut self,
        exchange: &Exchange,
        request: &Request<'a>,
        answer: &Answer<'a>,
        place: &Place,
        spans: &mut Spans<'a>,
    ) {
        let Exchange { labels, start, end, .. } = exchange;
        let (conversation, tools, (session, thread)) = (&*place.conversation, request.tools(), request.session());
        let sub_agent = spans.text(labels.sub_agent.as_deref().or(thread));
        let may_lead = (tools.is_set() || answer.awaits_results()) && sub_agent.is_absent();
        let parent = self.runs.add(conversation, exchange, answer, may_lead, spans);
        let numbered = || spans.text(Some(&format!("{}-{}", std::process::id(), conversation.number)));
        let shared = [
            ("callgauge.run.id", run_id(&conversation.run, spans)),
            ("callgauge.task.id", spans.text(labels.task.as_deref())),
            ("callgauge.agent.id", if parent.is_main { Value::Absent } else { sub_agent.or(numbered()) }),
        ];
        let span = || Span { trace: parent.trace, id: new_span_id(), parent: Some(parent.root), ..Span::default() };
        for injected in &exchange.injected {
            let (error, attributes) = fault(injected, spans);
            let span = Span { name: "execute_tool", start: start.minus(Duration::from_micros(1)), error, ..span() };
            spans.add(span, shared.into_iter().chain(attributes));
        }

        let failure = if let Answer::Failed(failure) = answer { Some(*failure) } else { None };
        let asked = [
            ("gen_ai.operation.name", Value::Text("chat")),
            ("gen_ai.conversation.id", spans.text(session.or(labels.session.as_deref()))),
            ("gen_ai.request.model", request.setting(&["model"]).or(spans.text(exchange.model.as_deref()))),
            ("gen_ai.request.tool_choice", request.setting(&["tool_choice"])),
            ("gen_ai.system_instructions", request.system_prompt()),
            ("gen_ai.tool.definitions", tools),
            ("gen_ai.input.messages", request.history()),
            ("callgauge.input.partial", if request.is_partial() { Value::Bool(true) } else { Value::Absent }),
            ("callgauge.shell_tool", spans.text(labels.shell_tool)),
            ("user.id", request.user()),
            ("error.type", spans.text(failure.map(|failure| failure.kind))),
        ];
        let answered = answer.response().map(|response| described(response, spans));
        let error = failure.map(|failure| failure.message);
        let span = Span { name: "chat", kind: CLIENT, start: *start, end: *end, error, ..span() };
        spans.add(span, shared.into_iter().chain(asked).chain(answered.into_iter().flatten()));
    }
}

fn described<'a>(response: &Response<'a>, spans: &Spans<'a>) -> [(&'a str, Value<'a>); 5] {
    let text = |text: Option<&'a str>| text.map_or(Value::Absent, Value::Text);
    let count = |tokens: Option<f64>| tokens.map_or(Value::Absent, |tokens| Value::Int(tokens as i64));
    let messages = spans.arena.alloc_slice_fill_iter(response.messages.iter().map(|said| said.value));
    [
        ("gen_ai.response.id", text(response.id)),
        ("gen_ai.response.finish_reasons", text(response.finish_reason)),
        ("gen_ai.usage.input_tokens", count(response.usage.input)),
        ("gen_ai.usage.output_tokens", count(response.usage.output)),
        ("gen_ai.output.messages", Value::List(messages)),
    ]
}

/// The error, if any, and the attributes of the span of a call with a fault.
fn fault<'a>(injected: &Injected, spans: &Spans<'a>) -> (Option<&'a str>, [(&'a str, Value<'a>); 7]) {
    let (class, told) = (injected.kind.error_class(), spans.text(Some(&injected.text)));
    let attributes = [
        ("gen_ai.operation.name", Value::Text("execute_tool")),
        ("gen_ai.tool.name", spans.text(Some(&injected.tool))),
        ("gen_ai.tool.call.id", spans.text(injected.call_id.as_deref())),
        ("gen_ai.tool.call.result", told),
        ("callgauge.fault.kind", Value::Text(injected.kind.name())),
        ("callgauge.fault.tool_ran", Value::Bool(true)),
        ("error.type", spans.text(class.map(|class| class.name()))),
    ];
    (class.and(told.text()), attributes)
}
