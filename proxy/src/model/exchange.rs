//! What the relay hands to the reader.

use std::sync::Arc;

use callgauge_model::{FaultKind, Time, TraceId};
use hyper::{HeaderMap, StatusCode};

use crate::http::{BodyCopy, End, HangUp, Unreadable};
use crate::recorder::{new_trace_id, parse_traceparent};

const SESSION_HEADERS: [&str; 6] = [
    "x-claude-code-session-id",
    "session-id",
    "session_id",
    "x-session-id",
    "x-session-affinity",
    "x-opencode-session",
];

pub enum Event {
    Exchange(Arc<Exchange>),
    /// The command of a trial has exited, with this verdict.
    TrialEnded(Trial, Time, Option<bool>),
}

/// One go of a command that counts as one run.
#[derive(Clone)]
pub struct Trial {
    pub run_id: Arc<str>,
    pub start: Time,
}

impl Trial {
    pub fn starting_now() -> Self {
        Self { run_id: new_trace_id().hex().as_str().into(), start: Time::now() }
    }
}

/// What a request's headers say of its run.
#[derive(Default)]
pub struct Labels {
    pub trial: Option<Trial>,
    pub run: Option<String>,
    pub task: Option<String>,
    pub trace: Option<TraceId>,
    pub session: Option<String>,
    pub sub_agent: Option<String>,
    /// The client's tool whose replies are flagged unless its program exited with 0.
    pub shell_tool: Option<&'static str>,
}

impl Labels {
    pub fn of(headers: &HeaderMap, trial: Option<Trial>) -> Self {
        let text = |name: &str| {
            let value = headers.get(name).filter(|value| !value.is_empty())?;
            Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        Self {
            trial,
            run: text("x-callgauge-run"),
            task: text("x-callgauge-task"),
            trace: text("traceparent").and_then(|header| parse_traceparent(&header)).map(|(trace, _)| trace),
            session: SESSION_HEADERS.into_iter().find_map(text),
            sub_agent: text("x-claude-code-agent-id"),
            shell_tool: headers.contains_key("x-claude-code-session-id").then_some("Bash"),
        }
    }
}

/// A request to a model, and what came of it.
#[derive(Default)]
pub struct Exchange {
    pub labels: Labels,
    /// The model, where the path names it.
    pub model: Option<String>,
    pub start: Time,
    pub end: Time,
    /// As the model got it, with any faults in it.
    pub request: BodyCopy,
    /// The faults that this request is the first to hold.
    pub injected: Vec<Injected>,
    pub outcome: Outcome,
}

#[derive(Default)]
pub enum Outcome {
    /// The client hung up before any response had come.
    #[default]
    Abandoned,
    NoResponse(HangUp),
    Response(StatusCode, BodyCopy, End),
}

impl Exchange {
    pub fn size(&self) -> usize {
        let response = if let Outcome::Response(_, body, _) = &self.outcome { body.size() } else { 0 };
        // The queue never drops an event of size 0.
        1 + self.request.size() + response
    }

    /// The response's body, decompressed.
    pub fn response<'a>(&'a self, arena: &'a bumpalo::Bump) -> Result<&'a str, Unreadable> {
        if let Outcome::Response(_, body, _) = &self.outcome { body.text(arena) } else { Ok("") }
    }
}

pub struct Injected {
    pub kind: FaultKind,
    pub tool: String,
    pub call_id: Option<String>,
    /// What the model was told.
    pub text: String,
}
