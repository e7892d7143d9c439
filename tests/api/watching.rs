//! What annotations, alerts and the collector's dashboard read.

use std::ops::Range;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{EPOCH, HOUR, run, run_of_model};
use crate::serve::Server;
use crate::support::Scratch;
use crate::support::otlp::Record;

const ENVIRONMENT: &str = "deployment.environment.name";

#[test]
fn a_change_is_marked_where_its_own_environment_first_used_the_value() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let releases = [
        ("production", 0, "1", "small", "Help.", "Finds."),
        ("staging", 1, "2", "small", "Help.", "Finds."),
        ("production", 2, "2", "small", "Help.", "Finds orders."),
        ("production", 3, "2", "large", "Help well.", "Finds orders."),
    ];
    for (environment, hour, version, model, prompt, description) in releases {
        let runs = (1..=5).flat_map(|number| {
            let mut records = run_of_model(hour * 10 + number, hour * 3600 + number - 1, model, prompt, &[]);
            let tools = json!([{"type": "function", "name": "search", "description": description, "parameters": {}}]);
            records[1] = records[1].clone().with(json!({ "gen_ai.tool.definitions": tools }));
            records
        });
        server.send(&[(ENVIRONMENT, environment), ("service.version", version)], &runs.collect_vec());
    }
    let texts = [
        "production / shop: version 1 → 2",
        "production / shop / search: the definition changed",
        "production / shop / helper: model small → large",
        "production / shop / helper: the system prompt changed",
    ];
    assert_eq!(server.column("changes?version=2", "text"), texts);
    assert_eq!(server.column("changes?kind=version", "time"), [EPOCH + 2 * HOUR]);
    assert_eq!(server.column(&format!("changes?from={}", EPOCH + 3 * HOUR), "kind"), ["model", "prompt"]);
    assert_eq!(server.column("changes?tool=other&agent=other", "kind"), ["version"]);
    assert_eq!(server.rows("changes?environment=staging"), [Value::Null; 0]);
}

fn runs(traces: Range<u64>, hour: u64, calls: &[(&str, &str)]) -> Vec<Record> {
    traces.flat_map(|trace| run(trace, hour * 3600, calls)).collect()
}

#[test]
fn alerts_keep_environments_apart_and_stay_quiet_on_tiny_samples() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let (invalid, fine) = (("refund", "missing required parameter 'reason'"), ("refund", ""));
    let lately = [
        ("broken", runs(1001..1041, 1, &[invalid])),
        ("guarded", runs(1041..1042, 1, &[("refund", "blocked by policy")])),
        ("silent", Vec::new()),
        ("steady", runs(1042..1082, 1, &[invalid, fine])),
        ("tiny", runs(1082..1087, 1, &[invalid])),
    ];
    for (first, (environment, records)) in (1..).step_by(40).zip(lately) {
        server.send(&[(ENVIRONMENT, environment)], &[runs(first..first + 40, 0, &[invalid, fine]), records].concat());
    }
    let rows = server.rows(&format!("alerts?to={}&baseline=1h", EPOCH + 2 * HOUR));
    let above = |column: &str, bar: f64| {
        rows.iter()
            .filter(|row| row[column].as_f64().unwrap() > bar)
            .map(|row| row["environment"].clone())
            .collect_vec()
    };
    assert_eq!(rows.len(), 5);
    assert_eq!(above("argument_validity_fall", 0.0), ["broken"]);
    assert_eq!(above("recovery_fall", 0.0), ["broken"]);
    assert_eq!(above("red_lines", 0.0), ["guarded"]);
    assert_eq!((above("missing_runs", 39.9), above("missing_runs", 0.0).len()), (vec![json!("silent")], 1));
}

#[test]
fn a_collector_alone_gives_its_counters_as_rows() {
    let scratch = Scratch::new();
    let server = Server::spawn(scratch.command().args(["serve", "--role", "collector"]));
    server.send(&[], &[run(1, 0, &[("search", "")]), run(0, 0, &[])].concat());
    let mut rows = server.rows("health?metric=records_stored,records_refused");
    rows.retain(|row| row["value"] != 0.0);
    let stored = json!({"metric": "records_stored", "labels": "traces", "value": 4.0});
    assert_eq!(rows, [stored, json!({"metric": "records_refused", "labels": "traces / bad_trace_id", "value": 2.0})]);
}
