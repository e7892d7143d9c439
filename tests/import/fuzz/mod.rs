//! No damage to the cases' requests, files or results makes a reader panic.
//!
//! Each test tries a few hundred inputs, always the same. `FUZZ_SECONDS=600` makes each go on for that long.

mod mutate;

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::time::Instant;

use callgauge_collector::failure::Detector;
use callgauge_collector::files::{Bump, Import, Part, Parts, files_in};
use callgauge_collector::judge::Collector;
use callgauge_collector::otlp::{Encoding, decode_any};
use callgauge_collector::value::Value;
use callgauge_model::Time;
use callgauge_store::HashKey;
use opentelemetry_proto::tonic::common::v1::any_value;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, TracesData};
use prost::Message;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::support::project_path;

const ROUNDS: u32 = 400;

/// `read` says whether it could make anything of an input.
fn fuzz(seeds: &[Vec<u8>], mutate: mutate::Mutator, read: impl Fn(&[u8]) -> bool) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (mut random, start) = (StdRng::seed_from_u64(seconds), Instant::now());
    let (mut rounds, mut understood) = (0, 0);
    while rounds < ROUNDS || start.elapsed().as_secs() < seconds {
        let mut input = seeds.choose(&mut random).unwrap().clone();
        for _ in 0..random.random_range(1..5) {
            let donor = seeds.choose(&mut random).unwrap();
            input = mutate(&mut random, &input, donor);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| read(&input)));
        understood += u32::from(outcome.unwrap_or_else(|_| panic!("panicked on b\"{}\"", input.escape_ascii())));
        rounds += 1;
    }
    assert!(0 < understood && understood < rounds, "{understood} of {rounds} inputs were understood");
}

/// The telemetry of the cases in a folder, of the files whose name holds `word`.
fn recordings(folder: &str, word: &str) -> Vec<Vec<u8>> {
    let paths = files_in(&project_path("tests/cases").join(folder)).map(|(path, _)| path).collect::<Vec<_>>();
    let wanted = paths.iter().filter(|path| path.parent().unwrap().ends_with("otlp"));
    let wanted = wanted.filter(|path| path.file_name().unwrap().to_string_lossy().contains(word));
    wanted.map(|path| std::fs::read(path).unwrap()).collect()
}

static SPANS: LazyLock<Vec<Span>> = LazyLock::new(|| {
    let decode = |bytes: Vec<u8>| TracesData::decode(&zstd::decode_all(&bytes[..]).unwrap_or(bytes)[..]).unwrap();
    let resources = recordings("frameworks", "traces.pb").into_iter().flat_map(|bytes| decode(bytes).resource_spans);
    resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).step_by(7).collect()
});

fn fuzz_requests(encoding: Encoding, encode: fn(TracesData) -> Vec<u8>, more: Vec<Vec<u8>>, mutate: mutate::Mutator) {
    let request = |span: &Span| {
        let scope_spans = vec![ScopeSpans { spans: vec![span.clone()], ..Default::default() }];
        encode(TracesData { resource_spans: vec![ResourceSpans { scope_spans, ..Default::default() }] })
    };
    let collector = Collector::with_defaults(&HashKey::from_text("key"));
    fuzz(&Vec::from_iter(SPANS.iter().map(request).chain(more)), mutate, |input| {
        let arena = Bump::new();
        let decoded = decode_any(input, None, encoding, &arena);
        decoded.is_ok_and(|decoded| !collector.read(&decoded.request, &arena, Time(1)).batch.evidence.is_empty())
    });
}

#[test]
fn damaged_json_requests_cause_no_panic() {
    let encode = |request: TracesData| serde_json::to_vec(&request).unwrap();
    fuzz_requests(Encoding::Json, encode, recordings("edge", ".json"), mutate::json);
}

#[test]
fn damaged_protobuf_requests_cause_no_panic() {
    let encode = |request: TracesData| request.encode_to_vec();
    fuzz_requests(Encoding::Protobuf, encode, recordings("frameworks", "-logs.pb"), mutate::protobuf);
}

#[test]
fn damaged_files_cause_no_panic() {
    // Where a file is not protobuf, this damages it as JSON, and else as bytes.
    fuzz(&recordings("files", ""), mutate::protobuf, gives_evidence);
}

#[test]
fn damaged_transcripts_cause_no_panic() {
    let files = crate::import::transcripts::samples::all().into_iter().map(|(_, content)| content);
    fuzz(&Vec::from_iter(files), mutate::lines, gives_evidence);
}

/// Reads a file twice, as an import does.
fn gives_evidence(file: &[u8]) -> bool {
    static COLLECTOR: LazyLock<Collector> = LazyLock::new(|| Collector::with_defaults(&HashKey::from_text("key")));
    let parts: Vec<_> = Parts::open(Cursor::new(file.to_vec())).into_iter().flatten().flatten().collect();
    let (mut import, arena) = (Import::new(COLLECTOR.privacy(), Default::default()), Bump::new());
    parts.iter().for_each(|part| _ = part.decode(&import, &arena));
    import.settle();
    let rows =
        |part: &Part| COLLECTOR.read(&part.decode(&import, &arena).request, &arena, Time(1)).batch.evidence.len();
    parts.iter().map(rows).sum::<usize>() > 0
}

#[test]
fn damaged_results_cause_no_panic() {
    let attributes = SPANS.iter().flat_map(|span| &span.attributes);
    let results =
        attributes.filter(|attribute| ["result", "output.value"].iter().any(|end| attribute.key.ends_with(end)));
    let texts = results.filter_map(|attribute| match attribute.value.clone()?.value? {
        any_value::Value::StringValue(text) => Some(text.into_bytes()),
        _ => None,
    });
    let detector = Detector::default();
    fuzz(&Vec::from_iter(texts), mutate::json, |input| {
        let (text, arena) = (String::from_utf8_lossy(input), Bump::new());
        let verdict = |flagged| detector.result(Some("find"), Value::Text(&text), flagged, &arena).failure.is_some();
        verdict(true) != verdict(false)
    });
}
