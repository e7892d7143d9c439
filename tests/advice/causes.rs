//! One cause gives one finding, with a remedy that fits, and what is wrong now comes first.

use serde_json::{Value, json};

use super::findings::bare;
use super::shop::{Run, Telemetry, healthy, simulate, tool};
use super::{RUNS, advice, assert_finds, assert_silent, assert_sql_reproduces, ids};

const LOOK_UPS: [(&str, &str); 3] = [("get_order", "order_id"), ("get_stock", "item"), ("search_products", "query")];

fn change(finding: &Value) -> &str {
    finding["change"].as_str().unwrap()
}

#[test]
fn one_model_that_sends_many_tools_the_wrong_type_is_one_finding() {
    let store = bare(|run| {
        run.model = if run.number % 3 == 0 { "small" } else { "large" };
        for (name, parameter) in LOOK_UPS {
            if run.model == "small" {
                run.fails(name, &json!({parameter: 7}), "Invalid arguments: a string is expected");
            }
            run.ok(name, &json!({parameter: "7"}));
        }
    });
    let finding = assert_finds(&store, "tighten-schema/type");
    assert_eq!(finding["tools"], json!(LOOK_UPS.map(|(name, _)| name)));
    assert_eq!([&finding["tool"], &finding["models"]], [&Value::Null, &json!(["small"])]);
}

#[test]
fn one_model_that_leaves_out_a_parameter_of_each_tool_is_one_finding() {
    let store = bare(|run| {
        run.model = if run.number % 3 == 0 { "small" } else { "large" };
        for (name, parameter) in LOOK_UPS {
            if run.model == "small" {
                run.fails(name, &json!({}), &format!("Invalid arguments: {parameter} is required"));
            }
            run.ok(name, &json!({parameter: "7"}));
        }
    });
    assert_eq!(assert_finds(&store, "tighten-schema/required")["models"], json!(["small"]));
}

#[test]
fn a_few_runs_that_meet_one_error_again_and_again_and_find_their_way_are_no_loop() {
    let store = simulate(1, RUNS, Telemetry::Full, |run| {
        for attempt in (0..8).filter(|_| run.number % 14 == 0).collect::<Vec<_>>() {
            run.fails("search_products", &json!({"query": attempt.to_string()}), "The catalogue has no index yet");
        }
        run.ok("search_products", &json!({"query": "pan"}));
    });
    assert_eq!(ids(&advice(&store, &[])).len(), 1);
    assert_eq!(advice(&store, &[])[0]["problem"], "recurring-error");
}

#[test]
fn refusals_of_later_attempts_are_in_the_evidence() {
    let store = bare(|run| {
        if run.number % 3 == 0 {
            for reason in ["late", "damaged"] {
                run.fails("refund_order", &run.refund(reason), "The order is not eligible for a refund");
            }
        }
        run.ok("refund_order", &run.refund("other"));
    });
    let finding = assert_finds(&store, "state-business-rules:refund_order");
    assert!(finding["count"] == 40 && finding["evidence"].to_string().contains("it refuses 80 calls"), "{finding:#}");
}

#[test]
fn a_headline_quotes_no_error_that_is_all_masks() {
    let store = bare(|run| match run.number % 3 {
        0 => run.fails("get_stock", &json!({"item": "pan"}), "qzx.vrk.NullPointerException\n\tat qzx.V.k(V.java:3)"),
        _ => run.ok("get_stock", &json!({"item": "pan"})),
    });
    let finding = assert_finds(&store, "repair-the-tool/crash:get_stock");
    assert!(!finding["headline"].as_str().unwrap().contains("\"…\""), "{finding:#}");
}

#[test]
fn three_failures_do_not_make_a_tool_broken() {
    assert_silent(&bare(|run| match run.number % 40 {
        0 => run.fails("get_stock", &json!({"item": "pan"}), "403 Forbidden"),
        _ => run.ok("get_order", &run.of_order()),
    }));
}

#[test]
fn one_parameter_of_several_tools_is_one_finding() {
    let store = bare(|run| {
        for name in ["get_order", "get_delivery"] {
            if run.chance(0.3) {
                run.fails(name, &json!({}), "Invalid arguments: order_id is required");
            }
            run.ok(name, &run.of_order());
        }
    });
    assert_eq!(assert_finds(&store, "tighten-schema:*.order_id")["models"], json!([]));
}

#[test]
fn one_source_of_secrets_is_one_finding_and_a_log_in_tools_own_token_is_none() {
    let store = bare(|run| {
        run.tools.push(tool("log_in", "Starts a session.", json!({})));
        run.gets("log_in", &json!({}), json!({"access_token": "q8Zt3mW0vK7nB2xL9cR4"}));
        for (name, parameter) in &LOOK_UPS[..2] {
            run.gets(name, &json!({*parameter: "7"}), json!({"dsn": "postgres://shop:m4deUp9Qz7@db.example.com/x"}));
        }
    });
    assert_eq!(assert_finds(&store, "keep-secrets-out/url-password")["tools"], json!(["get_order", "get_stock"]));
}

#[test]
fn tools_that_are_broken_in_one_way_are_one_finding() {
    let store = bare(|run| {
        run.ok("get_order", &run.of_order());
        LOOK_UPS[1..]
            .iter()
            .for_each(|(name, parameter)| run.fails(name, &json!({*parameter: "7"}), "401 The API key is revoked"));
    });
    assert_eq!(assert_finds(&store, "repair-the-tool")["problem"], "tool-broken");
}

#[test]
fn a_crash_is_the_tools_fault_unless_the_model_wrote_the_code() {
    let crashing = |name: &'static str, errors: &'static [&'static str]| {
        bare(move |run| {
            run.tools.push(tool(name, "Does sums.", json!({"text": {"type": "string"}})));
            if run.number % 3 == 0 {
                run.fails(name, &json!({"text": "a"}), errors[run.number as usize / 3 % errors.len()]);
            }
            run.ok(name, &json!({"text": "b"}));
        })
    };
    const ERRORS: &[&str] = &[
        "KeyError: 'total'",
        "IndexError: list index out of range",
        "ZeroDivisionError: division by zero",
        "AttributeError: 'NoneType' object has no attribute 'rows'",
        "NameError: name 'rows' is not defined",
    ];
    assert_finds(&crashing("get_totals", ERRORS), "repair-the-tool/crash:get_totals");
    assert_silent(&crashing("run_python", ERRORS));
}

#[test]
fn a_tool_is_charged_only_with_its_own_unrecovered_failures() {
    let store = bare(|run| {
        run.fails("refund_order", &run.refund("broken"), "Invalid arguments: reason is not allowed");
        run.ok("refund_order", &run.refund("late"));
        run.fails("get_stock", &json!({"item": "pan"}), "500 Internal Server Error");
    });
    let findings = advice(&store, &[]);
    assert_eq!(ids(&findings), ["repair-the-tool:get_stock", "tighten-schema:refund_order.reason"]);
    assert_eq!([&findings[0]["runs_unrecovered"], &findings[1]["runs_unrecovered"]], [RUNS, 0]);
}

#[test]
fn runs_lost_have_an_interval_and_are_not_estimated_from_another_model() {
    let losing = |is_affected: fn(&mut Run) -> bool| {
        let store = simulate(1, RUNS, Telemetry::Full, |run| match is_affected(run) {
            true => run.loses("refund_order", &run.refund("late"), "The order is not eligible for a refund"),
            false => run.ok("refund_order", &run.refund("late")),
        });
        let finding = assert_finds(&store, "state-business-rules:refund_order");
        ["runs_lost_low", "runs_lost", "runs_lost_high"].map(|key| finding[key].as_f64())
    };
    let [low, lost, high] = losing(|run| run.number % 3 == 0).map(Option::unwrap);
    assert!(25.0 < low && low < lost && lost <= high && high <= 40.0, "{low} {lost} {high}");
    let of_one_model = losing(|run| {
        run.model = if run.number % 3 == 0 { "small" } else { "large" };
        run.model == "small"
    });
    assert_eq!(of_one_model, [None; 3]);
}

#[test]
fn a_tool_that_has_just_broken_comes_before_a_lasting_fault() {
    let store = simulate(1, 600, Telemetry::Bare, |run| {
        if run.number % 4 == 0 {
            run.fails("refund_order", &run.refund("broken"), "Invalid arguments: reason is not allowed");
        }
        run.ok("refund_order", &run.refund("late"));
        match run.number >= 588 {
            true => run.fails("get_stock", &json!({"item": "pan"}), "500 Internal Server Error"),
            false => run.ok("get_stock", &json!({"item": "pan"})),
        }
    });
    let findings = advice(&store, &[]);
    assert_eq!(ids(&findings), ["repair-the-tool:get_stock", "tighten-schema:refund_order.reason"]);
    assert!(findings[0]["headline"].as_str().unwrap().starts_with("get_stock fails in all 12 calls since 2026-"));
    assert_sql_reproduces(&store, &findings[0]);
}

#[test]
fn a_read_that_takes_bad_arguments_is_not_unsafe_and_a_repeated_update_is_no_fault() {
    let lenient = bare(|run| run.ok("get_stock", &json!({"item": 7})));
    assert_eq!(assert_finds(&lenient, "tighten-schema:get_stock.item")["safety"], false);
    assert_silent(&bare(|run| {
        run.tools.push(tool("update_order", "Sets the state.", json!({"order_id": {"type": "string"}})));
        (0..2).for_each(|_| run.ok("update_order", &run.of_order()));
    }));
}

#[test]
fn a_remedy_fits_the_definition_and_the_calls() {
    let text = json!({"type": "string"});
    let paged = bare(|run| {
        run.tools.push(tool("list_items", "Lists.", json!({"kind": text, "per_page": {"type": "integer"}})));
        run.gets("list_items", &json!({"kind": "all"}), json!(vec!["a product"; 3_000]));
    });
    let finding = assert_finds(&paged, "trim-results:list_items");
    assert!(finding["schema"].is_null() && change(&finding).contains("`per_page`"), "{finding:#}");

    let beside = bare(|run| {
        let mut strict = tool("get_note", "Reads.", json!({"note_id": text}));
        strict["parameters"]["additionalProperties"] = json!(false);
        run.tools.push(strict);
        run.fails("get_note", &json!({"note_id": "7", "note_type": "memo"}), "Invalid arguments");
        run.ok("get_note", &json!({"note_id": "7"}));
    });
    assert!(!change(&assert_finds(&beside, "tighten-schema:get_note.note_type")).contains("renaming"));

    let contrary = bare(|run| {
        run.fails("get_stock", &json!({"item": "7"}), "Invalid arguments: item must be an integer");
        run.ok("get_stock", &json!({"item": "pan"}));
    });
    assert!(change(&assert_finds(&contrary, "tighten-schema:get_stock.item")).contains("its own schema allows"));
}

#[test]
fn shared_boilerplate_makes_no_look_alikes() {
    assert_silent(&bare(|run| {
        for thing in ["invoice", "parcel", "voucher"] {
            let description = format!(
                "Get the {thing}. Needs a signed session, counts towards the hourly quota, may answer from a cache that \
                 is five minutes old, and reports problems as a standard error object with status and message fields."
            );
            run.tools.push(tool(&format!("get_{thing}"), &description, json!({"id": {"type": "string"}})));
            run.ok(&format!("get_{thing}"), &json!({"id": "7"}));
        }
    }));
}

#[test]
fn a_search_that_nearly_always_finds_nothing_or_whose_runs_then_fail_is_found() {
    let searching = |share: f64, fails: bool| {
        simulate(1, RUNS, Telemetry::Full, move |run| {
            let found = !run.chance(share);
            run.gets("search_products", &json!({"query": "pan"}), json!({"items": vec!["pan"; usize::from(found)]}));
            run.success = found || !fails;
        })
    };
    let store = searching(0.9, false);
    assert_eq!(assert_finds(&store, "name-empty-results/no-data:search_products")["problem"], "empty-results");
    assert_eq!(store.sql("SELECT DISTINCT outcome FROM calls WHERE no_data"), [json!({"outcome": "ok"})]);
    assert_finds(&searching(0.3, true), "name-empty-results/no-data:search_products");
    assert_silent(&searching(0.3, false));
}

#[test]
fn a_heavy_tail_is_oversized_though_the_median_is_small() {
    let store = bare(|run| {
        healthy(run);
        let rows = if run.number % 15 == 0 { 20_000 } else { 3 };
        run.gets("search_products", &json!({"query": "all"}), json!(vec!["a product"; rows]));
    });
    assert_eq!(assert_finds(&store, "trim-results:search_products")["count"], 8);
}

#[test]
fn an_altered_id_is_a_bad_argument_and_a_write_on_an_id_from_nowhere_is_invented() {
    let altered = simulate(1, RUNS, Telemetry::Full, |run| match run.chance(0.3) {
        true => run.loses("get_order", &json!({"order_id": run.order.replacen('4', "", 1)}), "Order not found"),
        false => run.ok("get_order", &run.of_order()),
    });
    assert_eq!(assert_finds(&altered, "use-ids-from-results/altered:get_order.order_id")["problem"], "bad-arguments");

    let writing = |name: &'static str| {
        simulate(1, RUNS, Telemetry::Full, move |run| {
            run.tools.push(tool(name, "Keeps a basket.", json!({"basket_id": {"type": "string"}})));
            run.ok(name, &json!({"basket_id": "bas_7f3e21"}));
        })
    };
    assert_finds(&writing("update_basket"), "use-ids-from-results/written:update_basket.basket_id");
    assert_silent(&writing("create_basket"));
    assert_finds(&writing("add_item_to_basket"), "use-ids-from-results/written:add_item_to_basket.basket_id");
}

#[test]
fn a_kept_value_shows_wherever_its_rejection_does() {
    let store = crate::support::Scratch::new();
    let config = store.write("callgauge.toml", "privacy.keep_parameters = ['refund_order.reason']");
    let runs = super::shop::record(1, 40, Telemetry::Bare, |run| {
        run.fails("refund_order", &run.refund("mauve"), "Invalid arguments");
        run.ok("refund_order", &run.refund("late"));
    });
    store.run(&["import", &store.write("runs.jsonl", runs), "--config", &config]);
    let run = format!("{:032x}", 1);
    for command in
        [&["rejections"][..], &["show", &run], &["advise"], &["sql", "SELECT kept_values FROM calls LIMIT 2"]]
    {
        let output = store.run(command);
        assert!(output.contains("mauve") && !output.contains("ORD-"), "{output}");
    }
}

#[test]
fn a_finding_in_markdown_is_a_section_that_stands_by_itself() {
    let store = bare(|run| run.loses("refund_order", &run.refund("late"), "The `<b>` order is not eligible"));
    let ticket = store.run(&["advise", "repair-the-tool", "--format", "markdown"]);
    assert!(ticket.starts_with("## refund_order fails with ") && !ticket.contains('<'), "{ticket}");
    for part in ["\n- It shows in 120 of 120 calls", "\n**Change:** Repair", "`callgauge sql`", "\n    SELECT count"] {
        assert!(ticket.contains(part), "{ticket}");
    }
}
