//! A decoded OTLP request, whichever encoding it came in. It borrows from the request's bytes and from its arena.

use callgauge_model::{Source, Status, Time};

use crate::value::{Entries, Value};

#[derive(Debug, Default, PartialEq)]
pub struct Request<'a> {
    pub scopes: Vec<Scope<'a>>,
}

/// The records of one instrumentation scope of one resource.
#[derive(Debug, Default, PartialEq)]
pub struct Scope<'a> {
    pub resource: Entries<'a>,
    /// Resource attributes that stand in for a service, version or environment that the sender does not name.
    pub defaults: Entries<'a>,
    pub name: &'a str,
    pub version: &'a str,
    pub attributes: Entries<'a>,
    pub records: Vec<Record<'a>>,
}

/// A span or a log record. Ids are as they were sent, and may be invalid.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Record<'a> {
    pub source: Source,
    pub trace_id: &'a [u8],
    /// For a log record, the span that it was emitted in.
    pub span_id: &'a [u8],
    pub parent_span_id: &'a [u8],
    pub trace_state: &'a str,
    /// A span's name, or a log record's `eventName`.
    pub name: &'a str,
    pub span_kind: u8,
    /// For a log record, its time, which may be zero.
    pub start: Time,
    /// For a log record, its observed time.
    pub end: Time,
    pub attributes: Entries<'a>,
    pub events: &'a [Event<'a>],
    pub status: Status,
    pub status_message: &'a str,
    /// A log record's body.
    pub body: Value<'a>,
    /// The attributes, events and links that the SDK dropped.
    pub dropped: u32,
    /// A field had the wrong type, so nothing of the record was read.
    pub mistyped: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event<'a> {
    pub name: &'a str,
    pub time: Time,
    pub attributes: Entries<'a>,
}
