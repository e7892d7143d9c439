//! Makes the spans that an instrumented MCP client would have sent.

use std::sync::Arc;

use callgauge_collector::value::Value;
use callgauge_model::{FaultKind, Time};

use super::call::{Finished, NoReply, Reply, Sender};
use super::framing::Framing;
use super::message::{Frame, each, frames};
use super::peers::Run;
use super::route::Route;
use super::tracker::{Heard, Tracker};
use crate::http::BodyCopy;
use crate::recorder::{Observer, Span, Spans, new_span_id, new_trace_id};

/// OTLP's `SPAN_KIND_INTERNAL`. A server's span would name the server after the service, which here is the agent.
const INTERNAL: u8 = 1;

pub struct Event {
    pub(super) route: Arc<Route>,
    pub(super) time: Time,
    pub(super) what: What,
}

pub(super) enum What {
    Sent(BodyCopy),
    /// What the client got from the server, or from a fault of this kind.
    Received(BodyCopy, Framing, Option<FaultKind>),
    /// A server's message that was not copied.
    Missed,
    ExchangeEnded(NoReply),
    SessionEnded(NoReply),
}

impl Event {
    /// Tells a tracker of an event that holds no message.
    pub(super) fn note_in(&self, tracker: &mut Tracker) {
        match (&self.what, &self.route.session) {
            (What::Missed, _) => tracker.missed(&self.route, self.time),
            (What::ExchangeEnded(cause), _) => tracker.exchange_ended(&self.route, *cause, self.time),
            (What::SessionEnded(cause), Some(session)) => tracker.session_ended(session.clone(), *cause, self.time),
            _ => {}
        }
    }
}

#[derive(Default)]
pub struct CallObserver {
    tracker: Tracker,
}

impl Observer for CallObserver {
    type Event = Event;

    fn observe<'a>(&mut self, event: &'a Event, spans: &mut Spans<'a>) {
        let Event { route, time, what } = event;
        let (body, framing) = match what {
            What::Sent(body) => (body, Framing::Json),
            What::Received(body, framing, _) => (body, *framing),
            _ => return event.note_in(&mut self.tracker),
        };
        for frame in frames(body, framing, spans.arena) {
            match (frame, what) {
                (Frame::Messages(messages), What::Received(.., fault)) => {
                    each(&messages).iter().for_each(|message| self.received(route, *message, *time, *fault, spans));
                }
                (Frame::Messages(messages), _) => {
                    each(&messages).iter().for_each(|message| _ = self.tracker.sent(route, *message, *time));
                }
                (Frame::Endpoint(url), _) => self.tracker.endpoint(route, url),
                (Frame::Unreadable(cause), what) => {
                    spans.gaps.not_judged(cause);
                    if matches!(what, What::Received(..)) {
                        self.tracker.missed(route, *time);
                    }
                }
            }
        }
    }

    fn tick(&mut self, now: Time, spans: &mut Spans<'_>) {
        self.tracker.expire(now);
        std::mem::take(&mut self.tracker.unanswered).into_iter().for_each(|call| self.add_call(call, None, spans));
    }

    fn finish(&mut self, spans: &mut Spans<'_>) {
        self.tracker.stop(Time::now());
        self.tick(Time::now(), spans);
    }
}

impl CallObserver {
    fn received<'a>(
        &mut self,
        route: &Route,
        message: Value<'a>,
        now: Time,
        fault: Option<FaultKind>,
        spans: &mut Spans<'a>,
    ) {
        let (sender, method, tools) = match self.tracker.received(route, message, now) {
            Some(Heard::Call(finished)) => return self.add_call(finished, fault, spans),
            Some(Heard::Greeting(sender, method)) => (sender, method, None),
            Some(Heard::List(sender, tools)) => (sender, "tools/list", Some(tools)),
            None => return,
        };
        let definitions = ("gen_ai.tool.definitions", spans.text(tools.as_ref().map(|tools| &*tools.text)));
        let attributes = self.attributes(&sender, method, spans).into_iter().chain([definitions]);
        spans.add(span(&sender, method, now), attributes);
    }

    fn add_call<'a>(
        &self,
        Finished { call, reply, end }: Finished<'a>,
        fault: Option<FaultKind>,
        spans: &mut Spans<'a>,
    ) {
        let Some(told) = Told::of(reply, fault) else {
            let was_redirected = matches!(reply, Reply::Missing(NoReply::Redirected));
            let cause = if was_redirected { "the server redirected them" } else { "no reply to them was read" };
            return spans.gaps.count("Calls not judged", cause, 1);
        };
        let own = [
            ("gen_ai.operation.name", Value::Text("execute_tool")),
            ("gen_ai.tool.name", spans.text(Some(&call.tool))),
            ("gen_ai.tool.call.id", spans.text(call.id.as_deref())),
            ("gen_ai.tool.call.arguments", spans.text(Some(&call.arguments))),
            ("gen_ai.tool.call.result", told.result),
            ("gen_ai.tool.definitions", spans.text(call.offered.as_ref().map(|tools| &*tools.text))),
            ("error.type", told.error_type.map_or(Value::Absent, Value::Text)),
            ("rpc.status_code", spans.text(told.code.map(|code| code.to_string()).as_deref())),
            ("callgauge.tool.outcome", spans.text(told.is_unknown.then_some("unknown"))),
            ("callgauge.fault.kind", spans.text(fault.map(FaultKind::name))),
        ];
        let name = spans.arena.alloc_str(&format!("tools/call {}", call.tool));
        let attributes = self.attributes(&call.sender, "tools/call", spans).into_iter().chain(own);
        spans.add(Span { error: told.error, ..span(&call.sender, name, end) }, attributes);
    }

    /// What every span has.
    fn attributes<'a>(&self, sender: &Sender, method: &'a str, spans: &Spans<'a>) -> [(&'a str, Value<'a>); 5] {
        let [server, version] = self.tracker.server.each_ref().map(|text| spans.text(text.as_deref()));
        let run = match &sender.run {
            Run::Named(name) => ("callgauge.run.id", spans.text(Some(name))),
            Run::Session(session) => ("mcp.session.id", spans.text(Some(session))),
            Run::Trace(_) => ("", Value::Absent),
        };
        [
            ("mcp.method.name", Value::Text(method)),
            ("mcp.server.name", server),
            ("mcp.server.version", version),
            ("callgauge.task.id", spans.text(sender.task.as_deref())),
            run,
        ]
    }
}

/// A span lies under the client's own where that is known, so that a call which both report counts once.
fn span<'a>(sender: &Sender, name: &'a str, end: Time) -> Span<'a> {
    let trace = sender.caller.map_or_else(new_trace_id, |(trace, _)| trace);
    let parent = sender.caller.map(|(_, span)| span);
    Span { trace, id: new_span_id(), parent, name, kind: INTERNAL, start: sender.start, end, error: None }
}

/// How a call ended, in the terms of a span.
#[derive(Default)]
struct Told<'a> {
    result: Value<'a>,
    error: Option<&'a str>,
    error_type: Option<&'static str>,
    code: Option<i64>,
    is_unknown: bool,
}

impl<'a> Told<'a> {
    /// It is `None` where nothing is known.
    fn of(reply: Reply<'a>, fault: Option<FaultKind>) -> Option<Self> {
        const PAUSED: Value<'static> =
            Value::Map(&[("resultType", Value::Text("input_required")), ("content", Value::List(&[]))]);
        let failed = |error_type, message| Self { error_type, error: Some(message), ..Self::default() };
        let told = match reply {
            Reply::Result(..) if fault == Some(FaultKind::Empty) => Self { result: Value::Text(""), ..Self::default() },
            Reply::Result(result, _) => Self { result: sole_text(result).or(result), ..Self::default() },
            Reply::Error(error) => Self {
                code: error.get("code").number().map(|code| code as i64),
                ..failed(None, error.get("message").text().unwrap_or_default())
            },
            Reply::Missing(NoReply::Paused) => Self { result: PAUSED, ..Self::default() },
            Reply::Missing(NoReply::Cancelled) => Self { is_unknown: true, ..Self::default() },
            Reply::Missing(NoReply::TimedOut) => failed(Some("timeout"), "the request timed out"),
            Reply::Missing(NoReply::Cut | NoReply::Unreachable) => {
                failed(Some("unavailable"), "connection closed with no reply")
            }
            // This status says that the session or the URL is gone, and nothing of what the call asked for.
            Reply::Missing(NoReply::Status(404)) => failed(Some("unavailable"), "the server is unavailable"),
            Reply::Missing(NoReply::Status(status)) => {
                Self { code: Some(status.into()), ..failed(None, "the server answered with an HTTP error") }
            }
            Reply::Missing(NoReply::Unfetched { failed: true }) => failed(None, "the task failed"),
            Reply::Missing(NoReply::Unfetched { failed: false }) => Self::default(),
            Reply::Missing(NoReply::Unread | NoReply::Redirected) => return None,
        };
        let injected = fault.and_then(FaultKind::error_class).map(|class| class.name());
        Some(Self { error_type: injected.or(told.error_type), ..told })
    }
}

/// The text of a success that holds nothing else, or `Absent`. Most results are such, and the judge then need not
/// write them out again to scan them.
fn sole_text(result: Value<'_>) -> Value<'_> {
    let is_plain = !result.get("structuredContent").is_set() && result.get("isError").flag() != Some(true);
    match result.get("content").items() {
        [block] if is_plain && block.get("type") == Value::Text("text") => block.get("text"),
        _ => Value::Absent,
    }
}
