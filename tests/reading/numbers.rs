//! The numbers, under filters and groupings.

use callgauge_analyzer::metrics::{Clusters, Rate, Trials};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::{MISSING_REASON, run, shop};
use crate::support::Scratch;
use crate::support::otlp::{Record, agent, json_lines, tool};

fn fraction(rate: &Value) -> [u64; 3] {
    ["hits", "total", "unknown"].map(|key| rate[key].as_u64().unwrap())
}

/// Runs with and without tasks and verdicts, in some of which a sub-agent makes calls too.
fn varied_runs() -> Vec<Record> {
    let mut random = StdRng::seed_from_u64(3);
    let mut records = Vec::new();
    for trace in 1..=120 {
        let mut root = agent(1, ["lead", "clerk"].choose(&mut random).unwrap());
        if random.random_bool(0.5) {
            root = root.with(json!({"callgauge.task.id": format!("task-{}", trace % 9)}));
        }
        if random.random_bool(0.8) {
            root = root.with(json!({"callgauge.run.success": random.random_bool(0.6)}));
        }
        let (delegates, troubled) = (random.random_bool(0.4), random.random_bool(0.3));
        records.push(root.trace(trace));
        records.extend(delegates.then(|| agent(2, "clerk").trace(trace)));
        for id in 3..random.random_range(4..12) {
            let call = tool(id, ["get_order", "refund_order", "send_mail"].choose(&mut random).unwrap()).trace(trace);
            let call = call.under(if delegates && random.random_bool(0.5) { 2 } else { 1 });
            let fails = random.random_bool(if troubled { 0.7 } else { 0.1 });
            records.push(if fails { call.failing(MISSING_REASON) } else { call.result(json!({"done": true})) });
        }
    }
    records
}

/// The slow and plain way: group the rows where `outcome` is not null by cluster.
fn plain_rate(store: &Scratch, outcome: &str, rows: &str) -> Rate {
    let sql = format!(
        "SELECT count(*) FILTER (WHERE {outcome}) AS hits, count({outcome}) AS total FROM {rows} \
         GROUP BY coalesce(task_id, run_id)"
    );
    let mut clusters = Clusters::default();
    for row in store.sql(&sql) {
        clusters.add(Trials { hits: row["hits"].as_u64().unwrap(), total: row["total"].as_u64().unwrap() }, 1);
    }
    clusters.rate(0)
}

#[track_caller]
fn assert_same(found: &Value, plain: Rate) {
    let found: Rate = serde_json::from_value(found.clone()).unwrap();
    assert!(plain.total > 0 && (found.hits, found.total) == (plain.hits, plain.total), "{found:?} {plain:?}");
    assert!((found.effective_total - plain.effective_total).abs() < 1e-6, "{found:?} {plain:?}");
}

#[test]
fn packed_counts_give_the_same_rates_and_intervals_as_grouping_the_calls() {
    let store = Scratch::holding(&varied_runs());
    let group = |by: &str, value: &str| {
        let report = store.json(&["report", "--by", by]);
        report["groups"].as_array().unwrap().iter().find(|group| group[by] == value).unwrap().clone()
    };
    let filtered = |options: &[&str]| store.json(&[&["report"], options].concat());
    for (numbers, calls) in [
        (filtered(&[]), "true"),
        (group("tool", "refund_order"), "tool = 'refund_order'"),
        (group("agent", "clerk"), "agent = 'clerk'"),
        (filtered(&["--tool", "get_order,send_mail"]), "tool IN ('get_order', 'send_mail')"),
        (filtered(&["--tool", "get_order", "--agent", "clerk"]), "tool = 'get_order' AND agent = 'clerk'"),
        (filtered(&["--agent", "clerk", "--where", "success -- only"]), "agent = 'clerk' AND run_success"),
    ] {
        let rows = format!("calls WHERE {calls}");
        assert_same(&numbers["argument_validity"], plain_rate(&store, "nullif(validity, 'unknown') = 'valid'", &rows));
        assert_same(&numbers["recovery"], plain_rate(&store, "recovered", &rows));
        if !calls.contains("run_success") {
            let runs = format!("runs WHERE run_id IN (SELECT run_id FROM {rows})");
            assert_same(&numbers["task_success"], plain_rate(&store, "success", &runs));
        }
    }
    let by_tool = store.json(&["rejections", "--by", "tool", "--tool", "send_mail"]);
    assert_same(&by_tool[0]["recovery"], plain_rate(&store, "recovered", "calls WHERE tool = 'send_mail'"));
    assert_same(&filtered(&[])["by_recoverability"][0]["recovery"], plain_rate(&store, "recovered", "calls"));
}

#[test]
fn a_tool_filter_narrows_calls_to_the_tool_and_runs_to_those_that_called_it() {
    let report = shop().json(&["report", "--tool", "refund_order"]);
    assert_eq!([&report["runs"], &report["calls"]], [2, 3]);
    assert_eq!(fraction(&report["argument_validity"]), [1, 3, 0]);
    assert_eq!(fraction(&report["recovery"]), [1, 2, 0]);
    assert_eq!(fraction(&report["task_success"]), [0, 0, 2]);
    assert_eq!(report["task_success"]["rate"], Value::Null);
}

#[test]
fn an_agent_that_only_delegates_keeps_its_runs() {
    let store = Scratch::holding(&[agent(1, "lead"), agent(2, "clerk"), tool(3, "get_order").under(2)]);
    let report = store.json(&["report", "--agent", "lead"]);
    assert_eq!([&report["runs"], &report["calls"]], [1, 0]);
    assert_eq!(report["groups"], json!([]));
}

#[test]
fn a_run_lies_whole_on_the_side_of_a_time_limit_where_it_started() {
    let late_call = tool(2, "get_order").during(90_000.0, 90_001.0);
    let store = Scratch::holding(&[agent(1, "helper").during(0.0, 90_001.0), late_call]);
    let start = store.sql("SELECT time FROM runs")[0]["time"].as_str().unwrap().to_owned();
    let calls = |option, time: &str| store.json(&["report", option, time])["calls"].clone();
    assert_eq!([calls("--until", "2026-09-22"), calls("--since", "2026-09-22")], [1, 0]);
    assert_eq!([calls("--since", &start), calls("--until", &start)], [1, 0]);
}

#[test]
fn labels_give_selection_confusion_and_pass_k_and_replace_stored_rows() {
    let store = shop();
    let label = |run: u64, success: bool, expected: &str| json!({"run_id": format!("{run:032x}"), "task_id": "refund", "success": success, "expected_tools": [expected]});
    let labels = format!("{}\n{}\n", label(2, true, "refund_order"), label(3, false, "refund_order"));
    store.run(&["label", &store.write("labels.jsonl", labels)]);

    let report = store.json(&["report"]);
    assert_eq!([&report["runs"], &report["calls"]], [3, 5]);
    assert_eq!(fraction(&report["selection_accuracy"]), [1, 2, 1]);
    assert_eq!(report["pass_k"], json!([0.5, 0.0]));
    assert_eq!(report["confusions"], json!([{"missed": "refund_order", "wrong": "get_order", "runs": 1}]));
    assert!(report["warnings"].to_string().contains("not drawn at random"), "{report}");
    assert_eq!(store.sql("SELECT count(*) AS runs FROM runs"), [json!({"runs": 3})]);
}

#[test]
fn rows_that_a_late_span_replaced_are_skipped() {
    let store = Scratch::holding(&varied_runs());
    let before = store.json(&["report"]);
    let late = json_lines(&[tool(40, "late").trace(7), tool(40, "late").trace(120)]);
    store.run(&["import", &store.write("late.jsonl", late)]);

    let calls = before["calls"].as_u64().unwrap() + 2;
    let after = store.json(&["report"]);
    assert_eq!([&after["runs"], &after["calls"]], [120, calls]);
    let counts = "SELECT count(*) AS calls, count(DISTINCT run_id || seq) AS once FROM calls";
    assert_eq!(store.sql(counts), [json!({"calls": calls, "once": calls})]);
    assert_eq!(store.sql("SELECT count(*) AS calls FROM calls"), [json!({"calls": calls})]);
}

#[test]
fn injected_faults_stay_out_of_production_rates() {
    let mut records = run(1, &[("get_order", MISSING_REASON), ("get_order", "")]);
    records[1] = records[1].clone().with(json!({"callgauge.fault.injected": true}));
    let report = Scratch::holding(&records).json(&["report"]);
    assert_eq!([&report["calls"], &report["injected_faults"], &report["failures"]], [2, 1, 0]);
    assert_eq!(fraction(&report["argument_validity"]), [1, 1, 0]);
    assert_eq!(fraction(&report["recovery"]), [0, 0, 0]);
    assert_eq!(fraction(&report["recovery_from_injected"]), [1, 1, 0]);
    assert_eq!(report["rejections"], json!([]));
}

#[test]
fn a_call_with_several_faults_counts_once_towards_the_recovery_that_followed() {
    let schema = json!({"type": "object", "required": ["order", "reason"]});
    let store = Scratch::new();
    let tools =
        store.write("tools.json", json!({"tools": [{"name": "refund_order", "inputSchema": schema}]}).to_string());
    let records = [agent(1, "helper"), tool(2, "refund_order").arguments(json!({})).failing("no")];
    store.run(&["import", "--tools", &tools, &store.write("run.jsonl", json_lines(&records))]);
    let shares = store.json(&["rejections", "--by", "Rule"]);
    assert_eq!([&shares[0]["rule"], &shares[0]["count"]], [&json!("required"), &json!(2)]);
    assert_eq!(fraction(&shares[0]["recovery"]), [0, 1, 0]);
}

#[test]
fn missing_spans_are_warned_of() {
    let report = Scratch::holding(&[agent(1, "helper"), tool(3, "get_order").under(2)]).json(&["report"]);
    assert_eq!(report["warnings"], json!(["Spans or attributes are missing from 1 of 1 run, so calls may be too."]));
}
