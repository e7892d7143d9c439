//! The `[privacy]` section, from the file to the store.

use serde_json::json;

use crate::support::Scratch;
use crate::support::otlp::{agent, chat, json_lines, tool};

fn stored_with(settings: &str) -> (Scratch, String) {
    let schema =
        json!({"type": "object", "properties": {"ward": {"enum": ["cardiology"]}, "unit": {"type": "string"}}});
    let definitions = json!([{"name": "admit", "parameters": schema}]);
    let records = [
        agent(1, "desk").with(json!({"gen_ai.tool.definitions": definitions, "callgauge.run.id": "visit-ulm"})),
        tool(2, "admit")
            .with(json!({"tenant": "northwind"}))
            .arguments(json!({"ward": "oncology", "unit": "kelvin"}))
            .failing("no gurney left"),
    ];
    let scratch = Scratch::new();
    let (file, config) = (scratch.write("in.jsonl", json_lines(&records)), scratch.write("c.toml", settings));
    let stored = scratch.traces_of_importing(&file, &["--config", &config]);
    (scratch, stored)
}

fn found(stored: &str) -> Vec<&'static str> {
    let words = ["visit-ulm", "cardiology", "oncology", "kelvin", "northwind", "gurney"];
    words.into_iter().filter(|word| stored.contains(word)).collect()
}

#[test]
fn by_default_only_ids_and_definitions_stay() {
    assert_eq!(found(&stored_with("").1), ["visit-ulm", "cardiology"]);
}

#[test]
fn each_wider_setting_lets_through_what_it_names_and_no_more() {
    let wider = "[privacy]\nallow_attributes = ['tenant']\nkeep_parameters = ['admit.unit']\nwords = ['gurney']";
    assert_eq!(found(&stored_with(wider).1), ["visit-ulm", "cardiology", "kelvin", "northwind", "gurney"]);
}

#[test]
fn the_stricter_settings_remove_ids_and_listed_values_and_keep_the_verdicts() {
    let (scratch, stored) = stored_with("[privacy]\nhash_ids = true\ndrop_listed_values = true");
    assert_eq!(found(&stored), [""; 0]);
    assert_eq!(scratch.sql("SELECT parameter, rule FROM rejections"), [json!({"parameter": "ward", "rule": "enum"})]);
}

#[test]
fn a_sentence_in_place_of_a_tools_name_is_hashed_and_an_offered_or_misspelt_name_is_not() {
    let names = ["Ask Serper", "serch_ordrs", "get order", "search Zuleika diabetes"];
    let offered = json!({"gen_ai.tool.definitions": [{"name": names[0]}]});
    let calls = [0, 1, 2, 3].map(|at| (["a", "b", "c", "d"][at], names[at], json!({})));
    let records = [agent(1, "desk"), chat(2).with(offered).asking(&calls)];
    let scratch = Scratch::new();
    let stored = scratch.traces_of_importing(&scratch.write("in.jsonl", json_lines(&records)), &[]);
    assert!(!stored.to_lowercase().contains("zuleika"));
    assert_eq!(scratch.calls("tool")[..3], names[..3]);
    assert_eq!(scratch.calls("error_class")[1..], ["unknown_tool"; 3]);
}
