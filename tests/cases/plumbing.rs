//! A tool's spellings, a framework's own tools, and calls inside calls.

use serde_json::json;

use crate::support::Scratch;
use crate::support::otlp::{agent, chat, json_lines, span, tool};

#[test]
fn a_definition_is_found_under_any_spelling_of_its_tool() {
    let scratch = Scratch::new();
    let tools = scratch.write("tools.json", json!([{"name": "find", "inputSchema": {"required": ["id"]}}]).to_string());
    let names = ["mcp__shop__find", "mcp_shop_find", "find.__call__", "bulk_find"];
    let spans = names.into_iter().zip(2..).map(|(name, id)| tool(id, name).arguments(json!({})));
    scratch.run(&["import", "--tools", &tools, &scratch.write("traces.jsonl", json_lines(&Vec::from_iter(spans)))]);
    assert_eq!(scratch.calls("validity"), ["invalid", "invalid", "invalid", "valid"]);
}

#[test]
fn arguments_under_raw_are_malformed_unless_that_is_the_tools_own_parameter() {
    let broken = "{\"id\": ";
    let scratch = Scratch::holding(&[
        agent(1, "shop"),
        chat(2).asking(&[("a", "find", json!({"raw": broken})), ("b", "send", json!({"raw": "Dear Kim"}))]),
        tool(3, "send").call_id("b"),
        tool(4, "list").arguments(json!({"__unparsedToolInput": {"raw": broken, "len": 7}})).failing("failed"),
    ]);
    assert_eq!(scratch.calls("tool, validity"), ["find invalid", "send valid", "list invalid"]);
    assert_eq!(scratch.sql("SELECT DISTINCT rule FROM rejections"), [json!({"rule": "malformed_json"})]);
}

#[test]
fn a_stand_in_tool_reports_the_call_that_the_model_made() {
    let about = |tool: &str, error: &str| json!({"tool": tool, "error": error});
    let (unknown, malformed) = (about("fetch", "Unknown tool 'fetch'"), about("find", "JSON parsing failed"));
    let scratch = Scratch::holding(&[
        agent(1, "shop"),
        chat(2).asking(&[("a", "invalid", unknown.clone()), ("b", "invalid", malformed.clone())]),
        tool(3, "invalid").call_id("a").arguments(unknown),
        tool(4, "invalid").call_id("b").arguments(malformed),
    ]);
    assert_eq!(scratch.calls("tool, error_class"), ["fetch unknown_tool", "find invalid_arguments"]);
}

#[test]
fn a_structured_answer_is_no_call() {
    let asks = chat(3).under(2).asking(&[("a", "Parcel", json!({"bay": 1}))]);
    let chain = |name, key: &str, body| span(2, name).with(json!({"openinference.span.kind": "CHAIN", key: body}));
    let reply = json!({"type": "tool", "name": "Parcel", "tool_call_id": "a", "content": "Noted"});
    let request = json!({"type": "ai", "tool_calls": [{"id": "a", "name": "Parcel", "args": {}}]});
    let parameters = json!({"model_request_parameters": {"output_tools": [{"name": "Parcel"}]}});
    for naming in [
        chain("model", "output.value", json!({"messages": [reply], "structured_response": {"bay": 1}})),
        chain("PydanticToolsParser", "input.value", request),
        chat(4).with(parameters),
    ] {
        let scratch = Scratch::holding(&[agent(1, "shop"), asks.clone(), naming, tool(5, "submit")]);
        assert_eq!(scratch.calls("tool"), ["submit"]);
    }
}

#[test]
fn a_failure_inside_a_gateway_or_a_script_counts_once_on_the_inner_call() {
    let served =
        |id, name: &str| span(id, &format!("tools/call {name}")).with(json!({"mcp.method.name": "tools/call"}));
    let scratch = Scratch::holding(&[
        agent(1, "shop").with(json!({"gen_ai.tool.definitions": [{"name": "call_tool"}]})),
        chat(2).asking(&[("a", "call_tool", json!({"name": "find"}))]),
        tool(3, "call_tool").call_id("a").during(3.0, 6.0).failing("timed out"),
        served(4, "call_tool").under(3).during(4.0, 6.0).failing("timed out"),
        served(5, "find").under(4).failing("timed out"),
        chat(7).asking(&[("b", "call_tool", json!({"name": "list"}))]),
        tool(8, "call_tool").call_id("b").during(8.0, 10.0).failing("403 Forbidden"),
        served(9, "list").under(8),
    ]);
    let calls = ["1 call_tool null", "1 find timeout", "2 call_tool permission_denied", "2 list null"];
    assert_eq!(scratch.calls("turn, tool, error_class"), calls);
}
