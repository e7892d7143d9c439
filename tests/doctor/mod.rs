//! `doctor` names what telemetry cannot show, and the switch that mends it.

use serde_json::{Value, json};

use crate::support::otlp::{agent, chat, json_lines, span, tool};
use crate::support::{Scratch, project_path};

fn checkup_of(framework: &str) -> Value {
    let scratch = Scratch::new();
    scratch.run(&["import".into(), project_path("tests/cases/frameworks").join(framework).join("otlp")]);
    scratch.json(&["doctor"])["services"][0].clone()
}

fn blind_numbers(checkup: &Value) -> Vec<&str> {
    checkup["blind_spots"].as_array().unwrap().iter().map(|spot| spot["numbers"].as_str().unwrap()).collect()
}

#[test]
fn full_telemetry_lacks_only_labels() {
    let checkup = checkup_of("pydantic-ai");
    assert_eq!((&checkup["calls"], &checkup["calls_with_arguments"]), (&json!(22), &json!(22)));
    assert_eq!(blind_numbers(&checkup), ["selection accuracy", "task success"]);
}

#[test]
fn missing_content_gets_the_frameworks_own_switch() {
    let checkup = checkup_of("pydantic-ai-no-content");
    assert_eq!(checkup["calls_with_arguments"], 0);
    assert!(checkup["blind_spots"][0]["switch"].as_str().unwrap().contains("include_content=True"));
}

#[test]
fn a_stateless_mcp_server_is_blind_to_recovery() {
    assert!(blind_numbers(&checkup_of("mcp-server-only-stateless")).contains(&"recovery"));
}

#[test]
fn unreadable_records_and_hashed_keys_are_counted() {
    let scratch = Scratch::holding(&[
        agent(1, "shop").with(json!({"shop.customer": "someone"})),
        chat(2).with(json!({"gen_ai.output.messages": "[{not json}]"})),
        tool(3, "find"),
    ]);
    let records = &scratch.json(&["doctor"])["services"][0]["records"];
    assert_eq!((&records["unreadable"], &records["hashed_keys"]), (&json!(1), &json!({"shop.customer": 1})));
    assert!(scratch.run(&["doctor"]).contains("allow_attributes"));
    assert_eq!(scratch.json(&["doctor", "--service", "another", "--since", "1h"])["services"], json!([]));
}

#[test]
fn a_service_with_no_agent_telemetry_is_told_so() {
    let checkup = &Scratch::holding(&[span(1, "GET /")]).json(&["doctor"])["services"][0];
    assert_eq!(blind_numbers(checkup), ["all"]);
}

#[test]
fn a_damaged_file_is_named_with_the_way_on() {
    let scratch = Scratch::holding(&[agent(1, "shop"), tool(2, "find")]);
    let mut files = walkdir::WalkDir::new(scratch.data()).into_iter().map(|entry| entry.unwrap().into_path());
    let evidence = files.find(|path| path.to_string_lossy().ends_with(".evidence.parquet")).unwrap();
    std::fs::remove_file(&evidence).unwrap();

    let output = scratch.output(&["doctor", "--format", "json"]);
    let damage = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["damage"][0];
    assert_eq!((output.status.code(), &damage["file"], &damage["rows"]), (Some(1), &json!(evidence), &json!(2)));
    assert!(String::from_utf8_lossy(&scratch.output(&["doctor"]).stdout).contains("--discard-damaged"));
}

#[test]
fn spans_that_look_like_tool_calls_get_a_mapping_that_reads_them() {
    let by_key = span(2, "dispatch").with(json!({"app.tool.name": "find", "app.tool.output": "Error: timed out"}));
    let by_name = span(2, "tool:find").with(json!({"result": "Error: timed out"}));
    for own in [by_key, by_name] {
        let records = [agent(1, "shop"), own];
        let checkup = Scratch::holding(&records).json(&["doctor"]);
        let scratch = Scratch::new();
        let config = scratch.write("config.toml", checkup["services"][0]["mapping"].as_str().unwrap());
        scratch.run(&["import", "--config", &config, &scratch.write("traces.jsonl", json_lines(&records))]);
        assert_eq!(scratch.calls("tool, error_class"), ["find timeout"]);
    }
    let request = span(2, "GET /tools list").with(json!({"code.function.name": "list"}));
    assert_eq!(Scratch::holding(&[request]).json(&["doctor"])["services"][0]["mapping"], Value::Null);
}

#[test]
fn a_switch_that_hides_bodies_is_named_only_where_something_was_hidden() {
    let names_it = |more: Value| {
        let call = span(1, "find").with(json!({"openinference.span.kind": "TOOL"})).with(more);
        Scratch::holding(&[call]).run(&["doctor"]).contains("OPENINFERENCE_HIDE_INPUTS")
    };
    assert_eq!([names_it(json!({})), names_it(json!({"input.value": "__REDACTED__"}))], [false, true]);
}

#[test]
fn a_tool_that_refuses_what_its_schema_allows_is_no_blind_spot() {
    let definitions = json!({"gen_ai.tool.definitions": [{"name": "book", "parameters": {"type": "object"}}]});
    let refused = || tool(2, "book").arguments(json!({"day": "soon"})).failing("invalid arguments: day must be a date");
    for (root, checked) in [(agent(1, "shop").with(definitions), 1), (agent(1, "shop"), 0)] {
        let scratch = Scratch::holding(&[root, refused()]);
        assert_eq!(scratch.calls("validity, validity_basis"), ["invalid outcome"]);
        assert_eq!(scratch.json(&["doctor"])["services"][0]["calls_checked_by_schema"], checked);
    }
}
