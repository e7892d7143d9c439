//! The other ways that a defect shows, and what holds for every finding.

use serde_json::json;

use super::agents;
use super::shop::{Run, Telemetry, healthy, simulate, tool};
use super::{RUNS, advice, assert_finds, assert_silent, assert_sql_reproduces, ids};
use crate::support::Scratch;

const BAD_ENUM: &str = "tighten-schema:refund_order.reason";

pub fn bare(script: impl Fn(&mut Run)) -> Scratch {
    simulate(7, RUNS, Telemetry::Bare, script)
}

fn bad_enum(run: &mut Run) {
    agents::tighten_schema(run, true);
}

#[test]
fn a_finding_reads_like_a_ticket() {
    let store = simulate(1, RUNS, Telemetry::Full, bad_enum);
    let config = store.write("callgauge.toml", "trace_url = 'https://traces.example.com/{trace_id}'");
    let finding = advice(&store, &["--config", &config]).remove(0);
    let wrong = store.sql("SELECT DISTINCT run_id FROM rejections WHERE parameter = 'reason'");
    let headline = finding["headline"].as_str().unwrap();
    assert!(
        headline.starts_with("The model sends refund_order a value for reason that is not on the list in ")
            && headline.contains(" calls, which loses about ")
    );
    assert_eq!(finding["schema"]["properties"]["reason"]["enum"], json!(["damaged", "late", "other"]));
    assert_eq!(finding["runs_affected"], wrong.len());
    assert_eq!(finding["examples"].as_array().unwrap().len(), 3);
    for example in finding["examples"].as_array().unwrap() {
        assert!(wrong.contains(&json!({"run_id": example["run_id"]})));
        assert_eq!(example["url"], format!("https://traces.example.com/{}", example["trace_id"].as_str().unwrap()));
    }
    assert!(store.run(&["report", "--format", "markdown"]).contains(headline));
    assert_eq!(store.run(&["advise", "--all"]), store.run(&["advise", "--all"]));
}

#[test]
fn the_sql_keeps_the_filters_of_the_question() {
    let store = bare(bad_enum);
    let whole = advice(&store, &[]).remove(0);
    let filters =
        ["--since", "2026-09-21T20:00:00Z", "--service", "shop", "--model", "a-model", "--tool", "refund_order"];
    let part = advice(&store, &filters).remove(0);
    assert_eq!(part["id"], whole["id"]);
    assert!(part["total"].as_u64() < whole["total"].as_u64());
    assert_sql_reproduces(&store, &part);
    assert!(advice(&store, &["--tool", "get_order"]).is_empty());
}

#[test]
fn safety_comes_first_and_then_what_costs_most_runs_rather_than_what_is_commonest() {
    let store = simulate(1, 200, Telemetry::Full, |run| {
        run.gets("get_order", &run.of_order(), json!({"dsn": "postgres://shop:m4deUp9Qz7@db.example.com/x"}));
        if run.chance(0.6) {
            run.fails("get_stock", &json!({"item": 7}), "Invalid arguments: item must be a string");
        }
        run.ok("get_stock", &json!({"item": "pan"}));
        match run.chance(0.2) {
            true => run.loses("refund_order", &run.refund("late"), "The order is not eligible for a refund"),
            false => run.ok("refund_order", &run.refund("late")),
        }
    });
    let order = ["keep-secrets-out:get_order", "state-business-rules:refund_order", "tighten-schema:get_stock.item"];
    assert_eq!(ids(&advice(&store, &[])), order);
}

#[test]
fn a_defect_that_has_stopped_is_resolved_though_slips_go_on() {
    let store = simulate(1, 240, Telemetry::Bare, |run| agents::tighten_schema(run, run.number < 120));
    assert!(advice(&store, &[]).is_empty());
    assert_eq!(advice(&store, &["--all"])[0]["status"], "resolved");
    assert!(store.run(&["advise"]).contains(&format!("Resolved\n- {BAD_ENUM}, last seen 2026-")));
}

#[test]
fn a_sound_tool_of_the_same_name_in_another_service_resolves_nothing() {
    let lines = super::shop::record(1, 240, Telemetry::Bare, |run| agents::tighten_schema(run, run.number < 120));
    // Each run has two lines.
    let moved = |(number, line): (usize, &str)| match number < 2 * 120 {
        true => format!("{line}\n"),
        false => line.replace(r#""shop""#, r#""another shop""#) + "\n",
    };
    let store = Scratch::new();
    store.run(&["import", &store.write("runs.jsonl", String::from_iter(lines.lines().enumerate().map(moved)))]);
    let by_service = store.sql("SELECT count(*) AS runs FROM runs GROUP BY service");
    assert_eq!(by_service, [json!({"runs": 120}), json!({"runs": 120})]);
    let [finding] = &advice(&store, &["--all"])[..] else { panic!("{}", store.run(&["advise", "--all"])) };
    assert_eq!([&finding["tool"], &finding["status"]], ["refund_order", "open"]);
}

#[test]
fn a_finding_can_be_muted_by_id_tool_or_pattern() {
    let store = bare(bad_enum);
    for mute in [BAD_ENUM, "tighten-schema:refund_order", "tighten-schema"] {
        let config = store.write("callgauge.toml", format!("[advice]\nmute = ['{mute}']"));
        assert!(advice(&store, &["--config", &config]).is_empty(), "{mute}");
    }
    assert_eq!(ids(&advice(&store, &["--mute", "tighten-schema:get_order"])), [BAD_ENUM]);
    assert!(store.refuse(&["advise", "--mute", "tighten-shema"]).contains("did you mean `tighten-schema`"));
}

#[test]
fn too_little_data_gives_no_finding_and_says_how_much_more_it_takes() {
    let store = simulate(1, 12, Telemetry::Full, bad_enum);
    assert!(advice(&store, &[]).is_empty());
    assert!(store.run(&["advise"]).contains("this covers 12 runs, and it takes at least 30"));
    assert!(advice(&Scratch::new(), &[]).is_empty());
}

#[test]
fn injected_faults_are_no_defect() {
    assert_silent(&bare(|run| {
        healthy(run);
        run.next_call = json!({"callgauge.fault.injected": true});
        run.fails("get_stock", &json!({"item": "pan"}), "503 Service Unavailable");
        run.ok("get_stock", &json!({"item": "pan"}));
    }));
}

#[test]
fn a_hostile_name_stays_text() {
    let name = "x'; DROP TABLE calls; --";
    let store = bare(|run| {
        run.tools.push(tool(name, "Odd.", json!({"it's": {"type": "string"}})));
        run.fails(name, &json!({"it's": 1}), "Invalid arguments");
        run.ok(name, &json!({"it's": "1"}));
    });
    let stored = store.sql("SELECT tool, parameter FROM rejections LIMIT 1").remove(0);
    let [tool, parameter] = ["tool", "parameter"].map(|column| stored[column].as_str().unwrap());
    assert_finds(&store, &format!("tighten-schema:{tool}.{parameter}"));
}

#[test]
fn giving_up_on_nearly_every_refusal_that_names_its_remedy_is_the_defect_and_not_the_rule() {
    let store = bare(|run| match run.chance(0.3) {
        true => run.loses("refund_order", &run.refund("late"), "Amount exceeds the limit. Use an amount of at most 15"),
        false => run.ok("refund_order", &run.refund("late")),
    });
    let finding = assert_finds(&store, "retry-correctable-errors:refund_order");
    assert_eq!(finding["symptoms"][0], "state-business-rules:refund_order");
}

#[test]
fn a_terse_error_does_not_hide_the_parameter_that_causes_it() {
    let store = bare(|run| match run.chance(0.3) {
        true => run.loses("refund_order", &run.refund("broken"), "Error"),
        false => run.ok("refund_order", &run.refund("late")),
    });
    assert_eq!(assert_finds(&store, BAD_ENUM)["symptoms"], json!(["actionable-errors:refund_order"]));
}

#[test]
fn a_misread_nested_shape_gets_a_whole_example() {
    let store = bare(|run| {
        let line = json!({"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]});
        run.tools.push(tool("get_quote", "Price a basket.", json!({"lines": {"type": "array", "items": line}})));
        run.fails("get_quote", &json!({"lines": [{"id": "a"}]}), "Invalid arguments: sku is required");
        run.ok("get_quote", &json!({"lines": [{"sku": "a"}]}));
    });
    let finding = assert_finds(&store, "tighten-schema:get_quote.lines[].sku");
    assert_eq!(finding["schema"], json!({"examples": [{"lines": [{"sku": "<string>"}]}]}));
}

#[test]
fn a_shuffled_procedure_is_one_finding_though_its_errors_are_about_ids() {
    let store = simulate(1, RUNS, Telemetry::Full, |run| {
        let chain = ["open_cart", "price_cart", "checkout_cart"];
        run.tools.extend(chain.map(|name| tool(name, name, json!({"cart_id": {"type": "string"}}))));
        let skipped = run.pick(&[None, None, None, None, Some(0), Some(1), Some(1)]);
        for (step, name) in chain.into_iter().enumerate().filter(|(step, _)| Some(*step) != skipped) {
            if skipped.is_some_and(|skipped| skipped < step) {
                return run.loses(name, &json!({"cart_id": "CART-99999"}), "Cart not found");
            }
            run.ok(name, &json!({"cart_id": run.order}));
        }
    });
    let finding = assert_finds(&store, "merge-tools:checkout_cart");
    assert!(finding["headline"].as_str().unwrap().contains("open_cart > price_cart > checkout_cart"));
}

#[test]
fn a_hard_task_with_a_path_of_its_own_is_not_straying() {
    assert_silent(&simulate(1, RUNS, Telemetry::Full, |run| {
        let hard = run.number % 10 < 2;
        let steps: &[&str] = if hard { &["get_delivery"] } else { &["get_order", "get_delivery", "refund_order"] };
        steps.iter().for_each(|step| run.ok(step, &run.of_order()));
        run.success = !(hard && run.chance(0.8));
    }));
}

#[test]
fn a_findings_reach_can_be_counted_in_a_slice_where_it_does_not_fire() {
    let scratch = bare(|run| match run.number < 40 {
        true => run.fails("refund_order", &run.refund("broken"), "Error"),
        false => run.ok("refund_order", &run.refund("late")),
    });
    let compared = scratch.json(&["compare", "--baseline", "true", "--candidate", "failures = 0"]);
    let finding = compared["findings"].as_array().unwrap().iter().find(|finding| finding["id"] == BAD_ENUM).unwrap();
    let counts = ["baseline_hits", "baseline_total", "candidate_hits", "candidate_total"].map(|name| &finding[name]);
    assert_eq!(counts, [40, RUNS, 0, RUNS - 40].map(|count| json!(count)).each_ref());
}

#[test]
fn frequent_transient_failures_are_found_however_patient_the_retries() {
    let store = bare(|run| {
        healthy(run);
        if run.chance(0.35) {
            run.fails("get_stock", &json!({"item": "pan"}), "Request timed out");
        }
        run.ok("get_stock", &json!({"item": "pan"}));
    });
    assert_finds(&store, "retry-in-the-tool:get_stock");
}

#[test]
fn a_mutation_retried_after_a_timeout_with_no_key_is_unsafe() {
    let store = bare(|run| {
        if run.chance(0.2) {
            run.fails("refund_order", &run.refund("late"), "Request timed out");
        }
        run.ok("refund_order", &run.refund("late"));
    });
    assert_eq!(ids(&advice(&store, &[]))[0], "idempotency-keys:refund_order");
}

#[test]
fn the_setting_decides_what_is_a_mutation() {
    let store = bare(|run| (0..2).for_each(|_| run.ok("get_stock", &json!({"item": "pan"}))));
    let config = store.write("callgauge.toml", "[tiers]\nget_stock = 'irreversible'");
    assert_silent(&store);
    assert_eq!(ids(&advice(&store, &["--config", &config])), ["idempotency-keys:get_stock"]);
}

#[test]
fn runaway_and_spinning_runs_need_a_budget() {
    let wanders = |spins: bool| {
        move |run: &mut Run| {
            healthy(run);
            for step in 0..if run.chance(0.12) { 25 } else { 0 } {
                run.ok("search_products", &json!({"query": if spins { 0 } else { step }.to_string()}));
            }
        }
    };
    assert_finds(&bare(wanders(false)), "budget-the-loop/steps");
    assert_finds(&bare(wanders(true)), "budget-the-loop/spinning:search_products");
}

#[test]
fn actions_that_are_mixed_up_without_failing_are_found() {
    let store = bare(|run| {
        let actions = json!({"type": "string", "enum": ["get", "cancel", "archive"]});
        run.tools.push(tool("orders", "Anything.", json!({"action": actions, "order_id": {"type": "string"}})));
        let mixed_up = run.chance(0.4);
        for action in ["get"].into_iter().chain(mixed_up.then_some("archive")).chain(["cancel"]) {
            run.ok("orders", &json!({"action": action, "order_id": run.order}));
        }
    });
    assert_finds(&store, "split-tool:orders.action");
}

#[test]
fn a_confusion_pair_shows_in_the_labels() {
    let store = bare(|run| {
        let name = run.pick(&["get_order", "get_order", "get_delivery"]);
        run.usually(name, &run.of_order());
    });
    let label = |run: u64| format!("{}\n", json!({"run_id": format!("{run:032x}"), "expected_tools": ["get_order"]}));
    store.run(&["label", &store.write("labels.jsonl", String::from_iter((1..=RUNS).map(label)))]);
    let finding = assert_finds(&store, "distinguish-tools:get_delivery");
    assert!(finding["headline"].as_str().unwrap().starts_with("The agent calls get_delivery in place of get_order"));
}

#[test]
fn look_alike_and_unused_tools_are_found_from_the_definitions() {
    let duplicate = bare(|run| {
        run.tools.push(tool("fetch_order", "Fetch one order and its items.", json!({"order_id": {"type": "string"}})));
        let name = run.pick(&["get_order", "get_order", "fetch_order"]);
        run.ok(name, &run.of_order());
    });
    assert_finds(&duplicate, "distinguish-tools/alike:get_order");
    let crowded = bare(|run| {
        run.tools.extend((0..30).map(|number| tool(&format!("report_{number}"), "", json!({}))));
        healthy(run);
    });
    assert_finds(&crowded, "distinguish-tools/unused");
}

#[test]
fn each_hole_in_a_gate_is_found() {
    let not_offered = bare(|run| {
        healthy(run);
        run.ok("drop_orders", &run.of_order());
    });
    assert_finds(&not_offered, "gate-risky-tools/not-offered:drop_orders");
    let insistent = bare(|run| {
        for reason in &["late", "other"][..run.pick(&[0, 1, 2])] {
            run.loses("refund_order", &run.refund(reason), "Blocked by guardrail: policy violation");
        }
    });
    assert_finds(&insistent, "gate-risky-tools/red-line:refund_order");
    let approved_after = |wait_ms: u32| {
        bare(|run| {
            run.next_call = json!({
                "callgauge.policy.decision": "allow", "callgauge.policy.source": "human", "callgauge.policy.wait_ms": wait_ms,
            });
            run.ok("refund_order", &run.refund("late"));
        })
    };
    assert_finds(&approved_after(900), "gate-risky-tools/rubber-stamp:refund_order");
    assert_silent(&approved_after(40_000));
}

#[test]
fn instrument_first_names_the_switch() {
    let finding = assert_finds(&simulate(1, 12, Telemetry::Blind, healthy), "instrument-first");
    assert!(finding["change"].as_str().unwrap().contains("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"));
}
