//! The JSON that Jaeger's "Download" gives, turned back into the OTLP spans that it was made from.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use callgauge_model::{Status, Time};
use foldhash::HashMap;

use crate::otlp::json::{BAD_ID, Fit, SPAN_KINDS, STATUS_CODES, collect, items, members, text, unsigned, variant};
use crate::otlp::{status, time};
use crate::record::{Event, Record, Scope};
use crate::value::{Entries, Value};

pub fn is_trace(document: Value<'_>) -> bool {
    document.get("spans").is_set() && document.first_of(&["traceID", "processes"]).is_set()
}

pub fn read<'a>(trace: Value<'a>, arena: &'a Bump, scopes: &mut Vec<Scope<'a>>) -> Fit {
    let processes = trace.get("processes").entries().iter();
    let resources: HashMap<_, _> = processes.map(|(id, process)| (*id, resource(*process, arena))).collect();
    members(trace, |key, spans| {
        if key != "spans" {
            return Ok(());
        }
        items(spans, |span| {
            let shared = span.get("processID").text().and_then(|id| resources.get(id).copied());
            let resource = shared.unwrap_or_else(|| resource(span.get("process"), arena));
            let mut scope = Scope { resource, ..Scope::default() };
            let record = record(span, &mut scope, arena)?;
            let is_same = |last: &&mut Scope<'_>| {
                std::ptr::eq(last.resource, resource) && (last.name, last.version) == (scope.name, scope.version)
            };
            match scopes.last_mut().filter(is_same) {
                Some(last) => last.records.push(record),
                None => scopes.push(Scope { records: vec![record], ..scope }),
            }
            Ok(())
        })
    })
}

fn resource<'a>(process: Value<'a>, arena: &'a Bump) -> Entries<'a> {
    let service = Some(("service.name", process.get("serviceName"))).filter(|(_, name)| name.is_set());
    ArenaVec::from_iter_in(service.into_iter().chain(tags(process.get("tags"))), arena).into_bump_slice()
}

fn record<'a>(span: Value<'a>, scope: &mut Scope<'a>, arena: &'a Bump) -> Fit<Record<'a>> {
    let (mut record, mut duration) = (Record::default(), None);
    members(span, |key, value| {
        match key {
            "traceID" => record.trace_id = id(value, 16, arena),
            "spanID" => record.span_id = id(value, 8, arena),
            "operationName" => record.name = text(value)?,
            "startTime" => record.start = from_microseconds(value)?,
            "duration" => duration = Some(from_microseconds(value)?),
            "logs" => record.events = collect(value, arena, |log| event(log, arena))?,
            _ => {}
        }
        Ok(())
    })?;
    if let Some(duration) = duration.filter(|_| record.start.0 > 0) {
        record.end = Time(record.start.0.saturating_add(duration.0));
    }

    // A link became a reference too: FOLLOWS_FROM, or into another trace.
    let parent = span.get("references").items().iter().find(|reference| {
        reference.get("refType") == Value::Text("CHILD_OF") && reference.get("traceID") == span.get("traceID")
    });
    let parent = parent.map_or(span.get("parentSpanID"), |reference| reference.get("spanID"));
    if parent.is_set() {
        record.parent_span_id = id(parent, 8, arena);
    }

    let mut attributes = ArenaVec::new_in(arena);
    for (key, value) in tags(span.get("tags")) {
        let as_text = value.text().unwrap_or_default();
        match key {
            "error" if value.flag() == Some(true) => record.status = Status::Error,
            "otel.status_code" if record.status != Status::Error => {
                record.status = variant(value, &STATUS_CODES).map(status).unwrap_or_default();
            }
            "otel.status_description" => record.status_message = as_text,
            "span.kind" => record.span_kind = variant(value, &SPAN_KINDS).unwrap_or_default() as u8,
            "w3c.tracestate" => record.trace_state = as_text,
            "otel.scope.name" | "otel.library.name" => scope.name = as_text,
            "otel.scope.version" | "otel.library.version" => scope.version = as_text,
            "otel.status_code" | "internal.span.format" => {}
            _ => attributes.push((key, value)),
        }
    }
    Ok(Record { attributes: attributes.into_bump_slice(), ..record })
}

fn event<'a>(log: Value<'a>, arena: &'a Bump) -> Fit<Event<'a>> {
    let fields = || tags(log.get("fields"));
    let name = fields().find(|(key, _)| *key == "event").and_then(|(_, name)| name.text()).unwrap_or_default();
    let attributes = ArenaVec::from_iter_in(fields().filter(|(key, _)| *key != "event"), arena).into_bump_slice();
    Ok(Event { name, time: from_microseconds(log.get("timestamp")).unwrap_or_default(), attributes })
}

fn tags(list: Value<'_>) -> impl Iterator<Item = (&str, Value<'_>)> {
    list.items().iter().filter_map(|tag| Some((tag.get("key").text()?, tag.get("value"))))
}

fn from_microseconds(value: Value<'_>) -> Fit<Time> {
    unsigned(value).map(|microseconds| time(microseconds.saturating_mul(1000)))
}

/// Jaeger leaves out leading zeros.
fn id<'a>(value: Value<'_>, bytes: usize, arena: &'a Bump) -> &'a [u8] {
    let number = value.text().and_then(|hex| u128::from_str_radix(hex, 16).ok());
    match number.filter(|number| number.leading_zeros() as usize >= 128 - 8 * bytes) {
        Some(number) => arena.alloc_slice_copy(&number.to_be_bytes()[16 - bytes..]),
        None => BAD_ID,
    }
}
