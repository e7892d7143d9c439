//! OTLP/JSON, read as laxly as the OpenTelemetry Collector reads it, and as Tempo writes it.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use callgauge_model::Source;

use super::common::{DecodeError, Decoded, MAX_VALUES, Signal, add_dropped, status, time};
use crate::record::{Event, Record, Scope};
use crate::value::{Entries, SyntaxError, Value};

/// Stands for an id that cannot be decoded: it is neither empty nor of a valid length.
pub const BAD_ID: &[u8] = &[0];

pub const SPAN_KINDS: [&str; 6] = ["unspecified", "internal", "server", "client", "producer", "consumer"];
pub const STATUS_CODES: [&str; 3] = ["unset", "ok", "error"];

/// The members of a request that hold its resources.
const SIGNAL_KEYS: [(&str, Signal); 7] = [
    ("resourceSpans", Signal::Traces),
    ("resource_spans", Signal::Traces),
    ("batches", Signal::Traces),
    ("resourceLogs", Signal::Logs),
    ("resource_logs", Signal::Logs),
    ("resourceMetrics", Signal::Metrics),
    ("resource_metrics", Signal::Metrics),
];

pub fn signal_of_key(key: &[u8]) -> Option<Signal> {
    SIGNAL_KEYS.iter().find(|(known, _)| known.as_bytes() == key).map(|(_, signal)| *signal)
}

/// A value of the wrong type. Its path grows as it is handed up, and holds only keys that OTLP defines.
#[derive(Debug)]
pub struct Misfit {
    path: String,
    expected: &'static str,
}

impl Misfit {
    pub fn new(expected: &'static str) -> Self {
        Self { path: String::new(), expected }
    }

    fn within(self, step: std::fmt::Arguments<'_>) -> Self {
        Self { path: format!("{step}{}", self.path), ..self }
    }
}

impl From<Misfit> for DecodeError {
    fn from(Misfit { path, expected }: Misfit) -> Self {
        let path = if path.is_empty() { "a request" } else { path.trim_start_matches('.') };
        Self::Shape { path: path.to_owned(), expected }
    }
}

pub type Fit<T = ()> = Result<T, Misfit>;

/// Passes over what people and tools leave between JSON documents: commas, byte-order marks, comments and code fences.
pub fn skip_gap(mut text: &str) -> &str {
    loop {
        text = text
            .trim_start_matches(|character: char| character.is_whitespace() || matches!(character, ',' | '\u{feff}'));
        if !["#", "//", "```"].iter().any(|opening| text.starts_with(opening)) {
            return text;
        }
        text = text.split_once('\n').map_or("", |(_, rest)| rest);
    }
}

/// The line and column, counted from 1, of an error that was met in parsing `text` from the offset `start`.
pub fn line_and_column(text: &str, start: usize, cause: SyntaxError) -> (usize, usize) {
    let before = match cause {
        SyntaxError::Unexpected { offset } | SyntaxError::TooDeep { offset } => {
            text.get(..start + offset).unwrap_or(text)
        }
        SyntaxError::Cut => text.trim_end(),
    };
    let column = before.chars().rev().take_while(|character| *character != '\n').count();
    (memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1, column + 1)
}

/// Whether parsing would make more than [`MAX_VALUES`] values: there is one for each bracket or comma outside strings.
pub fn has_too_many_values(mut text: &[u8]) -> bool {
    const MARKS: [u8; 3] = *b"{[,";
    let marks = || MARKS.iter().map(|mark| memchr::memchr_iter(*mark, text).count()).sum::<usize>();
    if text.len() <= MAX_VALUES || marks() <= MAX_VALUES {
        return false;
    }
    let mut values = 0;
    while let Some((byte, rest)) = text.split_first() {
        values += usize::from(MARKS.contains(byte));
        text = if *byte == b'"' { string_length(rest).map_or(&[], |length| &rest[length + 1..]) } else { rest };
    }
    values > MAX_VALUES
}

/// The bytes up to the quote that closes a string.
pub fn string_length(text: &[u8]) -> Option<usize> {
    let escapes_before = |at: usize| text[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
    memchr::memchr_iter(b'"', text).find(|at| escapes_before(*at) % 2 == 0)
}

/// Adds a request to `decoded`, and says whether it had a key of any signal.
///
/// A record with a field of the wrong type is marked, to be refused alone. Where that leaves none, the fault is more
/// likely the writer's than one record's, and the request fails with its place.
pub fn read<'a>(document: Value<'a>, arena: &'a Bump, decoded: &mut Decoded<'a>) -> Fit<bool> {
    let (scopes, data_points) = (decoded.request.scopes.len(), decoded.data_points);
    read_with(&Reader { arena, marks_misfits: false }, document, decoded).or_else(|misfit| {
        let mut marked = Decoded::default();
        let recognised = read_with(&Reader { arena, marks_misfits: true }, document, &mut marked)?;
        if marked.request.scopes.iter().flat_map(|scope| &scope.records).all(|record| record.mistyped) {
            return Err(misfit);
        }
        decoded.request.scopes.splice(scopes.., marked.request.scopes);
        decoded.data_points = data_points + marked.data_points;
        Ok(recognised)
    })
}

fn read_with<'a>(reader: &Reader<'a>, document: Value<'a>, decoded: &mut Decoded<'a>) -> Fit<bool> {
    let mut recognised = false;
    members(document, |key, value| {
        match signal_of_key(key.as_bytes()) {
            Some(Signal::Traces | Signal::Logs) => {
                items(value, |resource| reader.resource(resource).map(|scopes| decoded.request.scopes.extend(scopes)))?;
            }
            Some(Signal::Metrics) => decoded.data_points += count_data_points(value),
            None => return Ok(()),
        }
        recognised = true;
        Ok(())
    })?;
    Ok(recognised)
}

struct Reader<'a> {
    arena: &'a Bump,
    marks_misfits: bool,
}

impl<'a> Reader<'a> {
    fn resource(&self, object: Value<'a>) -> Fit<Vec<Scope<'a>>> {
        let (mut scopes, mut resource) = (Vec::new(), Entries::default());
        members(object, |key, value| match key {
            "resource" => members(value, |key, value| {
                if key == "attributes" {
                    resource = self.entries(value)?;
                }
                Ok(())
            }),
            "scopeSpans"
            | "scope_spans"
            | "scopeLogs"
            | "scope_logs"
            | "instrumentationLibrarySpans"
            | "instrumentation_library_spans" => {
                items(value, |scope| self.scope(scope).map(|scope| scopes.push(scope)))
            }
            _ => Ok(()),
        })?;
        scopes.iter_mut().for_each(|scope| scope.resource = resource);
        Ok(scopes)
    }

    fn scope(&self, object: Value<'a>) -> Fit<Scope<'a>> {
        let mut scope = Scope::default();
        members(object, |key, value| match key {
            "scope" | "instrumentationLibrary" | "instrumentation_library" => members(value, |key, value| {
                match key {
                    "name" => scope.name = text(value)?,
                    "version" => scope.version = text(value)?,
                    "attributes" => scope.attributes = self.entries(value)?,
                    _ => {}
                }
                Ok(())
            }),
            "spans" => items(value, |span| self.record(span, Source::Span).map(|span| scope.records.push(span))),
            "logRecords" | "log_records" => {
                items(value, |log| self.record(log, Source::Log).map(|log| scope.records.push(log)))
            }
            _ => Ok(()),
        })?;
        Ok(scope)
    }

    /// Reads a span or a log record. One function serves both, since no key means different things in the two.
    fn record(&self, object: Value<'a>, source: Source) -> Fit<Record<'a>> {
        let mut record = Record { source, ..Record::default() };
        let read = members(object, |key, value| {
            match key {
                "traceId" | "trace_id" => record.trace_id = self.id(value),
                "spanId" | "span_id" => record.span_id = self.id(value),
                "parentSpanId" | "parent_span_id" => record.parent_span_id = self.id(value),
                "traceState" | "trace_state" => record.trace_state = text(value)?,
                "name" | "eventName" | "event_name" => record.name = text(value)?,
                "kind" => record.span_kind = variant(value, &SPAN_KINDS)?.try_into().unwrap_or_default(),
                "startTimeUnixNano" | "start_time_unix_nano" | "timeUnixNano" | "time_unix_nano" => {
                    record.start = time(unsigned(value)?);
                }
                "endTimeUnixNano" | "end_time_unix_nano" | "observedTimeUnixNano" | "observed_time_unix_nano" => {
                    record.end = time(unsigned(value)?);
                }
                "attributes" => record.attributes = self.entries(value)?,
                "events" => record.events = collect(value, self.arena, |event| self.event(event))?,
                "body" => record.body = Some(self.value(value)?).filter(|body| body.is_set()).unwrap_or_default(),
                "status" => members(value, |key, value| {
                    match key {
                        "code" => record.status = status(variant(value, &STATUS_CODES)?),
                        "message" => record.status_message = text(value)?,
                        _ => {}
                    }
                    Ok(())
                })?,
                "droppedAttributesCount"
                | "dropped_attributes_count"
                | "droppedEventsCount"
                | "dropped_events_count"
                | "droppedLinksCount"
                | "dropped_links_count" => record.dropped = add_dropped(record.dropped, unsigned(value)?),
                _ => {}
            }
            Ok(())
        });
        match read {
            Err(_) if self.marks_misfits => Ok(Record { source, mistyped: true, ..Record::default() }),
            read => read.map(|()| record),
        }
    }

    fn event(&self, object: Value<'a>) -> Fit<Event<'a>> {
        let mut event = Event::default();
        members(object, |key, value| {
            match key {
                "name" => event.name = text(value)?,
                "timeUnixNano" | "time_unix_nano" => event.time = time(unsigned(value)?),
                "attributes" => event.attributes = self.entries(value)?,
                _ => {}
            }
            Ok(())
        })?;
        Ok(event)
    }

    fn entries(&self, list: Value<'a>) -> Fit<Entries<'a>> {
        collect(list, self.arena, |object| {
            let mut entry = ("", Value::Absent);
            members(object, |key, value| {
                match key {
                    "key" => entry.0 = text(value)?,
                    "value" => entry.1 = self.value(value)?,
                    _ => {}
                }
                Ok(())
            })?;
            Ok(entry)
        })
    }

    /// An `AnyValue`. A scalar that is not of the type that it claims stays as it was written.
    fn value(&self, object: Value<'a>) -> Fit<Value<'a>> {
        let mut found = Value::Null;
        members(object, |key, value| {
            found = match key {
                "stringValue" | "string_value" => value,
                "boolValue" | "bool_value" => value.flag().map_or(value, Value::Bool),
                "intValue" | "int_value" => value.text().and_then(|text| text.parse().ok()).map_or(value, Value::Int),
                "doubleValue" | "double_value" => {
                    value.number().or_else(|| value.text()?.parse().ok()).map_or(value, Value::Float)
                }
                "bytesValue" | "bytes_value" => {
                    value.text().and_then(|text| self.base64(text)).map_or(value, Value::Bytes)
                }
                "arrayValue" | "array_value" => {
                    Value::List(values(value, |list| collect(list, self.arena, |item| self.value(item)))?)
                }
                "kvlistValue" | "kvlist_value" => Value::Map(values(value, |list| self.entries(list))?),
                _ => found,
            };
            Ok(())
        })?;
        Ok(found)
    }

    /// Reads an id that is written in hex or in padded base64. At the length of an id, the two cannot be confused.
    fn id(&self, value: Value<'a>) -> &'a [u8] {
        let decoded = value.text().and_then(|text| {
            if text.ends_with('=') {
                return self.base64(text);
            }
            let id = self.arena.alloc_slice_fill_copy(text.trim_start_matches("0x").len() / 2, 0);
            const_hex::decode_to_slice(text, id).ok().map(|()| &*id)
        });
        decoded.unwrap_or(BAD_ID)
    }

    fn base64(&self, text: &str) -> Option<&'a [u8]> {
        let text = text.trim_end_matches('=');
        let bytes = STANDARD_NO_PAD.decode(text).or_else(|_| URL_SAFE_NO_PAD.decode(text)).ok()?;
        Some(self.arena.alloc_slice_copy(&bytes))
    }
}

fn count_data_points(value: Value<'_>) -> u64 {
    let below = value.entries().iter().map(|(key, value)| match *key {
        "dataPoints" | "data_points" => value.items().len() as u64,
        _ => count_data_points(*value),
    });
    below.chain(value.items().iter().copied().map(count_data_points)).sum()
}

/// Visits an object's members, but for nulls, which stand for the default.
pub fn members<'a>(object: Value<'a>, mut visit: impl FnMut(&str, Value<'a>) -> Fit) -> Fit {
    let Value::Map(members) = object else { return Err(Misfit::new("an object")) };
    let mut set = members.iter().filter(|(_, value)| value.is_set());
    set.try_for_each(|(key, value)| visit(key, *value).map_err(|misfit| misfit.within(format_args!(".{key}"))))
}

/// Visits a list's items, but for nulls.
pub fn items<'a>(list: Value<'a>, mut visit: impl FnMut(Value<'a>) -> Fit) -> Fit {
    let Value::List(items) = list else { return Err(Misfit::new("a list")) };
    let mut set = items.iter().enumerate().filter(|(_, item)| item.is_set());
    set.try_for_each(|(at, item)| visit(*item).map_err(|misfit| misfit.within(format_args!("[{at}]"))))
}

pub fn collect<'a, T>(list: Value<'a>, arena: &'a Bump, mut read: impl FnMut(Value<'a>) -> Fit<T>) -> Fit<&'a [T]> {
    let mut collected = ArenaVec::with_capacity_in(list.items().len(), arena);
    items(list, |item| read(item).map(|item| collected.push(item)))?;
    Ok(collected.into_bump_slice())
}

/// The list that an `ArrayValue` or a `KeyValueList` wraps.
fn values<'a, T>(object: Value<'a>, read: impl Fn(Value<'a>) -> Fit<&'a [T]>) -> Fit<&'a [T]> {
    let mut found: &[T] = &[];
    members(object, |key, list| {
        if key == "values" {
            found = read(list)?;
        }
        Ok(())
    })?;
    Ok(found)
}

pub fn text(value: Value<'_>) -> Fit<&str> {
    value.text().ok_or_else(|| Misfit::new("text"))
}

pub fn unsigned(value: Value<'_>) -> Fit<u64> {
    let exact = match value {
        Value::Int(number) => number.try_into().ok(),
        Value::Text(text) => text.parse().ok(),
        _ => None,
    };
    let rounded = || value.number().filter(|number| *number >= 0.0).map(|number| number as u64);
    exact.or_else(rounded).ok_or_else(|| Misfit::new("a number that is not negative"))
}

/// An enum's number, also where it is written by name, as `SPAN_KIND_CLIENT` or `client`.
pub fn variant(value: Value<'_>, names: &[&str]) -> Fit<u64> {
    let last_word = value.text().and_then(|name| name.rsplit('_').next()).unwrap_or_default();
    match names.iter().position(|name| name.eq_ignore_ascii_case(last_word)) {
        Some(number) => Ok(number as u64),
        None => unsigned(value).map_err(|_| Misfit::new("a number, or the name of one of its values")),
    }
}
