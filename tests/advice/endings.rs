//! How runs end, and what their calls cost in tokens and money.

use serde_json::{Value, json};

use super::shop::{End, Run, Telemetry, healthy, simulate};
use super::{RUNS, advice, assert_finds, assert_silent, assert_sql_reproduces};
use crate::support::{Scratch, otlp};

const OVERFLOW: End = End::ModelError("400 prompt is too long: 210000 tokens > 200000 maximum");

#[test]
fn each_ending_is_told_apart_and_each_death_has_a_remedy_of_its_own() {
    let ends = [
        ("answered", End::Reply("That is all.")),
        ("context_overflow", OVERFLOW),
        ("model_error", End::ModelError("529 Overloaded")),
        ("model_timeout", End::ModelError("Request timed out.")),
        ("step_limit", End::RunError("GraphRecursionError: Recursion limit of 25 reached")),
        ("time_limit", End::RunError("AgentTimeoutError")),
        ("empty_reply", End::Reply("")),
        ("unanswered_call", End::Request("get_stock")),
        ("crashed", End::RunError("KeyError: 'messages'")),
        ("answered", End::Request("submit_answer")),
        ("unknown", End::Silence),
    ];
    let store = simulate(1, 110, Telemetry::Full, |run| {
        run.end = ends[run.number as usize % ends.len()].1;
        // Some die before their first call.
        if run.number % 2 == 0 || !matches!(run.end, End::ModelError(_)) {
            run.ok("get_order", &run.of_order());
        }
    });
    let runs = store.sql("SELECT run_id, ending, ending_template FROM runs ORDER BY time LIMIT 22");
    for (run, (ending, _)) in runs.iter().zip(ends.iter().cycle()) {
        assert_eq!(run["ending"], *ending);
    }
    assert_eq!(runs[3]["ending_template"], "request timed out.");
    assert_eq!(store.json(&["show", runs[2]["run_id"].as_str().unwrap()])["ending"], "model_error");
    assert!(store.run(&["report"]).contains("How runs end: 20 answered · 10 context_overflow"));

    let deaths = Vec::from_iter(advice(&store, &[]).into_iter().filter(|finding| finding["problem"] == "run-died"));
    deaths.iter().for_each(|finding| assert_sql_reproduces(&store, finding));
    let remedies = std::collections::BTreeSet::from_iter(deaths.iter().map(|finding| finding["change"].as_str()));
    assert_eq!((deaths.len(), remedies.len()), (8, 8));
    assert_eq!(store.run(&["advise"]).matches("Change:").count(), 5, "the first screen shows five");
}

#[test]
fn a_transcript_says_which_limit_ended_it() {
    let store = Scratch::new();
    let messages = json!([{"role": "user", "content": "Fire the kiln."}, {"role": "assistant", "content": "Soon."}]);
    let list = json!({"run_id": "one", "termination_reason": "agent_timeout", "messages": messages});
    store.run(&["import", &store.write("runs.jsonl", list.to_string())]);
    assert_eq!(store.sql("SELECT ending FROM runs"), [json!({"ending": "time_limit"})]);
}

#[test]
fn an_overflow_names_the_tool_that_filled_the_context() {
    let store = simulate(1, RUNS, Telemetry::Bare, |run| {
        run.ok("get_order", &run.of_order());
        if run.number % 4 == 0 {
            run.gets("search_products", &json!({"query": "all"}), json!(vec!["a product"; 5_000]));
            run.end = OVERFLOW;
        }
    });
    let findings = advice(&store, &[]);
    let died = findings.iter().find(|finding| finding["id"] == "finish-every-run/context-overflow").unwrap();
    assert_eq!(
        [&died["tool"], &died["tools"], &died["runs_ended"]],
        [&Value::Null, &json!(["search_products"]), &json!(30)]
    );
}

#[test]
fn runs_that_stop_with_no_error_are_found_if_they_never_start_or_meet_a_cap() {
    let stopping = |calls: fn(u64) -> u64| {
        simulate(1, RUNS, Telemetry::Full, move |run| {
            if run.number % 7 > 0 {
                return (0..6).for_each(|page| run.ok("search_products", &json!({"query": page.to_string()})));
            }
            (0..calls(run.number)).for_each(|page| run.ok("search_products", &json!({"query": page.to_string()})));
            (run.end, run.success) = (End::Silence, false);
        })
    };
    assert_finds(&stopping(|_| 0), "finish-every-run/no-start");
    assert_finds(&stopping(|_| 10), "finish-every-run/silent-cap");
    assert_finds(&stopping(|number| 1 + number % 5), "finish-every-run/no-answer");
}

#[test]
fn an_agent_that_always_ends_on_a_tool_has_not_died() {
    assert_silent(&simulate(1, RUNS, Telemetry::Bare, |run| {
        healthy(run);
        run.ok("refund_order", &run.refund("other"));
        run.end = End::Silence;
    }));
}

#[test]
fn without_verdicts_deaths_come_before_unrecovered_failures() {
    let store = simulate(1, RUNS, Telemetry::Bare, |run| {
        if run.number % 2 == 0 {
            run.fails("get_stock", &json!({"item": "pan"}), "403 Forbidden");
        }
        run.end = if run.number % 15 == 0 { End::ModelError("529 Overloaded") } else { run.end };
    });
    assert_eq!(super::ids(&advice(&store, &[])), ["finish-every-run/model-error", "repair-the-tool:get_stock"]);
}

#[test]
fn a_result_costs_what_the_input_grew_by_and_a_failure_costs_its_turn() {
    let turn = |id, input: u64| {
        otlp::chat(id).with(json!({"gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": 50}))
    };
    let store = Scratch::holding(&[
        otlp::agent(1, "shop").during(1.0, 9.0).with(json!({"callgauge.run.id": "one"})),
        turn(2, 1_000).asking(&[("a", "read", json!({}))]),
        otlp::tool(3, "read").call_id("a").result(json!("word ".repeat(800))),
        turn(4, 2_150).asking(&[("b", "read", json!({}))]),
        otlp::tool(5, "read").call_id("b").result(json!("Error: request timed out")),
        turn(6, 2_220),
    ]);
    let costs = store.calls("result_tokens, later_turns, wasted_tokens, tokens_estimated");
    assert_eq!(costs, ["1100 2 null false", "20 1 2200 false"]);
    assert_eq!(store.sql("SELECT tokens, wasted_tokens FROM runs"), [json!({"tokens": 5_520, "wasted_tokens": 2_200})]);

    assert_eq!(store.json(&["report"])["failed_calls"]["wasted_cost"], Value::Null);
    let config = store.write("callgauge.toml", "[prices]\na-model = { input = 100, output = 1000 }");
    assert!(store.run(&["report", "--config", &config]).contains("Failed calls waste 2,200 tokens ($0.27)."));
    assert!(store.run(&["show", "one", "--config", &config]).contains("$0.69"));
    let config = store.write("callgauge.toml", "[prices]\na-model = { input = -1, output = 1 }");
    assert!(store.refuse(&["report", "--config", &config]).contains("zero or more"));
}

#[test]
fn tokens_are_estimated_from_sizes_where_the_telemetry_has_none_and_priced_by_the_setting() {
    let store = simulate(1, RUNS, Telemetry::Bare, |run: &mut Run| {
        run.gets("search_products", &json!({"query": "all"}), json!("a".repeat(48_000 - 2)));
        run.ok("get_order", &run.of_order());
    });
    let config = store.write("callgauge.toml", "[prices]\na-model = { input = 5, output = 20 }");
    let finding = advice(&store, &["--config", &config]).remove(0);
    // Each result is 10,000 tokens too large, and two later turns read it.
    let waste = ["wasted_tokens", "tokens_estimated", "wasted_cost"].map(|key| finding[key].clone());
    assert_eq!(waste, [json!(2_400_000), json!(true), json!(12.0)]);
    assert!(finding["headline"].as_str().unwrap().ends_with("wastes an estimated 2.4 million tokens ($12.00)"));
}
