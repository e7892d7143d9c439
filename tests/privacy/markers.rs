//! Markers are planted in every field of spans and log records, and none may come out.

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::{Scratch, project_path};

/// Every marker holds this, in some case.
const MARK: &str = "zuleika";

/// Stands for a marker in [`RECORDS`].
const SLOT: &str = "§";
/// Stands for a marker that is used as a key. A key that reads as a plain identifier is metadata.
const KEY_SLOT: &str = "¤";

/// Spans and log records with a slot in each place that is not documented metadata.
const RECORDS: &str = include_str!("markers.json");

#[track_caller]
fn assert_no_marker(scratch: &Scratch, requests: &[Value], seed: u64) -> String {
    let lines: String = requests.iter().map(|request| format!("{request}\n")).collect();
    assert!(lines.to_lowercase().contains(MARK));
    let stored = scratch.traces_of_importing(&scratch.write("planted.jsonl", lines), &[]);
    if let Some(at) = stored.find(MARK) {
        let around = stored.floor_char_boundary(at.saturating_sub(120))..stored.ceil_char_boundary(at + 60);
        panic!("seed {seed} leaks: {}", &stored[around]);
    }
    stored
}

/// Content of any kind, from a bare name to a secret, alone or in a sentence.
fn content(rng: &mut StdRng) -> String {
    let marker = match rng.random_range(0..3) {
        0 => private(rng),
        _ => pick(rng, &["Zuleika", "zuleika", "ZULEIKA", "zuleika_lee_3668", "Zuleika-17", "/home/zuleika/notes"])
            .into(),
    };
    let frames =
        ["§", "§", "Error: no patient § found", "invalid value '§' for amount", "GET /users/§ gave 503", "(§)"];
    pick(rng, &frames).replace(SLOT, &marker)
}

/// What may not stay even in metadata.
fn private(rng: &mut StdRng) -> String {
    let forms = ["zuleika@example.org", "sk-zuleika§", "Bearer zuleika§", "password=zuleika§", "db://u:zuleika@host"];
    pick(rng, &forms).replace(SLOT, &format!("{:016x}", rng.random::<u64>()))
}

fn key(rng: &mut StdRng) -> String {
    if rng.random() { private(rng) } else { pick(rng, &["Zuleika", "ZULEIKA", "zuleika_3668", "Zuleika Lee"]).into() }
}

fn pick<'a>(rng: &mut StdRng, choices: &[&'a str]) -> &'a str {
    choices.choose(rng).unwrap()
}

fn filled(text: &str, slot: &str, rng: &mut StdRng, marker: fn(&mut StdRng) -> String) -> String {
    text.split(slot).map(String::from).reduce(|done, next| done + &marker(rng) + &next).unwrap()
}

/// OTLP's form of a value. At random a list or a map is JSON text instead.
fn any_value(value: &Value, rng: &mut StdRng) -> Value {
    match value {
        Value::String(text) => json!({"stringValue": text}),
        Value::Array(items) if rng.random() => {
            json!({"arrayValue": {"values": Vec::from_iter(items.iter().map(|item| any_value(item, rng)))}})
        }
        Value::Object(_) if rng.random() => json!({"kvlistValue": {"values": attributes(value, rng)}}),
        _ => json!({"stringValue": value.to_string()}),
    }
}

fn attributes(map: &Value, rng: &mut StdRng) -> Value {
    map.as_object().into_iter().flatten().map(|(key, it)| json!({"key": key, "value": any_value(it, rng)})).collect()
}

fn requests_of(records: &Value, trace: u64, rng: &mut StdRng) -> [Value; 2] {
    let (common, trace_id) = (&records["everywhere"], format!("{trace:032x}"));
    let (mut spans, mut logs) = (Vec::new(), Vec::new());
    for (own, id) in records["records"].as_array().unwrap().iter().zip(1_u64..) {
        let mut all = own.clone();
        all.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        let (all, time) = (attributes(&all, rng), (1_790_000_000 + id) * 1_000_000_000);
        let exception = json!({"exception.type": content(rng), "exception.message": content(rng),
            "exception.stacktrace": content(rng)});
        let events = json!([{"name": content(rng), "attributes": attributes(common, rng)},
            {"name": pick(rng, &["exception", "retry"]), "attributes": attributes(&exception, rng)}]);
        spans.push(json!({
            "traceId": trace_id, "spanId": format!("{id:016x}"), "traceState": format!("app={}", content(rng)),
            "name": content(rng), "startTimeUnixNano": time, "endTimeUnixNano": time + 1, "attributes": all,
            "events": events, "status": {"code": rng.random_range(0..3), "message": content(rng)},
            "links": [{"traceId": trace_id, "spanId": "0000000000000001", "attributes": attributes(common, rng)}],
        }));
        logs.push(json!({
            "traceId": trace_id, "timeUnixNano": time, "severityText": content(rng), "attributes": all,
            "eventName": own.get("event.name").cloned().unwrap_or_else(|| content(rng).into()),
            "body": any_value(&records["body"], rng),
        }));
    }
    let resource = json!({"attributes": attributes(common, rng)});
    let (scope, url) = (json!({"name": "planted", "attributes": attributes(common, rng)}), content(rng));
    [
        json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": scope, "spans": spans, "schemaUrl": url}]}]}),
        json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"scope": scope, "logRecords": logs, "schemaUrl": url}]}]}),
    ]
}

#[test]
fn content_of_any_kind_is_found_nowhere() {
    let (seed, scratch) = (1, Scratch::new());
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut requests = Vec::new();
    for trace in 1..=40 {
        let records = filled(&filled(RECORDS, SLOT, rng, content), KEY_SLOT, rng, key);
        requests.extend(requests_of(&serde_json::from_str(&records).unwrap(), trace, rng));
    }
    let stored = assert_no_marker(&scratch, &requests, seed);
    assert!(stored.contains("no patient <word> found"), "the search must see what is stored");
    assert!(scratch.sql("SELECT count(*) AS calls FROM calls")[0]["calls"].as_u64() > Some(100));
}

/// Adds a private marker to one text in eight, attribute keys and JSON within text included.
fn plant(value: &mut Value, rng: &mut StdRng) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| plant(item, rng)),
        Value::Object(members) => {
            let is_text = |key: &str| !["Id", "UnixNano", "intValue", "bytesValue"].iter().any(|it| key.ends_with(it));
            members.iter_mut().filter(|(key, _)| is_text(key)).for_each(|(_, member)| plant(member, rng));
        }
        Value::String(text) => match serde_json::from_str(text) {
            Ok(mut inner @ (Value::Array(_) | Value::Object(_))) => {
                plant(&mut inner, rng);
                *text = inner.to_string();
            }
            _ if rng.random_ratio(1, 8) => *text = format!("{text} {}", private(rng)),
            _ => {}
        },
        _ => {}
    }
}

#[test]
fn secrets_and_contact_details_are_found_nowhere_even_from_any_frameworks_metadata() {
    let seed = 2;
    let rng = &mut StdRng::seed_from_u64(seed);
    let files = walkdir::WalkDir::new(project_path("tests/cases/frameworks")).sort_by_file_name();
    let mut requests = Vec::new();
    for path in files.into_iter().map(|entry| entry.unwrap().into_path()) {
        let (name, bytes) = (path.to_string_lossy(), || std::fs::read(&path).unwrap());
        if name.ends_with("traces.pb") {
            requests.push(json!(ExportTraceServiceRequest::decode(&*bytes()).unwrap()));
        } else if name.ends_with("logs.pb") {
            requests.push(json!(ExportLogsServiceRequest::decode(&*bytes()).unwrap()));
        }
    }
    requests.iter_mut().for_each(|request| plant(request, rng));
    let stored = assert_no_marker(&Scratch::new(), &requests, seed);
    assert!(stored.contains("<contact>") && stored.contains("<secret>"), "the search must see what is stored");
}
