//! Which spans make a run, and when it happened. The rules of cutting are tested in the store.

use serde_json::json;

use crate::support::Scratch;
use crate::support::otlp::{Record, agent, span, tool};

const SESSION: &str = "5f0c1c0e-6f0b-4a52-9d6e-3c1f6a7b8c9d";

/// A call that an MCP server got at this minute, in a trace of its own.
fn served(minute: u64) -> Record {
    let second = minute as f64 * 60.0;
    tool(1, "find").trace(minute + 1).during(second, second + 1.0).with(json!({"mcp.session.id": SESSION}))
}

fn column(scratch: &Scratch, name: &str) -> Vec<String> {
    let rows = scratch.sql(&format!("SELECT CAST({name} AS TEXT) AS value FROM runs ORDER BY time, run_id"));
    rows.iter().map(|row| row["value"].as_str().unwrap_or("null").to_owned()).collect()
}

#[test]
fn each_run_of_a_session_is_shown_and_erased_by_its_id_and_all_by_the_sessions() {
    let scratch = Scratch::holding(&[0, 1, 100, 101, 200, 300].map(served));
    let ids = column(&scratch, "run_id");
    assert_eq!(column(&scratch, "calls"), ["2", "2", "1", "1"]);
    assert!(ids[0] == SESSION && ids[1..].iter().all(|id| id.starts_with(&format!("{SESSION}~"))), "{ids:?}");
    assert_eq!(scratch.json(&["show", &ids[1]])["run_id"], ids[1]);

    scratch.run(&["forget", &ids[1]]);
    assert_eq!(column(&scratch, "run_id"), [&ids[..1], &ids[2..]].concat());
    assert!(scratch.run(&["forget", SESSION]).starts_with("Erased 3 runs"));
    assert_eq!(column(&scratch, "run_id"), [""; 0]);
}

#[test]
fn a_failure_before_a_cut_for_length_is_not_counted_as_given_up() {
    let call = |number: u64| {
        if number.is_multiple_of(2) { served(number * 5).failing("timed out") } else { served(number * 5) }
    };
    let recovery = &Scratch::holding(&Vec::from_iter((0..200).map(call))).json(&["report"])["recovery"];
    assert_eq!(recovery["hits"], recovery["total"]);
    assert!((1..20).contains(&recovery["unknown"].as_u64().unwrap()), "{recovery}");
}

#[test]
fn each_job_of_a_batch_is_a_whole_run() {
    let job = |id: u64, success: bool| {
        let named = json!({"callgauge.run.id": format!("job-{id}"), "callgauge.run.success": success});
        [agent(id, "clerk").with(named), tool(id + 1, "find").under(id)]
    };
    let scratch = Scratch::holding(&[&[span(1, "batch")][..], &job(2, true), &job(4, false)].concat());
    let shown = "concat_ws(' ', run_id, calls, success, completed, has_gaps)";
    assert_eq!(column(&scratch, shown), ["job-2 1 true true false", "job-4 1 false true false"]);
    assert_eq!(scratch.json(&["show", "job-4"])["run_id"], "job-4");
}

#[test]
fn a_wrong_clock_dates_no_run_call_or_definition() {
    const YEAR_2200: u64 = 7_258_118_400_000_000_000;
    let offered = |name| json!({"gen_ai.tool.definitions": [{"type": "function", "name": name, "parameters": {}}]});
    let scratch = Scratch::holding(&[
        agent(1, "clerk"),
        tool(2, "find").stamped(5, 9),
        span(3, "query").stamped(YEAR_2200, YEAR_2200 + 1),
        agent(1, "clerk").trace(2).stamped(YEAR_2200, YEAR_2200 + 1).with(offered("list")),
        agent(1, "clerk").trace(3).stamped(5, 9).with(offered("send")),
    ]);
    let is_recent = |time| format!("{time} BETWEEN now() - INTERVAL '1 hour' AND now()");
    assert_eq!(column(&scratch, &is_recent("time")), ["false", "true", "true"]);
    assert_eq!(column(&scratch, "duration_ms")[0], "500.0");
    assert_eq!(scratch.sql("SELECT time = run_time AS inside FROM calls"), [json!({"inside": true})]);
    assert_eq!(scratch.sql(&format!("SELECT tool FROM tools WHERE {}", is_recent("first_seen"))).len(), 2);
}
