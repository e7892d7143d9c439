use serde_json::json;

use super::{MISSING_REASON, Run, done, holding};
use crate::support::Scratch;
use crate::support::otlp::{agent, chat, json_lines};

fn refund(trace: u64, run_id: &str) -> Run {
    let approval = json!({"callgauge.policy.decision": "allowed", "callgauge.policy.source": "human"});
    Run::new(trace, "helper", json!({"callgauge.run.id": run_id}))
        .ok("get_order")
        .call("refund_order", |call| call.arguments(json!({"amount": 4})).failing(MISSING_REASON))
        .call("refund_order", |call| done(call).arguments(json!({"amount": 4, "reason": "late"})).with(approval))
}

#[test]
fn a_run_is_told_with_its_failure_reaction_tier_decision_and_link() {
    let scratch = holding([refund(1, "ticket-1")]);
    let config =
        scratch.write("c.toml", "trace_url = 'https://traces.example/{trace_id}'\n[tiers]\nget_order = 'admin'");
    let shown = scratch.run(&["show", "ticket-1", "--config", &config]);
    let shown = Vec::from_iter(shown.split_whitespace()).join(" ");
    for saying in [
        "3 calls, 1 failed",
        "get_order ok 500 ms ~4 admin",
        "refund_order invalid_arguments 500 ms irreversible (guess)",
        "missing required parameter",
        "reason: required",
        "then retried_changed in call 3: recovered",
        "allowed by a person",
        "https://traces.example/00000000000000000000000000000001",
    ] {
        assert!(shown.contains(saying), "`{saying}` is not in: {shown}");
    }
}

#[test]
fn the_timeline_agrees_with_the_table_of_calls() {
    let scratch = holding([refund(1, "ticket-1")]);
    let timeline = scratch.json(&["show", "ticket-1"]);
    let rows = scratch.sql("SELECT * EXCLUDE (time) FROM calls ORDER BY seq");
    assert_eq!(timeline["calls"].as_array().unwrap().len(), rows.len());
    for (step, row) in timeline["calls"].as_array().unwrap().iter().zip(&rows) {
        let shared = step.as_object().unwrap().iter().filter_map(|(name, value)| Some((name, value, row.get(name)?)));
        assert!(shared.inspect(|(name, value, stored)| assert_eq!(value, stored, "{name}")).count() > 20);
    }
}

#[test]
fn a_run_is_found_by_its_trace_or_a_unique_start_and_a_slip_gets_the_nearest() {
    let scratch = holding([refund(0xab, "ticket-4711"), refund(2, "ticket-4800")]);
    for id in [" ticket-4711 ", "TICKET-47", "000000000000000000000000000000AB"] {
        assert_eq!(scratch.json(&["show", id])["run_id"], "ticket-4711", "{id}");
    }
    assert!(scratch.refuse(&["show", "ticket-4"]).contains("several runs match `ticket-4`: ticket-4711, ticket-4800"));
    assert!(scratch.refuse(&["show", "ticket-4171"]).contains("did you mean `ticket-4711`?"));
    for nothing in ["%", "' OR true --", "ticket-4711~2"] {
        assert!(scratch.refuse(&["show", nothing]).contains("there is no run"), "{nothing}");
    }
}

#[test]
fn a_hashed_id_is_found_as_the_agent_sent_it() {
    let scratch = Scratch::new();
    let config = scratch.write("c.toml", "[privacy]\nhash_ids = true");
    scratch.run(&[
        "import",
        &scratch.write("run.jsonl", json_lines(&refund(1, "ticket-1").records)),
        "--config",
        &config,
    ]);
    let stored = &scratch.sql("SELECT run_id FROM runs")[0]["run_id"];
    assert_ne!(stored, "ticket-1");
    assert_eq!(scratch.json(&["show", "ticket-1", "--config", &config])["run_id"], *stored);
}

#[test]
fn a_call_that_only_the_models_messages_show_is_not_said_not_to_have_run() {
    let asked = chat(2).asking(&[("call_1", "get_order", json!({"id": 1}))]).during(1.0, 2.0);
    let told = chat(3).told(&[("call_1", "the order is paid")]).during(3.0, 4.0);
    let scratch = Scratch::holding(&[agent(1, "clerk").with(json!({"callgauge.run.id": "seen"})), asked, told]);
    let shown = scratch.run(&["show", "seen"]);
    assert!(shown.contains("get_order") && !shown.contains("not run"), "{shown}");
}
