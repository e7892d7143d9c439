//! What is said of a first few runs.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{agent, chat, tool};

/// In each run, one tool fails and is not tried again, one fails and then works, and one gets an injected fault.
fn store_of(runs: u64) -> Scratch {
    let run = |trace| {
        [
            agent(1, "shop").during(1.0, 99.0),
            tool(2, "get_stock").failing("request timed out").during(2.0, 3.0),
            tool(3, "get_order").failing("order not found").during(4.0, 5.0),
            tool(4, "get_stock").result(json!("seven")).during(6.0, 7.0),
            tool(5, "get_rates")
                .failing("unavailable")
                .with(json!({"callgauge.fault.injected": true}))
                .during(8.0, 9.0),
        ]
        .map(|record| record.trace(trace))
    };
    Scratch::holding(&Vec::from_iter((1..=runs).flat_map(run)))
}

fn early_failures(store: &Scratch, filters: &[&str]) -> Vec<Value> {
    store.json(&[&["report"], filters].concat())["advice"]["early_failures"].as_array().unwrap().clone()
}

#[test]
fn too_few_runs_for_findings_still_name_each_real_failure_with_the_unrecovered_first() {
    let store = store_of(2);
    let [unrecovered, recovered] = &early_failures(&store, &[])[..] else { panic!("{}", store.run(&["report"])) };
    let headline = r#"get_order failed in 2 calls (not_found) with "order not found", and the next attempt did not fix it in 2 runs"#;
    assert_eq!((&unrecovered["headline"], &unrecovered["pattern"]), (&json!(headline), &Value::Null));
    let headline = r#"get_stock failed in 2 calls (timeout) with "request timed out""#;
    assert_eq!((&recovered["headline"], &recovered["pattern"]), (&json!(headline), &json!("retry-in-the-tool")));

    assert!(store.run(&["show", unrecovered["run_id"].as_str().unwrap()]).contains("get_order"));
    assert!(store.run(&["advise"]).contains("get_order failed in 2 calls"));
    assert_eq!(early_failures(&store, &["--tool", "get_stock"]), std::slice::from_ref(recovered));
}

#[test]
fn the_schema_is_blamed_only_where_the_arguments_kept_to_it() {
    let change_where_days_is = |kind: &str| {
        let schema = json!({"type": "object", "properties": {"days": {"type": kind}}});
        let offered = json!({"gen_ai.tool.definitions": [{"name": "renew", "parameters": schema}]});
        let store = Scratch::holding(&[
            agent(1, "library").during(1.0, 9.0),
            chat(2).with(offered).asking(&[("a", "renew", json!({"days": "7"}))]).during(2.0, 3.0),
            tool(3, "renew").call_id("a").failing("invalid argument: days must be an integer").during(4.0, 5.0),
        ]);
        early_failures(&store, &[])[0]["change"].to_string()
    };
    assert!(change_where_days_is("integer").contains("strict mode"));
    assert!(change_where_days_is("string").contains("Make the schema say"));
}

#[test]
fn findings_take_their_place_once_there_are_enough_runs() {
    assert!(!early_failures(&store_of(29), &[]).is_empty());
    assert!(early_failures(&store_of(30), &[]).is_empty());
}
