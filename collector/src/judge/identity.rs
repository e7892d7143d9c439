//! Reads a record's ids and times.

use std::time::Duration;

use callgauge_model::{Source, SpanId, Time, TraceId};

use foldhash::HashMap;

use crate::observation::Observation;
use crate::privacy::Privacy;
use crate::record::{Record, Scope};
use crate::value::Value;

pub(super) struct Identity {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    pub parent_span_id: Option<SpanId>,
    pub untraced: bool,
    pub start: Time,
    pub end: Time,
    /// The time at which the record's definitions count as seen. It is the record's start, or its arrival if the start
    /// is implausible.
    pub seen: Time,
}

/// How many log records of one scope of a request have had each fingerprint so far.
pub(super) type EqualLogs = HashMap<[u8; 32], i64>;

impl Identity {
    /// Reads a record's ids and times. An error is the reason for refusing the record.
    pub fn of(
        scope: &Scope,
        record: &Record,
        observation: &Observation,
        arrival: Time,
        privacy: &Privacy,
        equal_logs: &mut EqualLogs,
    ) -> Result<Self, &'static str> {
        match record.source {
            _ if record.mistyped => Err("mistyped_field"),
            Source::Log => Ok(Self::of_log(scope, record, observation, arrival, privacy, equal_logs)),
            _ => Self::of_span(record, arrival),
        }
    }

    fn of_span(span: &Record, arrival: Time) -> Result<Self, &'static str> {
        let start = first_set([span.start, span.end], arrival);
        Ok(Self {
            trace_id: TraceId::from_bytes(span.trace_id).ok_or("bad_trace_id")?,
            span_id: SpanId::from_bytes(span.span_id).ok_or("bad_span_id")?,
            parent_span_id: SpanId::from_bytes(span.parent_span_id),
            untraced: false,
            start,
            seen: if start.is_plausible(arrival) { start } else { arrival },
            // A span that lacks a time is made to end before it starts, which means that its duration is unknown.
            end: if span.start.0 > 0 && span.end.0 > 0 { span.end } else { Time(start.0.saturating_sub(1)) },
        })
    }

    /// Makes the ids of a log record from a hash of its content, since it has none. A resent record gets the same ids.
    fn of_log(
        scope: &Scope,
        log: &Record,
        observation: &Observation,
        arrival: Time,
        privacy: &Privacy,
        equal_logs: &mut EqualLogs,
    ) -> Self {
        let trace_id = TraceId::from_bytes(log.trace_id);
        let stamp = Value::Map(log.attributes).get("event.timestamp").text();
        let stamp = stamp.and_then(|text| text.parse::<chrono::DateTime<chrono::Utc>>().ok()).map(Time::from);
        // A collector on the way may change the observed time. So that time is hashed only for an event that has no
        // other time, and that can happen twice in one place.
        let can_repeat = trace_id.is_none() || observation.execution.is_some() || observation.policy.is_some();
        let time = if can_repeat && log.start.0 == 0 && stamp.is_none() { log.end } else { log.start };
        let mut fingerprint = privacy.fingerprint(Value::List(&[
            Value::Map(scope.resource),
            Value::Text(scope.name),
            Value::Bytes(log.trace_id),
            Value::Bytes(log.span_id),
            Value::Text(log.name),
            Value::Int(time.0),
            Value::Map(log.attributes),
            log.body,
        ]));
        // Equal records that come together are separate events, and are told apart by their order.
        let earlier = *equal_logs.entry(fingerprint).and_modify(|count| *count += 1).or_default();
        if earlier > 0 {
            fingerprint = privacy.fingerprint(Value::List(&[Value::Bytes(&fingerprint), Value::Int(earlier)]));
        }
        let (own_id, own_trace) = (&fingerprint[..8], &fingerprint[8..24]);
        let end = first_set([log.start, stamp.unwrap_or_default(), log.end], arrival);
        let took = observation.duration_ms.and_then(|millis| Duration::try_from_secs_f64(millis / 1e3).ok());
        let start = first_set([end.minus(took.unwrap_or_default())], end);
        Self {
            trace_id: trace_id.or(TraceId::from_bytes(own_trace)).unwrap_or_default(),
            span_id: SpanId::from_bytes(own_id).unwrap_or_default(),
            parent_span_id: trace_id.and(SpanId::from_bytes(log.span_id)),
            untraced: trace_id.is_none(),
            start,
            seen: if start.is_plausible(arrival) { start } else { arrival },
            end,
        }
    }
}

fn first_set<const N: usize>(times: [Time; N], otherwise: Time) -> Time {
    times.into_iter().find(|time| time.0 > 0).unwrap_or(otherwise)
}

/// The number of spans that a sampled span stands for. It comes from the threshold (or the older power of two) in
/// OpenTelemetry's entry of the trace state.
pub(super) fn sampling_weight(trace_state: &str) -> Option<f32> {
    let entry = trace_state.split(',').find_map(|entry| entry.trim().strip_prefix("ot="))?;
    let field = |name| entry.split(';').find_map(|field| field.strip_prefix(name));
    let weight = match field("th:").filter(|digits| digits.len() <= 14) {
        Some(digits) => 1.0 / (1.0 - u64::from_str_radix(digits, 16).ok()? as f64 / 16_f64.powi(digits.len() as i32)),
        None => 2_f64.powi(field("p:")?.parse().ok().filter(|power| *power < 63)?),
    };
    (weight > 1.0 && weight.is_finite()).then_some(weight as f32)
}
