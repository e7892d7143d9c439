//! The recorded runs that ship with callgauge: 300 of each version over six days, with their labels.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;

use crate::{Detail, Plan};

/// The `service.version` with badly designed tools.
pub const BEFORE: &str = "1.0.0";
/// The `service.version` after the advice was taken.
pub const AFTER: &str = "2.0.0";

const TRACES: &[u8] = include_bytes!("../bundle/traces.pb.zst");
const LABELS: &[u8] = include_bytes!("../bundle/labels.jsonl.zst");
const COMPRESSION_LEVEL: i32 = 19;

/// What the bundle is a recording of.
pub fn plan() -> Plan {
    Plan {
        seed: 1,
        releases: [BEFORE, AFTER].iter().flat_map(|version| version.parse()).collect(),
        runs: 600,
        end: UNIX_EPOCH + Duration::from_secs(1_767_225_600),
        period: Duration::from_hours(6 * 24),
        detail: Detail::Full,
        batch_spans: 512,
    }
}

/// OTLP/protobuf trace requests, with their times moved so that the six days end at `end`.
pub fn requests(end: SystemTime) -> Result<Vec<Vec<u8>>> {
    let nanos = |time: SystemTime| time.duration_since(UNIX_EPOCH).map(|since| since.as_nanos() as u64);
    let shift = nanos(end)?.wrapping_sub(nanos(plan().end)?);
    let recorded = ExportTraceServiceRequest::decode(&zstd::decode_all(TRACES)?[..])?;
    let requests = recorded.resource_spans.into_iter().map(|mut batch| {
        for span in batch.scope_spans.iter_mut().flat_map(|scope| &mut scope.spans) {
            span.start_time_unix_nano = span.start_time_unix_nano.wrapping_add(shift);
            span.end_time_unix_nano = span.end_time_unix_nano.wrapping_add(shift);
        }
        ExportTraceServiceRequest { resource_spans: vec![batch] }.encode_to_vec()
    });
    Ok(requests.collect())
}

/// A label for each run, as JSON Lines.
pub fn labels() -> Result<Vec<u8>> {
    Ok(zstd::decode_all(LABELS)?)
}

/// Runs the agent, and writes the bundle's two files into `folder`.
pub fn record(folder: &Path) -> Result<()> {
    let (traces, labels) = run(&plan())?;
    for (name, content) in [("traces.pb.zst", traces), ("labels.jsonl.zst", labels)] {
        std::fs::write(folder.join(name), zstd::encode_all(&content[..], COMPRESSION_LEVEL)?)?;
    }
    Ok(())
}

/// Protobuf requests laid end to end read as one request.
fn run(plan: &Plan) -> Result<(Vec<u8>, Vec<u8>)> {
    let (mut traces, mut labels) = (Vec::new(), Vec::new());
    for batch in plan.batches() {
        batch.write_labels(&mut labels)?;
        batch.into_request().encode(&mut traces)?;
    }
    Ok((traces, labels))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundle_is_what_the_agent_gives_at_any_time() {
        let year = Duration::from_hours(365 * 24);
        for end in [plan().end - year, plan().end + year] {
            let bundled = (requests(end).unwrap().concat(), labels().unwrap());
            let fresh = run(&Plan { end, ..plan() }).unwrap();
            assert!(bundled == fresh, "stale: cargo run --bin example-agent -- bundle sample-traces/bundle");
        }
    }
}
