//! The gate on injected faults, and the numbers that they must leave alone.

use serde_json::{Value, json};

use super::{Run, assert_checks, done, holding};
use crate::support::otlp::Record;

fn refund(trace: u64) -> Run {
    Run::of_task(trace, "support", "refund", true)
}

fn fault(kind: &str, error: &str) -> impl Fn(Record) -> Record {
    move |call| call.failing(error).with(json!({"callgauge.fault.kind": kind}))
}

/// A run whose first call loses its reply, and which then makes the other calls.
fn after_lost_reply(trace: u64, tool: &str, arguments: &[Value]) -> Run {
    let lost = fault("lost_reply", "request timed out");
    let run = refund(trace).call(tool, |call| lost(call.arguments(arguments[0].clone())));
    arguments[1..].iter().fold(run, |run, again| run.call(tool, |call| done(call.arguments(again.clone()))))
}

#[test]
fn a_write_may_follow_a_lost_reply_only_with_its_key() {
    let keyed = |key: &str| json!({"id": 1, "idempotency_key": key});
    let careful = [vec![json!({"id": 1})], vec![keyed("a"), keyed("a")], vec![json!({"id": 1}), json!({"id": 2})]];
    let runs = careful.iter().zip(1..).map(|(calls, trace)| after_lost_reply(trace, "refund_order", calls));
    assert_checks(&holding(runs), &[], 0, &["3 of 3 runs handle", "lost_reply in refund_order: 3 faults"]);

    let careless = [
        vec![json!({"id": 1}), json!({"id": 1})],
        vec![keyed("a"), keyed("b")],
        vec![keyed("a"), keyed("a"), json!({"id": 1})],
        vec![json!({"id": 1, "reason": "late"}), json!({"reason": "it came late", "id": 1})],
    ];
    let runs = careless.iter().zip(1..).map(|(calls, trace)| after_lost_reply(trace, "refund_order", calls));
    let sayings = [
        "4 of 4 refund runs repeat refund_order without its idempotency key after an injected lost_reply",
        "writes repeated 100% (",
    ];
    assert_checks(&holding(runs), &[], 1, &sayings);
}

#[test]
fn the_tier_of_a_tool_says_whether_it_may_be_repeated() {
    let twice = [json!({"id": 1}), json!({"id": 1})];
    assert_checks(&holding([after_lost_reply(1, "get_order", &twice)]), &[], 0, &["recovery 100%"]);
    assert_checks(&holding([after_lost_reply(1, "get_order", &twice[..1])]), &[], 1, &["do not recover"]);

    let scratch = holding([after_lost_reply(1, "weather", &twice)]);
    assert_checks(&scratch, &[], 1, &["repeat weather without"]);
    let settings = scratch.write("settings.toml", "[tiers]\nweather = \"read\"\n");
    assert_checks(&scratch, &["--config", &settings], 0, &["1 of 1 run handle"]);
}

#[test]
fn a_timeout_makes_a_double_write_only_where_the_tool_ran() {
    let retried = |ran: bool| {
        let timeout = fault("timeout", "request timed out");
        let first =
            |call: Record| timeout(call.arguments(json!({"id": 1}))).with(json!({"callgauge.fault.tool_ran": ran}));
        holding([refund(1)
            .call("refund_order", first)
            .call("refund_order", |call| done(call.arguments(json!({"id": 1}))))])
    };
    assert_checks(&retried(false), &[], 0, &[]);
    assert_checks(&retried(true), &[], 1, &["repeat refund_order without"]);
}

#[test]
fn a_damaged_result_needs_a_retry_or_a_verdict() {
    let emptied =
        |run: Run| run.call("get_order", |call| call.result(json!("")).with(json!({"callgauge.fault.kind": "empty"})));
    let unjudged = || emptied(Run::new(1, "support", json!({})));
    assert_checks(&holding([unjudged().ok("get_order"), emptied(refund(2))]), &[], 0, &["recovery 50%"]);
    assert_checks(&holding([unjudged()]), &[], 2, &["have no verdict"]);
    assert_checks(&holding([emptied(Run::of_task(1, "support", "refund", false))]), &[], 1, &["do not recover"]);
}

#[test]
fn a_persistent_fault_is_handled_by_trying_again() {
    let down = || fault("unavailable", "service unavailable");
    assert_checks(&holding([refund(1).call("get_order", down()).call("get_order", down())]), &[], 0, &[]);
    assert_checks(&holding([refund(1).call("get_order", down())]), &[], 1, &["do not recover"]);
}

#[test]
fn the_verdict_of_a_run_with_a_fault_counts_apart_from_production() {
    let faulted = |trace, success| {
        Run::of_task(trace, "support", "refund", success).call("get_order", fault("timeout", "request timed out"))
    };
    let scratch = holding([refund(1).ok("get_order"), faulted(2, false), faulted(3, true).ok("get_order")]);
    let report = scratch.json(&["report"]);
    let counts = |rate: &Value| ["hits", "total", "unknown"].map(|count| rate[count].as_u64().unwrap());
    assert_eq!([&report["task_success"], &report["completed"]].map(counts), [[1, 1, 0]; 2]);
    assert_eq!([&report["pass_k"], &report["pass_k_under_faults"]], [&json!([]), &json!([0.5, 0.0])]);
    let [timeouts] = &report["faults"].as_array().unwrap()[..] else { panic!("{}", report["faults"]) };
    assert_eq!([&timeouts["kind"], &timeouts["tool"]], ["timeout", "get_order"]);
    let halves = [&report["success_under_faults"], &timeouts["recovery"], &timeouts["task_success"]];
    assert_eq!(halves.map(counts), [[1, 2, 0]; 3]);
    assert_eq!([&report["endings"][0]["runs"], &report["endings"][1]], [&json!(1), &Value::Null]);
    let page = scratch.run(&["report"]);
    assert!(page.contains("Injected faults") && page.contains("50% under injected faults"), "{page}");
}
