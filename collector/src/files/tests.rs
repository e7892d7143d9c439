use std::io::{Cursor, Write};
use std::sync::LazyLock;

use bumpalo::Bump;
use callgauge_model::{Status, Time};
use callgauge_store::HashKey;
use opentelemetry_proto::tonic::logs::v1::LogsData;
use opentelemetry_proto::tonic::trace::v1::TracesData;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;
use serde_json::{Value as Json, json};

use super::*;
use crate::privacy::Privacy;
use crate::record::{Event, Record, Scope};
use crate::value::Value;

/// Two resources of two scopes of `spans` spans each.
fn request(name: &str, spans: usize) -> Json {
    let span = |at| json!({"name": format!("{name}{at} \"}}]\\"), "startTimeUnixNano": "1"});
    let scope = |scope| json!({"scope": {"name": scope}, "spans": (0..spans).map(span).collect::<Vec<_>>()});
    let resource = |key| json!({"resource": {"attributes": [{"key": key}]}, "scopeSpans": [scope("s"), scope("t")]});
    json!({"resourceSpans": [resource("p"), resource("q")]})
}

fn protobuf(request: &Json) -> Vec<u8> {
    serde_json::from_value::<TracesData>(request.clone()).unwrap().encode_to_vec()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn prefixed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// The same two requests in every form.
fn forms(spans: usize) -> Vec<(&'static str, Vec<u8>)> {
    let requests = [request("a", spans), request("b", spans)];
    let each = |write: &dyn Fn(&Json) -> Vec<u8>| requests.iter().flat_map(write).collect::<Vec<_>>();
    let line = |request: &Json| format!("{request}\n").into_bytes();
    let utf16 = format!("\u{feff}{:#}", json!(requests)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![
        ("lines", each(&line)),
        ("lines from Windows", each(&|request| format!("\u{feff}{request}\r\n\r\n").into())),
        ("pasted", each(&|request| format!("// a comment\n{request},\n").into())),
        ("end to end", each(&|request| request.to_string().into())),
        ("pretty", each(&|request| format!("\n{request:#}").into())),
        ("array", json!(requests).to_string().into()),
        ("array of lines", format!("[\n{},\n{}\n]", requests[0], requests[1]).into()),
        ("wrapped", each(&|request| line(&json!({"result": request})))),
        ("UTF-16", utf16),
        ("gzip members", each(&|request| gzip(&line(request)))),
        ("zstd frames", each(&|request| zstd(&line(request)))),
        ("protobuf", each(&protobuf)),
        ("gzip of protobuf", gzip(&each(&protobuf))),
        ("records", each(&|request| prefixed(&protobuf(request)))),
        ("zstd records", each(&|request| prefixed(&zstd(&protobuf(request))))),
        ("zstd records of JSON", each(&|request| prefixed(&zstd(&line(request))))),
        ("zstd of records", zstd(&each(&|request| prefixed(&protobuf(request))))),
    ]
}

#[derive(Debug, Default)]
struct Found {
    /// Each with its resource and scope.
    records: Vec<String>,
    problems: Vec<String>,
    largest_part: usize,
}

fn decode<'a>(part: &'a Part, arena: &'a Bump) -> Contents<'a> {
    static PRIVACY: LazyLock<Privacy> = LazyLock::new(|| Privacy::new(&Default::default(), &HashKey::from_text("key")));
    part.decode(&Import::new(&PRIVACY, Names::default()), arena)
}

fn read_in_parts(bytes: &[u8], part_bytes: usize) -> Found {
    let mut found = Found::default();
    let parts: Vec<_> = match Parts::open(Cursor::new(bytes.to_vec())) {
        Ok(parts) => Parts { part_bytes, ..parts }.collect(),
        Err(problem) => vec![Err(problem)],
    };
    for part in parts {
        let Ok(part) = part.map_err(|problem| found.problems.push(problem.to_string())) else { continue };
        let arena = Bump::new();
        let Contents { request, problems, .. } = decode(&part, &arena);
        for Scope { resource, name, records, .. } in request.scopes {
            found.records.extend(records.iter().map(|it| format!("{resource:?} {name} {} {}", it.source, it.name)));
        }
        found.problems.extend(problems.iter().map(Problem::to_string));
        found.largest_part = found.largest_part.max(part.bytes.len());
    }
    found
}

fn read(bytes: impl AsRef<[u8]>) -> Found {
    read_in_parts(bytes.as_ref(), PART_BYTES)
}

#[test]
fn every_form_gives_the_same_records_wherever_it_is_cut_into_parts() {
    let expected = read(&forms(3)[0].1).records;
    assert_eq!(expected.len(), 24);
    for (form, bytes) in forms(3) {
        for part_bytes in (1..100).chain([PART_BYTES]) {
            let found = read_in_parts(&bytes, part_bytes);
            assert_eq!((&found.records, found.problems), (&expected, vec![]), "{form} in parts of {part_bytes}");
        }
    }
}

#[test]
fn parts_stay_small_however_large_a_request_is() {
    for (form, bytes) in forms(300).into_iter().filter(|(form, _)| !form.contains("records")) {
        let found = read_in_parts(&bytes, 500);
        assert_eq!(found.records.len(), 2400, "{form}");
        assert!(found.largest_part <= 500 * PARTS_IN_A_DOCUMENT + 20, "{form}: {}", found.largest_part);
    }
}

#[test]
fn spans_with_no_scope_are_cut_into_parts_too() {
    let mut bare = request("a", 300);
    for resource in bare["resourceSpans"].as_array_mut().unwrap() {
        resource["scopeSpans"][0].as_object_mut().unwrap().shift_remove("scope");
    }
    for bytes in [protobuf(&bare), bare.to_string().into()] {
        let found = read_in_parts(&bytes, 500);
        assert!(found.records == read(&bytes).records && found.largest_part < 2100, "{}", found.largest_part);
    }
}

#[test]
fn spans_wait_for_a_resource_that_comes_after_them() {
    let mut late = request("a", 20);
    for resource in late["resourceSpans"].as_array_mut().unwrap() {
        let moved = resource.as_object_mut().unwrap().shift_remove("resource").unwrap();
        resource["resource"] = moved;
    }
    assert_eq!(read_in_parts(late.to_string().as_bytes(), 16).records, read(request("a", 20).to_string()).records);
}

#[test]
fn a_cut_file_gives_what_came_before_the_cut_and_says_so() {
    for (form, bytes) in forms(3) {
        let (whole, cut) = (read(&bytes), read(&bytes[..bytes.len() - 12]));
        assert!(whole.records.starts_with(&cut.records), "{form}");
        assert!(cut.problems.iter().all(|problem| problem.starts_with("is cut off")), "{form}: {cut:?}");
        assert!(!cut.problems.is_empty(), "{form}");
        // A zstd frame gives nothing of a block that is not whole.
        assert!(cut.records.len() >= 12 || form == "zstd of records", "{form}: {cut:?}");
    }
}

#[test]
fn a_cut_request_that_is_the_whole_file_gives_its_whole_spans() {
    for bytes in [protobuf(&request("a", 5)), format!("{:#}", request("a", 5)).into()] {
        let found = read(&bytes[..bytes.len() * 9 / 10]);
        assert!((16..20).contains(&found.records.len()), "{found:?}");
    }
}

#[test]
fn a_bad_line_is_named_and_costs_no_other_line() {
    let good = request("a", 1).to_string();
    for end in 11..good.len() {
        let found = read(format!("{good}\n{}\n{good}\n", &good[..end]));
        assert_eq!((found.records.len(), found.problems.len()), (8, 1), "{found:?}");
        assert!(found.problems[0].starts_with("line 2: invalid JSON at column"), "{found:?}");
    }
    let text = format!("a title\n{good}\n{{\"resourceSpans\": 1}}\n{{\"secret\": 1}}\n{good}\n{{\"a\": secret}}\n");
    for part_bytes in [200, PART_BYTES] {
        let found = read_in_parts(text.as_bytes(), part_bytes);
        let problems = [
            "line 1: invalid JSON at column 1: unexpected character",
            "line 3: resourceSpans must be a list",
            "line 4: a request must be an object with resourceSpans or resourceLogs",
            "line 6: invalid JSON at column 7: unexpected character",
        ];
        assert_eq!((found.records.len(), found.problems), (8, problems.map(String::from).into()));
    }
}

#[test]
fn signals_may_be_mixed_in_one_file() {
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [{"eventName": "e", "timeUnixNano": "1"}]}]}]});
    let binary =
        [serde_json::from_value::<LogsData>(logs.clone()).unwrap().encode_to_vec(), protobuf(&request("a", 1))];
    let expected = read(format!("{logs}\n{}", request("a", 1))).records;
    assert_eq!((expected.len(), expected[0].as_str()), (5, "[]  log e"));
    assert_eq!(read(binary.concat()).records, expected);
    assert_eq!(read(binary.map(|record| prefixed(&record)).concat()).records, expected);
}

#[test]
fn other_files_are_known_for_no_traces() {
    let readme = format!("# Traces\n\nFor example:\n{}\n", request("a", 1));
    for bytes in [readme.as_bytes(), b"\n\nnotes\n", br#"{"run_id": "a"}"#, b"\x89PNG\r\n\x1a\n", b"\0\0\0\x01Bud1"] {
        assert!(matches!(&read(bytes).problems[..], [only] if only.starts_with("holds no OTLP")));
    }
    assert_eq!(read(" \n").problems, ["is empty"]);
}

#[test]
fn a_record_over_the_limit_is_refused_before_it_is_read() {
    let found = read([prefixed(&protobuf(&request("a", 1))), vec![0xff; 8]].concat());
    assert_eq!((found.records.len(), &*found.problems[0]), (4, "record 2: a record is larger than 256 MiB"));
}

#[test]
fn looking_ahead_uses_nothing_up() {
    let mut parts = Parts::open(Cursor::new(prefixed(&protobuf(&request("a", 1))).repeat(3))).unwrap();
    assert_eq!(parts.look_ahead(1).count(), 1);
    assert_eq!(parts.map(|part| part.unwrap().place).collect::<Vec<_>>(), [1, 2, 3].map(Position::Record));
}

#[test]
fn jaeger_tags_become_the_fields_that_they_were_made_from() {
    let tag = |key, value: Json| json!({"key": key, "value": value});
    let reference = |kind, span| json!({"refType": kind, "traceID": "a1", "spanID": span});
    let download = json!({"data": [{"traceID": "a1", "spans": [{
        "traceID": "a1", "spanID": "2", "operationName": "call", "startTime": 5, "duration": 2, "processID": "p1",
        "references": [reference("FOLLOWS_FROM", "9"), reference("CHILD_OF", "1")],
        "tags": [
            tag("error", json!(true)), tag("otel.status_description", json!("gone")), tag("span.kind", json!("client")),
            tag("otel.scope.name", json!("library")), tag("tokens", json!(3)),
        ],
        "logs": [{"timestamp": 6, "fields": [tag("event", json!("exception")), tag("exception.type", json!("E"))]}],
    }], "processes": {"p1": {"serviceName": "shop", "tags": [tag("host", json!("h"))]}}}], "errors": null});
    assert_eq!(read_in_parts(download.to_string().as_bytes(), 1).records, read(download.to_string()).records);
    let part = Parts::open(Cursor::new(download.to_string())).unwrap().next().unwrap().unwrap();
    let record = Record {
        trace_id: &0xa1_u128.to_be_bytes(),
        span_id: &2_u64.to_be_bytes(),
        parent_span_id: &1_u64.to_be_bytes(),
        name: "call",
        span_kind: 3,
        start: Time(5000),
        end: Time(7000),
        attributes: &[("tokens", Value::Int(3))],
        events: &[Event { name: "exception", time: Time(6000), attributes: &[("exception.type", Value::Text("E"))] }],
        status: Status::Error,
        status_message: "gone",
        ..Record::default()
    };
    let resource = &[("service.name", Value::Text("shop")), ("host", Value::Text("h"))];
    let expected = Scope { resource, name: "library", records: vec![record], ..Scope::default() };
    assert_eq!(decode(&part, &Bump::new()).request.scopes, [expected]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn reading_a_damaged_file_ends_without_a_panic_and_invents_no_record(
        (_, mut bytes) in prop::sample::select(forms(2)),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        part_bytes in 1..400_usize,
    ) {
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        prop_assert!(read_in_parts(&bytes, part_bytes).records.len() <= 16);
    }
}
