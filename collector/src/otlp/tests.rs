//! `prost` and the generated OTLP types are the oracle for both encodings.

use callgauge_model::{Source, Status, Time};
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, LogsData, ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{self as trace, ResourceSpans, ScopeSpans, Span, TracesData};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;
use serde_json::json;

use super::*;
use crate::record::{Event, Record, Scope};
use crate::value::{Entries, MAX_DEPTH, Value};

const TEXT: &str = "(?s).{0,8}";

fn any_value() -> impl Strategy<Value = AnyValue> {
    let leaf = prop_oneof![
        TEXT.prop_map(Any::StringValue),
        any::<bool>().prop_map(Any::BoolValue),
        any::<i64>().prop_map(Any::IntValue),
        (-1e30..1e30).prop_map(Any::DoubleValue),
        vec(any::<u8>(), 0..200).prop_map(Any::BytesValue),
    ];
    leaf.prop_map(|value| AnyValue { value: Some(value) }).prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(|values| Any::ArrayValue(ArrayValue { values })),
            attributes_of(inner).prop_map(|values| Any::KvlistValue(KeyValueList { values })),
        ]
        .prop_map(|value| AnyValue { value: Some(value) })
    })
}

fn attributes_of(value: impl Strategy<Value = AnyValue>) -> impl Strategy<Value = Vec<KeyValue>> {
    vec((TEXT, value).prop_map(|(key, value)| KeyValue { key, value: Some(value), ..KeyValue::default() }), 0..3)
}

prop_compose! {
    fn any_span()(
        ids in any::<([u8; 16], [u8; 8], Option<[u8; 8]>)>(),
        texts in [TEXT, TEXT, TEXT],
        times in [0..i64::MAX as u64, 0..i64::MAX as u64],
        (kind, code, dropped) in (0..6, 0..3, 0..300u32),
        attributes in attributes_of(any_value()),
        events in vec((TEXT, attributes_of(any_value())), 0..2),
    ) -> Span {
        let [name, trace_state, message] = texts;
        let event = |(name, attributes)| trace::span::Event { name, attributes, time_unix_nano: 7, ..Default::default() };
        Span {
            trace_id: ids.0.into(), span_id: ids.1.into(), parent_span_id: ids.2.map(Vec::from).unwrap_or_default(),
            name, trace_state, kind, attributes, flags: 0x301,
            start_time_unix_nano: times[0], end_time_unix_nano: times[1],
            dropped_attributes_count: dropped, dropped_events_count: 1, dropped_links_count: 2,
            events: events.into_iter().map(event).collect(), links: vec![trace::span::Link::default()],
            status: Some(trace::Status { message, code }),
        }
    }
}

fn value<'a>(any: &'a AnyValue, arena: &'a Bump) -> Value<'a> {
    match any.value.as_ref().unwrap() {
        Any::StringValue(text) => Value::Text(text),
        Any::BoolValue(flag) => Value::Bool(*flag),
        Any::IntValue(number) => Value::Int(*number),
        Any::DoubleValue(number) => Value::Float(*number),
        Any::BytesValue(bytes) => Value::Bytes(bytes),
        Any::ArrayValue(list) => {
            Value::List(arena.alloc_slice_fill_iter(list.values.iter().map(|item| value(item, arena))))
        }
        Any::KvlistValue(map) => Value::Map(entries(&map.values, arena)),
        other => panic!("{other:?} is never generated"),
    }
}

fn entries<'a>(list: &'a [KeyValue], arena: &'a Bump) -> Entries<'a> {
    arena.alloc_slice_fill_iter(list.iter().map(|entry| (&*entry.key, value(entry.value.as_ref().unwrap(), arena))))
}

fn record<'a>(span: &'a Span, arena: &'a Bump) -> Record<'a> {
    let events = span.events.iter().map(|event| Event {
        name: &event.name,
        time: Time(7),
        attributes: entries(&event.attributes, arena),
    });
    let status = span.status.as_ref().unwrap();
    Record {
        trace_id: &span.trace_id,
        span_id: &span.span_id,
        parent_span_id: &span.parent_span_id,
        trace_state: &span.trace_state,
        name: &span.name,
        span_kind: span.kind as u8,
        start: Time(span.start_time_unix_nano as i64),
        end: Time(span.end_time_unix_nano as i64),
        attributes: entries(&span.attributes, arena),
        events: arena.alloc_slice_fill_iter(events),
        status: [Status::Unset, Status::Ok, Status::Error][status.code as usize],
        status_message: &status.message,
        dropped: span.dropped_attributes_count + 3,
        ..Record::default()
    }
}

fn envelope(attributes: &[KeyValue]) -> (Option<Resource>, Option<InstrumentationScope>) {
    let (name, version, attributes) = ("library".into(), "1.2".into(), attributes.to_vec());
    let resource = Resource { attributes: attributes.clone(), ..Resource::default() };
    (Some(resource), Some(InstrumentationScope { name, version, attributes, dropped_attributes_count: 1 }))
}

fn traces(spans: &[Span], attributes: &[KeyValue]) -> TracesData {
    let (resource, scope) = envelope(attributes);
    let scope_spans = vec![ScopeSpans { scope, spans: spans.to_vec(), schema_url: "url".into() }];
    TracesData { resource_spans: vec![ResourceSpans { resource, scope_spans, schema_url: "url".into() }] }
}

/// Both encodings give these records, and protobuf gives them too where its signal is not known.
fn assert_decodes_to(data: &(impl Message + serde::Serialize), signal: Signal, shared: Entries, records: Vec<Record>) {
    let (binary, text, arena) = (data.encode_to_vec(), serde_json::to_vec(data).unwrap(), Bump::new());
    let scope = Scope { resource: shared, name: "library", version: "1.2", attributes: shared, records, defaults: &[] };
    let expected = Request { scopes: vec![scope] };
    assert_eq!(decode(&binary, signal, Encoding::Protobuf, &arena).unwrap(), expected);
    assert_eq!(decode(&text, signal, Encoding::Json, &arena).unwrap(), expected);
    assert_eq!(decode_any(&binary, None, Encoding::Protobuf, &arena).unwrap().request, expected);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn spans_decode_as_prost_encoded_them(spans in vec(any_span(), 0..3), shared in attributes_of(any_value())) {
        let arena = Bump::new();
        let records = spans.iter().map(|span| record(span, &arena)).collect();
        assert_decodes_to(&traces(&spans, &shared), Signal::Traces, entries(&shared, &arena), records);
    }

    #[test]
    fn log_records_decode_as_prost_encoded_them(span in any_span(), body in any_value()) {
        let log = LogRecord {
            time_unix_nano: span.start_time_unix_nano, observed_time_unix_nano: span.end_time_unix_nano,
            severity_number: 9, severity_text: "INFO".into(), flags: 1, dropped_attributes_count: 4,
            body: Some(body.clone()), attributes: span.attributes.clone(), event_name: span.name.clone(),
            trace_id: span.trace_id.clone(), span_id: span.span_id.clone(),
        };
        let ((resource, scope), arena) = (envelope(&[]), Bump::new());
        let scope_logs = vec![ScopeLogs { scope, log_records: vec![log], ..ScopeLogs::default() }];
        let data = LogsData { resource_logs: vec![ResourceLogs { resource, scope_logs, ..ResourceLogs::default() }] };
        let Record { trace_id, span_id, name, start, end, attributes, .. } = record(&span, &arena);
        let expected = Record {
            source: Source::Log, trace_id, span_id, name, start, end, attributes, body: value(&body, &arena), dropped: 4,
            ..Record::default()
        };
        assert_decodes_to(&data, Signal::Logs, &[], vec![expected]);
    }

    #[test]
    fn a_cut_request_is_refused_and_a_damaged_one_never_panics(span in any_span(), at: prop::sample::Index, byte: u8) {
        let data = traces(&[span], &[]);
        let encoded = [(Encoding::Protobuf, data.encode_to_vec()), (Encoding::Json, serde_json::to_vec(&data).unwrap())];
        for (encoding, mut bytes) in encoded {
            let at = 1 + at.index(bytes.len() - 1);
            prop_assert!(decode(&bytes[..at], Signal::Traces, encoding, &Bump::new()).is_err());
            bytes[at] = byte;
            let _ = decode(&bytes, Signal::Traces, encoding, &Bump::new());
        }
    }
}

/// Puts `bytes` in the first of these fields, that in the next, and so on outwards.
fn nested(bytes: &[u8], numbers: impl IntoIterator<Item = u32>) -> Vec<u8> {
    numbers.into_iter().fold(bytes.to_vec(), |inner, number| {
        let mut outer = Vec::new();
        prost::encoding::bytes::encode(number, &inner, &mut outer);
        outer
    })
}

fn json_spans(spans: serde_json::Value) -> Vec<u8> {
    json!({"resource_spans": [{"scope_spans": [{"spans": spans}]}]}).to_string().into()
}

#[test]
fn text_cut_inside_a_character_loses_that_character_only() {
    let (bytes, arena) = (nested(b"caf\xc3", [5, 2, 2, 1]), Bump::new());
    let request = decode(&bytes, Signal::Traces, Encoding::Protobuf, &arena).unwrap();
    assert_eq!(request.scopes[0].records[0].name, "caf\u{fffd}");
}

#[test]
fn a_resource_written_after_its_spans_still_applies() {
    let bytes = nested(&[nested(b"span", [5, 2, 2]), nested(b"key", [1, 1, 1])].concat(), [1]);
    let arena = Bump::new();
    let request = decode(&bytes, Signal::Traces, Encoding::Protobuf, &arena).unwrap();
    assert_eq!(request.scopes[0].resource, [("key", Value::Absent)]);
}

#[test]
fn nesting_is_read_up_to_its_limit_and_refused_past_it() {
    let request = |depth| nested(&[], [1, 5].repeat(depth).into_iter().chain([2, 9, 2, 2, 1]));
    let fault = |depth| decode(&request(depth), Signal::Traces, Encoding::Protobuf, &Bump::new()).err();
    assert_eq!(fault(MAX_DEPTH), None);
    assert!(fault(MAX_DEPTH + 1).unwrap().to_string().ends_with("values are nested more than 128 deep"));
}

#[test]
fn json_is_read_as_laxly_as_the_collector_reads_it() {
    let bytes = json_spans(json!([null, {
        "trace_id": "0AF7651916CD43DD8448EB211C80319C", "spanId": "xLk8fIFnH8Q=", "parentSpanId": "not an id",
        "kind": "SPAN_KIND_CLIENT", "status": {"code": "STATUS_CODE_ERROR", "message": null}, "later": {"a": 1},
        "startTimeUnixNano": 1_790_000_000_000_000_001_u64, "endTimeUnixNano": 1.79e18, "droppedLinksCount": "2",
        "attributes": [
            {"key": "a", "value": {"intValue": 3}}, {"key": "b", "value": {"double_value": "-Infinity"}},
            {"key": "c", "value": {}}, {"key": "d", "value": {"arrayValue": {}}},
        ],
    }]));
    let expected = Record {
        trace_id: &const_hex::decode("0af7651916cd43dd8448eb211c80319c").unwrap(),
        span_id: &const_hex::decode("c4b93c7c81671fc4").unwrap(),
        parent_span_id: json::BAD_ID,
        span_kind: 3,
        status: Status::Error,
        start: Time(1_790_000_000_000_000_001),
        end: Time(1_790_000_000_000_000_000),
        dropped: 2,
        attributes: &[
            ("a", Value::Int(3)),
            ("b", Value::Float(f64::NEG_INFINITY)),
            ("c", Value::Null),
            ("d", Value::List(&[])),
        ],
        ..Record::default()
    };
    assert_eq!(decode(&bytes, Signal::Traces, Encoding::Json, &Bump::new()).unwrap().scopes[0].records, [expected]);
}

#[test]
fn errors_name_the_place_and_the_cause_and_no_content() {
    let error = |bytes: &[u8], encoding| decode(bytes, Signal::Traces, encoding, &Bump::new()).unwrap_err().to_string();
    assert_eq!(
        error(&json_spans(json!([null, {"endTimeUnixNano": "secret"}])), Encoding::Json),
        "resource_spans[0].scope_spans[0].spans[1].endTimeUnixNano must be a number that is not negative"
    );
    assert_eq!(error(b"[]", Encoding::Json), "a request must be an object");
    assert_eq!(error(b"{\n \"a\": secret}", Encoding::Json), "invalid JSON at line 2, column 7: unexpected character");
    assert_eq!(
        error(b"\x0a\x02\x12\x09", Encoding::Protobuf),
        "invalid protobuf at byte 4: a field runs past the end of its message"
    );
}

#[test]
fn data_points_are_counted_in_both_encodings() {
    let metric = |kind| nested(&[nested(b"tokens", [1]), nested(&nested(&[], [1]).repeat(2), [kind])].concat(), [2]);
    let (bytes, arena) = (nested(&[5, 7, 9, 10, 11].map(metric).concat(), [2, 1]), Bump::new());
    let counted = |data_points| Ok(Decoded { data_points, ..Decoded::default() });
    assert_eq!(decode_any(&bytes, Some(Signal::Metrics), Encoding::Protobuf, &arena), counted(10));
    assert_eq!(decode_any(&bytes, None, Encoding::Protobuf, &arena), counted(10));
    let text = json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"sum": {"dataPoints": [{}, {}, {}]}}]}]}]});
    assert_eq!(decode_any(text.to_string().as_bytes(), None, Encoding::Json, &arena), counted(3));
}

#[test]
fn a_flood_of_empty_values_is_refused_and_commas_in_text_are_no_values() {
    let fault = |bytes: &[u8], encoding| decode(bytes, Signal::Traces, encoding, &Bump::new()).err();
    let spans = nested(&nested(&[], [2]).repeat(MAX_VALUES / 4), [2, 1]);
    assert_eq!(fault(&spans, Encoding::Protobuf), Some(DecodeError::TooManyValues));
    let zeros = "0,".repeat(MAX_VALUES);
    assert_eq!(fault(format!("[{zeros}0]").as_bytes(), Encoding::Json), Some(DecodeError::TooManyValues));
    assert_eq!(fault(format!(r#"{{"text": "{zeros}"}}"#).as_bytes(), Encoding::Json), None);
}
