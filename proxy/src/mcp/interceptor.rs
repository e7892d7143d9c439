//! Reads messages on the traffic's path: to inject faults, to answer from a mock, and to record.

use std::sync::Arc;

use bumpalo::Bump;
use bytes::Bytes;
use callgauge_collector::value::Value;
use callgauge_model::{Annotations, FaultKind, Time};
use quick_cache::unsync::Cache;
use serde_json::Value as Json;

use super::call::{Call, Finished, Reply};
use super::damage;
use super::framing::Framing;
use super::message::{self, Frame, INTERNAL_ERROR, PARSE_ERROR, each, frames, to_json};
use super::mock::{Mock, Recording, UsedLines};
use super::peers::{Run, Tools};
use super::route::Route;
use super::tracker::{Heard, Tracker};
use crate::faults::{Effect, Fault, Faults, RunFaults};
use crate::http::BodyCopy;
use crate::recorder::Gaps;

/// How many runs are remembered.
const MOST_RUNS: usize = 10_000;

/// What the client gets from the proxy, in place of the server's message.
pub struct Answer {
    /// It is empty where no reply is due.
    pub json: Bytes,
    pub fault: Option<Fault>,
}

impl Answer {
    fn new(message: Option<Json>, fault: Option<Fault>) -> Self {
        Self { json: message.map(|message| message.to_string()).unwrap_or_default().into(), fault }
    }
}

pub struct Interceptor {
    pub tracker: Tracker,
    faults: Faults,
    mock: Option<Mock>,
    recording: Option<Recording>,
    runs: Cache<Run, (RunFaults, UsedLines)>,
    gaps: Gaps,
}

impl Interceptor {
    pub fn new(faults: Faults, mock: Option<Mock>, recording: Option<Recording>, gaps: Gaps) -> Self {
        mock.iter().for_each(|mock| faults.offered(&Vec::from_iter(mock.names())));
        Self { tracker: Tracker::default(), faults, mock, recording, runs: Cache::new(MOST_RUNS), gaps }
    }

    /// Takes in what a client sends. With an answer, the server must not get it.
    pub fn request(&mut self, route: &Route, body: &BodyCopy) -> Option<Answer> {
        let arena = Bump::new();
        let answer = match frames(body, Framing::Json, &arena).pop() {
            Some(Frame::Messages(Value::List(batch))) => {
                let replies =
                    Vec::from_iter(batch.iter().filter_map(|it| self.answer(route, *it, true).map(|it| it.0)));
                Answer::new((!replies.is_empty()).then(|| replies.into()), None)
            }
            Some(Frame::Messages(request)) => match self.answer(route, request, false) {
                Some((reply, fault)) => Answer::new(Some(reply), fault),
                None => Answer::new(None, None),
            },
            Some(_) => {
                let error = message::error(PARSE_ERROR, "Parse error");
                Answer::new(self.mock.as_ref().map(|_| message::failure(Value::Absent, error)), None)
            }
            None => Answer::new(None, None),
        };
        self.tracker.expire(Time::now());
        self.tracker.unanswered.clear();
        Some(answer).filter(|answer| self.mock.is_some() || !answer.json.is_empty())
    }

    fn answer(&mut self, route: &Route, request: Value<'_>, is_in_batch: bool) -> Option<(Json, Option<Fault>)> {
        let latest = self.tracker.peers.latest_tools.clone();
        let mut call = self.tracker.sent(route, request, Time::now());
        let run = call.as_ref().map(|(call, _)| call.sender.run.clone());
        let mut state = run.as_ref().and_then(|run| self.runs.remove(run)).map(|(_, state)| state).unwrap_or_default();
        let mut refusal = None;
        if let Some((call, true)) = call.as_mut().filter(|_| !self.faults.is_empty()) {
            if is_in_batch || route.replies_elsewhere {
                self.gaps.count("Calls given no fault", "they came in a batch or over HTTP+SSE", 1);
            } else if let Some(annotations) = annotations(self.mock.as_ref(), call, latest.as_ref()) {
                call.fault = self.faults.draw(&mut state.0, &call.tool, &annotations, false);
                refusal = call.fault.and_then(|fault| Some((refusal_of(request, fault.kind)?, call.fault.take())));
            }
        }
        let mocked = || Some((self.mock.as_ref()?.answer(request, &mut state.1)?, None));
        let answer = refusal.or_else(mocked);
        run.into_iter().for_each(|run| self.runs.insert(run, std::mem::take(&mut state)));

        let (reply, fault) = answer?;
        let (arena, text) = (Bump::new(), reply.to_string());
        let parsed = Value::Text(&text).parsed(&arena);
        if fault.is_some() {
            self.tracker.received(route, parsed, Time::now());
            return Some((reply, fault));
        }
        Some(self.received(route, parsed).map_or((reply, None), |(reply, fault)| (reply, Some(fault))))
    }

    /// Takes in what the server sends. With an answer, the client must get that instead.
    pub fn reply(&mut self, route: &Route, body: &BodyCopy, framing: Framing) -> Option<Answer> {
        let (arena, mut answer) = (Bump::new(), None);
        for frame in frames(body, framing, &arena) {
            match frame {
                Frame::Messages(messages) => {
                    for (place, message) in each(&messages).iter().enumerate() {
                        let Some((damaged, fault)) = self.received(route, *message) else { continue };
                        let mut whole = to_json(messages);
                        *if whole.is_array() { &mut whole[place] } else { &mut whole } = damaged;
                        answer = Some(Answer::new(Some(whole), Some(fault)));
                    }
                }
                Frame::Endpoint(url) => self.tracker.endpoint(route, url),
                Frame::Unreadable(_) => {}
            }
        }
        answer
    }

    /// Gives the message with a fault in it, if one was waiting for it.
    fn received(&mut self, route: &Route, message: Value<'_>) -> Option<(Json, Fault)> {
        let (call, reply) = match self.tracker.received(route, message, Time::now())? {
            Heard::Call(Finished { call, reply, .. }) => (call, reply),
            Heard::List(_, tools) => return self.listed(&tools).and(None),
            Heard::Greeting(..) => return None,
        };
        if let Some(recording) = &mut self.recording {
            recording.add_call(&call, reply, &self.gaps);
        }
        // A real failure stays as it is, so that no fault hides it.
        let (fault, Reply::Result(result, pointer)) = (call.fault?, reply) else { return None };
        if result.get("isError").flag() == Some(true) {
            return None;
        }
        let definition = definition(self.mock.as_ref(), &call, self.tracker.peers.latest_tools.as_ref());
        let mut message = to_json(message);
        damage::apply(fault.kind, message.pointer_mut(pointer)?, &definition["outputSchema"]);
        Some((message, fault))
    }

    fn listed(&mut self, tools: &Tools) -> Option<()> {
        let list: Json = serde_json::from_str(&tools.text).ok()?;
        let tools = list["tools"].as_array()?;
        if let Some(recording) = &mut self.recording {
            recording.add_tools(tools, &self.gaps);
        }
        // A fault's tool may still come on a later page.
        if list.get("nextCursor").is_none() {
            self.faults.offered(&Vec::from_iter(tools.iter().filter_map(|tool| tool["name"].as_str())));
        }
        Some(())
    }

    pub fn finish(&self) {
        self.faults.finish();
    }
}

/// The definition of a call's tool, or null. A client may call from a list that it has cached.
fn definition(mock: Option<&Mock>, call: &Call, latest: Option<&Arc<Tools>>) -> Json {
    let listed = || {
        let mut list: Json = serde_json::from_str(&call.offered.as_ref().or(latest)?.text).ok()?;
        list["tools"].as_array_mut()?.drain(..).find(|tool| tool["name"] == call.tool)
    };
    mock.and_then(|mock| mock.definition(&call.tool)).cloned().or_else(listed).unwrap_or_default()
}

/// It is `None` for a tool that is known not to exist, whose call must get the server's own error.
fn annotations(mock: Option<&Mock>, call: &Call, latest: Option<&Arc<Tools>>) -> Option<Annotations> {
    let definition = definition(mock, call, latest);
    if definition.is_null() && (mock.is_some() || call.offered.is_some()) {
        return None;
    }
    let hint = |name: &str| definition["annotations"][name].as_bool();
    Some(Annotations {
        read_only: hint("readOnlyHint"),
        destructive: hint("destructiveHint"),
        ..Annotations::default()
    })
}

/// The reply to a call whose fault spares the tool.
fn refusal_of(request: Value<'_>, kind: FaultKind) -> Option<Json> {
    match Effect::of(kind) {
        _ if kind == FaultKind::LostReply => None,
        // A client that asks for a task takes nothing but a task or an error.
        Effect::Error(text) if request.get("params").get("task").is_set() && !message::is_stateless(request) => {
            Some(message::failure(request, message::error(INTERNAL_ERROR, text)))
        }
        Effect::Error(text) => Some(message::success(request, message::tool_error(text))),
        Effect::Damage(_) => None,
    }
}
