//! The spans that one round of events gives.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use callgauge_collector::dialects::PROXY_SCOPE;
use callgauge_collector::record::{Record, Request, Scope};
use callgauge_collector::value::{Entries, Value};
use callgauge_model::{SpanId, Status, Time, TraceId};

use super::gaps::Gaps;

/// What the user says of the agent.
#[derive(Clone, Debug, Default)]
pub struct Resource {
    pub service: Option<String>,
    pub version: Option<String>,
    pub environment: Option<String>,
    pub task: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Span<'a> {
    pub trace: TraceId,
    pub id: SpanId,
    pub parent: Option<SpanId>,
    pub name: &'a str,
    /// OTLP's number for its kind.
    pub kind: u8,
    pub start: Time,
    /// Left at zero, the span has no duration.
    pub end: Time,
    /// The message of a span that failed, which may be empty.
    pub error: Option<&'a str>,
}

pub struct Spans<'a> {
    pub arena: &'a Bump,
    pub gaps: &'a Gaps,
    pub records: Vec<Record<'a>>,
}

impl<'a> Spans<'a> {
    pub fn new(arena: &'a Bump, gaps: &'a Gaps) -> Self {
        Self { arena, gaps, records: Vec::new() }
    }

    /// Attributes that are `Absent` are left out.
    pub fn add(&mut self, span: Span<'a>, attributes: impl IntoIterator<Item = (&'a str, Value<'a>)>) {
        let arena = self.arena;
        self.records.push(Record {
            trace_id: arena.alloc(span.trace.0),
            span_id: arena.alloc(span.id.0),
            parent_span_id: span.parent.map_or(&[][..], |parent| arena.alloc(parent.0)),
            name: span.name,
            span_kind: span.kind,
            start: span.start,
            end: span.end,
            attributes: entries(attributes, arena),
            status: if span.error.is_some() { Status::Error } else { Status::Unset },
            status_message: span.error.unwrap_or_default(),
            ..Record::default()
        });
    }

    /// A value that lives as long as the spans, or `Absent` for `None`.
    pub fn text(&self, text: Option<&str>) -> Value<'a> {
        text.map_or(Value::Absent, |text| Value::Text(self.arena.alloc_str(text)))
    }

    pub fn into_request(self, resource: &Resource) -> Request<'a> {
        let resource = [
            ("service.name", &resource.service),
            ("service.version", &resource.version),
            ("deployment.environment.name", &resource.environment),
            ("callgauge.task.id", &resource.task),
        ];
        let resource = entries(resource.map(|(key, text)| (key, self.text(text.as_deref()))), self.arena);
        let version = env!("CARGO_PKG_VERSION");
        Request {
            scopes: vec![Scope { resource, name: PROXY_SCOPE, version, records: self.records, ..Scope::default() }],
        }
    }
}

fn entries<'a>(entries: impl IntoIterator<Item = (&'a str, Value<'a>)>, arena: &'a Bump) -> Entries<'a> {
    ArenaVec::from_iter_in(entries.into_iter().filter(|(_, value)| !value.is_absent()), arena).into_bump_slice()
}

pub fn new_trace_id() -> TraceId {
    TraceId(rand::random::<u128>().max(1).to_be_bytes())
}

pub fn new_span_id() -> SpanId {
    SpanId(rand::random::<u64>().max(1).to_be_bytes())
}

/// The trace and the span that a W3C `traceparent` names.
pub fn parse_traceparent(text: &str) -> Option<(TraceId, SpanId)> {
    let mut fields = text.trim().split('-').skip(1);
    let (trace, span) = (fields.next()?.parse::<TraceId>().ok()?, fields.next()?.parse::<SpanId>().ok()?);
    TraceId::from_bytes(&trace.0).zip(SpanId::from_bytes(&span.0))
}
