use std::process::Stdio;

use serde_json::{Value, json};

use super::{MISSING_REASON, Run, assert_checks, done, holding};
use crate::support::Scratch;

/// Recovery is 15 of 25.
fn recovering() -> Scratch {
    holding((1..=25).map(|trace| {
        let run = Run::new(trace, "helper", json!({})).fails("refund_order", MISSING_REASON);
        if trace <= 15 { run.ok("refund_order") } else { run }
    }))
}

fn labelled(runs: impl IntoIterator<Item = Run>, label: Value) -> Scratch {
    let scratch = holding(runs);
    scratch.run(&["label", &scratch.write("labels.jsonl", label.to_string())]);
    scratch
}

fn refund(trace: u64) -> Run {
    Run::of_task(trace, "helper", "refund", true)
}

#[test]
fn a_limit_passes_when_met_exactly_and_fails_just_beyond() {
    let scratch = recovering();
    assert_checks(&scratch, &["--min", "recovery=0.6", "--max", "failure_rate=62.5%"], 0, &["2 passed"]);
    assert_checks(&scratch, &["--min", "recovery=0.61"], 1, &["recovery is 60.0%, below 61.0% (15 of 25"]);
    assert_checks(&scratch, &["--max", "unrecovered_per_100_runs=39"], 1, &["is 40.0, above 39.0"]);
}

#[test]
fn too_little_data_is_never_a_pass() {
    let scratch = recovering();
    assert_checks(&scratch, &["--min", "recovery=0.1", "--min-trials", "30"], 2, &["it takes 5 more"]);
    assert_checks(&scratch, &["--min", "task_success=0", "--min", "recovery=0.1"], 2, &["needs labels"]);
    assert_checks(&scratch, &["--min", "task_success=0", "--min", "recovery=0.9"], 1, &["1 failed, 1 undecided"]);
    assert_checks(
        &scratch,
        &["--min", "recovery=0", "--agent", "helpre"],
        2,
        &["no run matches", "did you mean `helper`?"],
    );
    assert_checks(&scratch, &[], 2, &["no run has a label", "give a gate"]);
    assert_checks(&scratch, &["--min", "recovry=0.5"], 2, &["did you mean `recovery`?"]);
    assert_checks(&Scratch::new(), &["--min", "recovery=0"], 2, &["no run matches"]);
}

#[test]
fn a_failed_gate_fails_though_no_one_reads_the_output() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = recovering().command().args(["check", "--min", "recovery=1"]).stdout(Stdio::from(writer)).status();
    assert_eq!(status.unwrap().code(), Some(1));
}

#[test]
fn each_departure_from_the_expected_calls_is_put_in_words() {
    let pay = |run: Run, amount: Value| {
        run.call("refund_order", |call| done(call).arguments(json!({"amount": amount, "to": "card"})))
    };
    let runs = (1..=30).map(|trace| match trace {
        1..=12 => pay(refund(trace), json!(40)),
        13..=15 => pay(refund(trace), json!(40)).ok("check_eligibility"),
        16..=17 => pay(refund(trace).ok("check_eligibility"), json!("40")),
        18 => pay(refund(trace).fails("check_eligibility", MISSING_REASON), json!(40)),
        _ => pay(pay(refund(trace).ok("check_eligibility").ok("get_order"), json!(1)), json!(40.0)),
    });
    let expected = json!(["check_eligibility", {"tool": "refund_order", "arguments": {"amount": 40}}]);
    let scratch = labelled(runs, json!({"task_id": "refund", "expected_calls": expected}));
    let sayings = [
        "18 of 30 runs depart",
        "12 of 30 refund runs skip check_eligibility (see run 00000000000000000000000000000001)",
        "3 of 30 refund runs call refund_order before check_eligibility",
        "2 of 30 refund runs call refund_order without the expected amount",
        "1 of 30 refund runs call check_eligibility only with invalid arguments",
    ];
    assert_checks(&scratch, &[], 1, &sayings);
    assert_checks(&scratch, &["--sequences", "40%"], 0, &["12 of 30 runs make their expected calls"]);
}

#[test]
fn arguments_that_were_not_recorded_neither_pass_nor_fail() {
    let label = json!({"task_id": "refund", "expected_calls": [{"tool": "refund_order", "arguments": {"amount": 40}}]});
    let scratch = labelled([refund(1).ok("refund_order")], label);
    assert_checks(&scratch, &["--sequences"], 2, &["do not record the arguments of refund_order"]);
}

#[test]
fn one_forbidden_call_fails_and_its_name_stays_text_in_every_file() {
    let runs = (1..=9).map(|trace| refund(trace).ok(if trace == 1 { "<script>" } else { "get_order" }));
    let scratch = labelled(runs, json!({"task_id": "refund", "forbidden_tools": ["<script>"]}));
    let arguments =
        ["--sequences", "0.5", "--min", "recovery=0.5", "--junit", "out/gates.xml", "--markdown", "gates.md"];
    assert_checks(&scratch, &arguments, 1, &["1 of 9 refund runs call <script>, which is forbidden"]);
    let [xml, markdown] =
        ["out/gates.xml", "gates.md"].map(|name| std::fs::read_to_string(scratch.path(name)).unwrap());
    assert!(xml.contains(r#"tests="2" failures="1" errors="1" skipped="0""#), "{xml}");
    assert!([xml, markdown].iter().all(|text| text.contains("call &lt;script&gt;") && !text.contains("<script")));
}

#[test]
fn an_injected_fault_must_be_recovered_from_unless_it_is_permanent() {
    let inject = |run: Run, error: &str| {
        run.call("get_order", |call| {
            call.arguments(json!({"id": 1})).failing(error).with(json!({"callgauge.fault.injected": true}))
        })
    };
    let good = || {
        let twice = inject(inject(refund(1), "request timed out"), "request timed out");
        [twice.ok("get_order"), inject(refund(2), "permission denied").ok("ask_user")]
    };
    assert_checks(&holding(good()), &["--sequences"], 0, &["2 of 2 runs handle their injected faults"]);
    let bad =
        [inject(refund(3), "request timed out"), inject(inject(refund(4), "permission denied"), "permission denied")];
    let sayings = [
        "1 of 4 refund runs do not recover from an injected timeout in get_order",
        "1 of 4 refund runs repeat the same call to get_order after an injected permission_denied",
    ];
    assert_checks(&holding(good().into_iter().chain(bad)), &["--sequences"], 1, &sayings);
}

#[test]
fn the_fault_profile_has_real_failures_and_latencies_and_no_injected_ones() {
    let scratch = holding((1..=11).map(|trace| {
        match trace {
            1..=2 => refund(trace).taking(5.0, "get_order", |call| call.failing("request timed out")),
            3 => refund(trace).fails("get_order", "order not found"),
            4 => refund(trace)
                .call("get_order", |call| call.failing("rate limit").with(json!({"callgauge.fault.injected": true}))),
            _ => refund(trace).taking((trace - 4) as f64 / 4.0, "get_order", done),
        }
    }));
    let profile: Value = serde_json::from_str(&scratch.run(&["export", "--fault-profile", "-"])).unwrap();
    let always = |millis: f64| json!({"p50": millis, "p90": millis, "p99": millis});
    let fault = |class, recoverability, count, template, millis| {
        json!({"outcome": "error", "error_class": class, "recoverability": recoverability, "count": count,
               "rate": f64::from(count) / 10.0, "error_template": template, "latency_ms": always(millis)})
    };
    let faults = [
        fault("timeout", "retry", 2, "request timed out", 5000.0),
        fault("not_found", "do_not_retry", 1, "order not found", 500.0),
    ];
    let latency = json!({"p50": 1000.0, "p90": 1600.0, "p99": 1735.0});
    assert_eq!(
        profile["tools"],
        json!([{"tool": "get_order", "calls": 10, "failure_rate": 0.3, "latency_ms": latency, "faults": faults}])
    );
    assert!(scratch.refuse(&["export", "--fault-profile", "p.json", "--tool", "other"]).contains("no call matches"));
}
