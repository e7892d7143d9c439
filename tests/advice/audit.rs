//! The audit of tool definitions.

use serde_json::{Value, json};

use super::shop::{Telemetry, healthy, simulate};
use crate::support::Scratch;

/// A read-only tool with nothing to say against it, but for `changes`.
fn tool(name: &str, changes: Value) -> Value {
    let mut tool = json!({
        "name": name,
        "description": format!("The one way to {name}."),
        "inputSchema": {"type": "object"},
        "outputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": true},
    });
    tool.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    tool
}

fn taking(name: &str, parameter: &str, schema: Value) -> Value {
    tool(name, json!({"inputSchema": {"type": "object", "properties": {parameter: schema}}}))
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn flaws(tools: &[Value]) -> Vec<String> {
    let scratch = Scratch::new();
    let flaws = scratch.json(&["audit", &scratch.write("tools.json", json!({"tools": tools}).to_string())]);
    let line = |flaw: &Value| format!("{} {}", flaw["check"].as_str().unwrap(), flaw["tool"].as_str().unwrap());
    flaws.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn each_flaw_is_found_once_and_the_most_serious_come_first() {
    let writes = json!({"annotations": {"readOnlyHint": false}});
    let tools = [
        tool("get_weather", json!({"outputSchema": null})),
        tool("get_manual", json!({"description": "Very long. ".repeat(200)})),
        tool("get_form", json!({"inputSchema": {"type": "object", "required": ["a", "b", "c", "d", "e", "f"]}})),
        taking("get_user", "who", json!({"type": "string"})),
        taking("get_places", "radius", json!({"type": "number", "description": "How far to look."})),
        taking("get_flights", "date", text("The day of travel.")),
        tool("get_invoice", json!({})),
        tool("fetch_invoice", json!({})),
        taking("list_cases", "state", text("One of open, closed or spam.")),
        taking("accounts", "action", json!({"type": "string", "enum": ["create", "delete"]})),
        tool("delete_user", json!({"annotations": {}})),
        tool("charge_card", writes),
        taking("query_books", "sql", text("What to run.")),
    ];
    let expected = [
        "raw-input query_books",
        "no-idempotency charge_card",
        "unmarked-side-effect delete_user",
        "several-verbs accounts",
        "missing-enum list_cases",
        "near-duplicate fetch_invoice",
        "no-format-or-unit get_places",
        "no-format-or-unit get_flights",
        "no-description get_user",
        "many-required get_form",
        "long-description get_manual",
        "no-output-schema get_weather",
    ];
    assert_eq!(flaws(&tools), expected);
}

#[test]
fn near_misses_are_no_flaws() {
    let tools = [
        taking("search_books", "query", text("Words of the title.")),
        taking("get_city", "postal_code", text("Such as 75001, 10115 or 00184.")),
        taking("list_events", "action", json!({"type": "string", "enum": ["created", "deleted"]})),
        taking("get_places", "radius", json!({"type": "number", "description": "In metres."})),
        taking("get_flights", "date", text("YYYY-MM-DD.")),
        tool("charge_card", json!({"annotations": {"readOnlyHint": false, "idempotentHint": true}})),
        tool(
            "get_user",
            json!({
                "description": "Get a user.\n\nArgs:\n    who: the login name",
                "inputSchema": {"type": "object", "properties": {"who": {"type": "string"}}},
            }),
        ),
    ];
    assert_eq!(flaws(&tools), [""; 0]);
}

#[test]
fn five_thousand_copies_are_one_group_of_duplicates() {
    let copy = |number| tool(&format!("server_{number}.get_page"), json!({"description": "Get a page."}));
    assert_eq!(flaws(&Vec::from_iter((0..5_000).map(copy))), ["near-duplicate server_0.get_page"]);
}

#[test]
fn without_a_file_the_definitions_come_from_the_traces() {
    let store = simulate(1, 3, Telemetry::Bare, healthy);
    let page = store.run(&["audit"]);
    assert!(page.starts_with("6 tools") && page.contains("refund_order: a retry would refund again"), "{page}");
    assert!(store.refuse(&["audit", "--tool", "refund_ordr"]).contains("did you mean `refund_order`"));
    assert!(Scratch::new().refuse(&["audit"]).contains("no tool definitions"));
}
