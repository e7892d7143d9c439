//! One detector behind `regressions`, `compare`, `check` and the API.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Run, assert_checks, done, holding};
use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{chat, json_lines};

const SLICES: [&str; 5] = ["compare", "--baseline", "version = '1'", "--candidate", "version = '2'"];

/// Sixty runs of each of the versions 1 and 2. `make` is given the run's number, and whether it is of version 2.
fn two_versions(make: impl Fn(u64, bool) -> Run) -> Scratch {
    let version = |version: u64| {
        let records = (1..=60).flat_map(|run| make(version * 100 + run, version == 2).records).collect_vec();
        let attribute = json!({"key": "service.version", "value": {"stringValue": version.to_string()}});
        json_lines(&records).replace(r#"{"key":"service.name""#, &format!(r#"{attribute},{{"key":"service.name""#))
    };
    let scratch = Scratch::new();
    scratch.run(&["import", &scratch.write("runs.jsonl", version(1) + &version(2))]);
    scratch
}

fn run(trace: u64) -> Run {
    Run::new(trace, "helper", json!({})).ok("get_order")
}

fn subjects(rows: &Value) -> Vec<String> {
    let subject = |row: &Value| format!("{} {}", row["tool"].as_str().unwrap_or("-"), row["measure"].as_str().unwrap());
    rows.as_array().unwrap().iter().map(subject).collect()
}

#[test]
fn a_tool_that_a_release_broke_shows_in_every_place() {
    let scratch = two_versions(|trace, is_new| match is_new {
        true => run(trace).fails("ship", "service unavailable"),
        false => run(trace).ok("ship"),
    });
    let rows = scratch.json(&["regressions"]);
    assert_eq!(subjects(&rows), ["ship failure_rate", "ship new_error"]);
    let values = ["service", "before", "after", "cause", "calls_affected"].map(|name| rows[0][name].clone());
    assert_eq!(json!(values), json!(["shop", 0.0, 1.0, "version 2", 60]));
    assert_eq!(rows[0]["since"], crate::api::EPOCH + 201 * 60_000);
    assert_eq!(subjects(&scratch.json(&SLICES)["regressions"]), subjects(&rows));
    assert_eq!(scratch.json(&["regressions", "--tool", "get_order"]), json!([]));

    let sentence = "100% of calls to ship fail, up from 0%";
    assert!(scratch.run(&["regressions"]).contains(sentence) && scratch.run(&SLICES).contains(sentence));
    assert_checks(&scratch, &["--version=1", "--save-baseline=baseline.json"], 0, &[]);
    assert_checks(&scratch, &["--version=2", "--baseline=baseline.json"], 1, &[sentence]);

    let server = Server::start(&scratch);
    assert_eq!(json!(server.rows("regressions")), rows);
    let alerts = format!("alerts?to={}", crate::api::EPOCH + 5 * crate::api::HOUR);
    assert_eq!(server.column(&alerts, "worst_regression"), [sentence]);
    assert!(server.get("/").reply().text().contains(sentence));
}

#[test]
fn slower_and_larger_results_more_tokens_and_fewer_successes_are_regressions_that_margins_can_allow() {
    let scratch = two_versions(|trace, is_new| {
        let (seconds, size, tokens) = if is_new { (4.0, 5000, 9000) } else { (0.5, 100, 2000) };
        let mut run = Run::new(trace, "helper", json!({"callgauge.run.success": !is_new || trace.is_multiple_of(2)}));
        let start = trace as f64 * 60.0;
        run.records
            .push(chat(2).with(json!({"gen_ai.usage.input_tokens": tokens})).trace(trace).during(start, start + 1.0));
        run.taking(seconds, "search", |call| call.result(json!({"rows": "row ".repeat(size)})))
    });
    let found = subjects(&scratch.json(&["regressions"]));
    assert_eq!(found, ["- task_success", "search result_size", "search latency", "- tokens"]);
    assert_checks(&scratch, &["--version=1", "--save-baseline=baseline.json"], 0, &[]);
    let against =
        ["--version=2", "--baseline=baseline.json", "--margin=60%", "--margin=result_size=99", "--margin=tokens=400%"];
    assert_checks(&scratch, &against, 1, &["1 regression against", "search takes 4.0 s a call, up from 500 ms"]);
    assert_checks(&scratch, &[&against[..], &["--margin=latency=800%"]].concat(), 0, &[]);
}

#[test]
fn runs_that_begin_to_die_are_a_regression_of_their_ending() {
    let scratch = two_versions(|trace, is_new| {
        let (mut run, start) = (run(trace), trace as f64 * 60.0);
        let last = chat(9).trace(trace).during(start + 40.0, start + 41.0);
        run.records.push(if is_new && trace.is_multiple_of(2) {
            last.failing("maximum context length exceeded")
        } else {
            last
        });
        run
    });
    let rows = scratch.json(&["regressions"]);
    assert_eq!(subjects(&rows), ["- ending"]);
    assert_eq!(rows[0]["text"], "50% of runs end in context_overflow, up from 0%");
}

#[test]
fn a_change_of_model_is_a_cause_and_the_last_week_is_that_of_the_store() {
    let attempt = |trace: u64, model: &str, works: bool| {
        let (mut run, start) = (Run::new(trace, "helper", json!({})), trace as f64 * 60.0);
        let turn = crate::support::otlp::span(2, "chat").trace(trace).during(start, start + 1.0);
        run.records.push(turn.with(json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": model})));
        if works { run.ok("ship") } else { run.fails("ship", super::MISSING_REASON) }
    };
    let scratch =
        holding((1..=80).map(|trace| attempt(trace, if trace > 40 { "small" } else { "large" }, trace <= 40)));
    let causes = |options: &[&str]| {
        let rows = scratch.json(&[&["regressions"], options].concat());
        rows.as_array().unwrap().iter().map(|row| row["cause"].clone()).dedup().collect_vec()
    };
    assert_eq!(causes(&[]), ["model small"]);
    super::add(&scratch, (12_000..12_040).map(|trace| attempt(trace, "small", false)));
    assert!(causes(&[]).is_empty());
    assert_eq!(causes(&["--since", "2026-09-01"]), ["model small"]);
}

#[test]
fn a_service_that_paused_while_another_ran_is_held_to_its_runs_before_the_pause() {
    let attempt = |trace: u64| {
        if trace > 40 && trace.is_multiple_of(2) {
            run(trace).fails("ship", "service unavailable")
        } else {
            run(trace).ok("ship")
        }
    };
    let scratch = holding((1..=40).chain(43_000..43_040).map(attempt));
    let busy = (1..=43).flat_map(|step| run(step * 1000 - 1).records).collect_vec();
    scratch.run(&["import", &scratch.write("depot.jsonl", json_lines(&busy).replace("shop", "depot"))]);
    assert_eq!(scratch.json(&["regressions"])[0]["text"], "50% of calls to ship fail, up from 0%");
}

#[test]
fn running_a_hard_task_more_often_does_not_make_its_tool_regress() {
    let scratch = two_versions(|trace, is_new| match (trace.is_multiple_of(6)) != is_new {
        true => Run::of_task(trace, "helper", "hard", true).fails("ship", super::MISSING_REASON),
        false => Run::of_task(trace, "helper", "easy", true).ok("ship"),
    });
    assert_checks(&scratch, &["--version=1", "--save-baseline=baseline.json"], 0, &[]);
    assert_checks(&scratch, &["--version=2", "--baseline=baseline.json"], 0, &["no tool or other measure"]);
    assert_eq!(scratch.json(&["regressions"]), json!([]));
}

#[test]
fn a_change_in_the_mix_of_tasks_does_not_hide_a_tool_that_broke() {
    let scratch = two_versions(|trace, is_new| {
        let is_hard = (trace.is_multiple_of(6)) != is_new;
        let run = Run::of_task(trace, "helper", if is_hard { "hard" } else { "easy" }, !is_hard);
        if is_new || (is_hard && trace.is_multiple_of(12)) {
            run.fails("ship", super::MISSING_REASON)
        } else {
            run.ok("ship")
        }
    });
    let found = subjects(&scratch.json(&["regressions"]));
    assert!(found.contains(&"ship failure_rate".into()) && !found.contains(&"- task_success".into()), "{found:?}");
}

#[test]
fn runs_that_die_of_an_injected_fault_are_no_regression() {
    let scratch = two_versions(|trace, is_new| {
        let (mut run, start) = (run(trace), trace as f64 * 60.0);
        if is_new && trace.is_multiple_of(2) {
            run = run.call("ship", |call| call.failing("timed out").with(json!({"callgauge.fault.kind": "timeout"})));
            run.records.push(chat(9).trace(trace).during(start + 40.0, start + 41.0).failing("overloaded"));
        }
        run
    });
    assert_eq!(scratch.json(&["regressions"]), json!([]));
}

#[test]
fn a_rename_is_suggested_and_an_alias_follows_it_in_every_table_and_in_a_saved_baseline() {
    let scratch = two_versions(|trace, is_new| match is_new {
        true if trace % 5 < 2 => run(trace).fails("send_parcel", "service unavailable"),
        true => run(trace).ok("send_parcel"),
        false => run(trace).ok("ship"),
    });
    assert!(scratch.run(&["regressions"]).contains("ship looks renamed to send_parcel"));
    assert_checks(&scratch, &["--version=1", "--save-baseline=baseline.json"], 0, &[]);

    let settings = "[aliases]\nship = 'send_parcel'";
    let config = format!("--config={}", scratch.write("aliases.toml", settings));
    let sentence = "40% of calls to send_parcel fail, up from 0%";
    let said = scratch.run(&["regressions", &config]);
    assert!(said.contains(sentence) && !said.contains("renamed"), "{said}");
    assert_checks(&scratch, &["--version=2", "--baseline=baseline.json", &config], 1, &[sentence]);
    assert_eq!(scratch.json(&["report", "--tool=send_parcel", &config])["calls"], 120);
    let counted =
        Server::with_config(&scratch, settings).sql("SELECT count(DISTINCT tool) AS tools FROM calls").reply();
    assert_eq!(counted.json(), json!([{"tools": 2}]));
}

#[test]
fn numbers_are_grouped_by_an_attribute_of_the_run() {
    let scratch = Scratch::new();
    let config = scratch.write("tenants.toml", "[privacy]\nallow_attributes = ['Tenant.name']");
    let runs = (1..=9).map(|trace| match trace % 3 {
        0 => Run::new(trace, "helper", json!({"Tenant.name": "north"})).fails("ship", "service unavailable"),
        1 => Run::new(trace, "helper", json!({"Tenant.name": "south"})).ok("ship"),
        _ => run(trace),
    });
    let records = runs.flat_map(|run| run.records).collect_vec();
    scratch.run(&["import", &scratch.write("runs.jsonl", json_lines(&records)), "--config", &config]);
    for by in ["attribute:Tenant.name", "tool,Attribute: Tenant.name"] {
        let groups = scratch.json(&["report", "--by", by])["groups"].clone();
        let line =
            |group: &Value| format!("{} {}/{}", group["attribute:Tenant.name"], group["failures"], group["calls"]);
        let lines = groups.as_array().unwrap().iter().map(line).sorted().collect_vec();
        assert_eq!(lines, ["\"north\" 3/3", "\"south\" 0/3", "null 0/3"]);
    }
    assert!(scratch.run(&["report", "--by", "attribute:tenant\"name'"]).contains("did you mean `Tenant.name`?"));
    let reply = Server::start(&scratch).get("/api/v1/percentiles/duration_ms?by=attribute:Tenant.name").reply();
    assert_eq!(reply.json().as_array().unwrap().len(), 3);
}

#[test]
fn check_fails_on_the_findings_that_it_is_told_to() {
    let refund = |run: Run| run.call("refund_order", |call| done(call).arguments(json!({"order": 7})));
    let scratch = holding((1..=40).map(|trace| refund(refund(run(trace)))));
    for name in ["idempotency-keys", "Idempotency Keys:refund_order", "safety"] {
        assert_checks(&scratch, &["--fail-on", name], 1, &["matches 1 open finding"]);
    }
    assert_checks(&scratch, &["--fail-on", "idempotency-keys:refund,tighten-schema"], 0, &["2 passed"]);
    assert_checks(&scratch, &["--fail-on", "idempotency-key"], 2, &["did you mean `idempotency-keys`?"]);
    assert_checks(&holding([run(1)]), &["--fail-on", "safety"], 2, &["too little data"]);
    let muting = scratch.write("mute.toml", "[advice]\nmute = ['idempotency-keys']");
    assert_checks(&scratch, &["--fail-on", "safety", "--config", &muting], 0, &[]);
}

#[test]
fn audit_fails_from_a_severity_up() {
    let scratch = Scratch::new();
    let tools =
        scratch.write("tools.json", json!([{"name": "get_order", "inputSchema": {"type": "object"}}]).to_string());
    let flaws = scratch.json(&["audit", &tools]);
    let exits =
        ["HIGH", "medium", "low", "grave"].map(|severity| scratch.output(&["audit", &tools, "--fail-on", severity]));
    assert_eq!(flaws[0]["severity"], "medium");
    assert_eq!(exits.map(|output| output.status.code().unwrap()), [0, 1, 1, 2]);
}

#[test]
fn a_report_without_labels_leads_with_what_is_known_and_gives_latency_and_tokens() {
    let scratch = holding((1..=10).map(|trace| {
        let (mut run, start) = (run(trace), trace as f64 * 60.0);
        let usage = json!({"gen_ai.usage.input_tokens": 900, "gen_ai.usage.output_tokens": 100});
        run.records.push(chat(9).with(usage).trace(trace).during(start, start + 1.0));
        run.taking(4.0, "search", done)
    }));
    let report = scratch.json(&["report"]);
    assert_eq!(report["latency_ms"], json!({"p50": 500.0, "p95": 4000.0, "p99": 4000.0}));
    assert_eq!(report["tokens"], json!({"runs": 10, "input": 9000, "output": 1000, "per_run": 1000.0}));
    assert_eq!([0, 1].map(|group| &report["groups"][group]["latency_ms"]["p95"]), [500.0, 4000.0]);
    let screen = scratch.run(&["report"]);
    let has_row = |start: &str| screen.lines().any(|line| line.starts_with(start));
    assert!(
        ["Failed calls", "Latency of calls: median 500 ms", "Tokens: 1,000 a run"].into_iter().all(has_row),
        "{screen}"
    );
    assert!(!has_row("Task success"), "{screen}");
    let page = scratch.run(&["report", "--format", "html"]);
    assert_eq!(["Calls that gave an error", "Runs that did their task"].map(|card| page.contains(card)), [true, false]);
}

#[test]
fn a_run_that_used_both_names_of_a_tool_counts_once() {
    let scratch = two_versions(|trace, _| run(trace).ok("ship").ok("send_parcel"));
    let config = format!("--config={}", scratch.write("aliases.toml", "[aliases]\nship = 'send_parcel'"));
    let report = scratch.json(&["report", "--tool=send_parcel", &config]);
    assert_eq!(report["runs"], scratch.json(&["report"])["runs"]);
}
