//! What a month of small requests costs a report. It takes minutes, so it runs only when asked for.

use std::process::Command;
use std::time::Duration;

use callgauge_analyzer::deriver;
use callgauge_collector::judge::Collector;
use callgauge_collector::otlp::{self, Encoding, Signal};
use callgauge_model::{Evidence, Time};
use callgauge_store::{Batch, Settings, Store};
use serde_json::json;

use super::files;
use crate::support::Scratch;
use crate::support::otlp::{agent, json_lines, tool};

const RUNS: u64 = 100_000;
const SECONDS_APART: f64 = 30.0 * 86_400.0 / RUNS as f64;
/// The last requests are written one by one, and compacted whenever `serve` would. Those before them go in steps,
/// since the small segments that they would have made are merged away long before the month ends.
const ONE_BY_ONE: u64 = 400;
const STEP: u64 = 700;

/// One run with one call, of which every tenth fails.
fn request(collector: &Collector, number: u64) -> Vec<Evidence> {
    let start = number as f64 * SECONDS_APART;
    let call = tool(2, ["search", "get_order", "refund"][number as usize % 3]).arguments(json!({"id": number}));
    let call = if number.is_multiple_of(10) { call.failing("timed out") } else { call };
    let lines = json_lines(&[agent(1, "clerk"), call].map(|span| span.trace(number).during(start, start + 1.0)));
    let (spans, arena) = (lines.lines().next().unwrap().as_bytes(), Default::default());
    let decoded = otlp::decode(spans, Signal::Traces, Encoding::Json, &arena).unwrap();
    let rows = collector.read(&decoded, &arena, Time::default()).batch.evidence.decode().unwrap();
    rows.into_iter().map(|row| Evidence { arrival: row.end, ..row }).collect()
}

async fn fill(trickled: &Scratch, imported: &Scratch) {
    let open = |scratch: &Scratch| Store::open(scratch.data().to_str().unwrap(), &Settings::default()).unwrap();
    let (trickled, imported) = (open(trickled), open(imported));
    let collector = Collector::with_defaults(&trickled.hash_key(Some("a key")).await.unwrap());
    imported.hash_key(Some("a key")).await.unwrap();

    let batch = |rows: Vec<Evidence>| Batch { evidence: rows.into_iter().collect(), ..Batch::default() };
    let (mut waiting, mut now) = (Vec::new(), Time::default());
    for number in 1..=RUNS {
        waiting.extend(request(&collector, number));
        if number.is_multiple_of(STEP) || number >= RUNS - ONE_BY_ONE {
            now = waiting[waiting.len() - 1].end;
            imported.writer().append(batch(waiting.clone())).await.unwrap();
            trickled.writer().append(batch(waiting.split_off(0))).await.unwrap();
            if number < RUNS - ONE_BY_ONE || trickled.backlog().await.unwrap().is_due(now) {
                trickled.compact(deriver(), now).await.unwrap();
            }
        }
    }
    imported.compact(deriver(), now.plus(Duration::from_secs(1))).await.unwrap();
}

/// The least of five. The second line of `times` is a shell's children's, as `0m1.5s 0m0.1s`.
fn cpu_seconds_of_a_report(scratch: &Scratch) -> f64 {
    let once = |_| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", r#""$0" report --data "$1" >/dev/null; times"#, env!("CARGO_BIN_EXE_callgauge")]);
        let times = String::from_utf8(shell.arg(scratch.data()).output().unwrap().stdout).unwrap();
        let parts = times.lines().nth(1).unwrap().split(['m', 's']).map(str::trim).zip([60.0, 1.0, 60.0, 1.0]);
        parts.map(|(number, unit)| number.parse::<f64>().unwrap() * unit).sum()
    };
    (0..5).map(once).fold(f64::INFINITY, f64::min)
}

#[test]
#[ignore = "a measurement that takes minutes"]
fn a_report_on_a_month_of_small_requests_takes_at_most_twice_as_long_as_on_one_import() {
    let stores = [Scratch::new(), Scratch::new()];
    tokio::runtime::Runtime::new().unwrap().block_on(fill(&stores[0], &stores[1]));
    let [trickled, imported] = stores.each_ref().map(|scratch| {
        let (report, seconds) = (scratch.json(&["report"]), cpu_seconds_of_a_report(scratch));
        assert_eq!([&report["runs"], &report["failures"]], [RUNS, RUNS / 10]);
        println!("{seconds:.2} CPU-seconds, with {} files in the store", files(scratch, "").len());
        seconds
    });
    assert!(trickled <= 2.0 * imported);
}
