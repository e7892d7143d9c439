//! Replies that lie in the model's own output: a provider's tools, and loops inside one span.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{agent, chat, span, tool};

/// The calls of a response whose list of tools lacks them, in a run whose other tool has a span.
fn calls_in(output: Value) -> Vec<String> {
    let offered = json!({"gen_ai.tool.definitions": [{"name": "find"}], "gen_ai.output.messages": output});
    let scratch = Scratch::holding(&[agent(1, "shop"), chat(2).with(offered), chat(3), tool(4, "find")]);
    let mut calls = scratch.calls("turn, tool, outcome, error_class");
    calls.pop();
    calls
}

fn said(parts: Value) -> Value {
    json!([{"role": "assistant", "parts": parts}])
}

#[test]
fn anthropics_server_tools_are_answered_in_the_same_message() {
    let refusal = json!({"type": "web_fetch_tool_result_error", "error_code": "unavailable"});
    let output = said(json!([
        {"type": "server_tool_use", "id": "a", "name": "web_fetch", "input": {"url": "u"}},
        {"type": "web_fetch_tool_result", "tool_use_id": "a", "content": refusal},
        {"type": "mcp_tool_use", "id": "b", "name": "track", "server_name": "post", "input": {}},
        {"type": "mcp_tool_result", "tool_use_id": "b", "is_error": false, "content": [{"type": "text", "text": "left"}]},
    ]));
    assert_eq!(calls_in(output), ["1 web_fetch error unavailable", "2 track ok null"]);
}

#[test]
fn openais_built_in_items_hold_their_own_results() {
    let output = json!({"output": [
        {"type": "mcp_list_tools", "id": "l", "tools": []},
        {"type": "mcp_call", "id": "a", "name": "track", "arguments": "{}", "output": null, "error": "timed out"},
        {"type": "mcp_call", "id": "b", "name": "track", "arguments": "{}", "output": "left", "error": null},
        {"type": "web_search_call", "id": "c", "status": "completed", "action": {"query": "post"}},
    ]});
    assert_eq!(calls_in(output), ["1 track error timeout", "2 track ok null", "3 web_search ok null"]);
}

#[test]
fn geminis_code_and_the_conventions_server_parts_are_calls() {
    let code = said(json!([
        {"executableCode": {"language": "PYTHON", "code": "wait()"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_DEADLINE_EXCEEDED", "output": "timed out"}},
    ]));
    assert_eq!(calls_in(code), ["1 code_execution error timeout"]);
    let server = said(json!([
        {"type": "server_tool_call", "id": "a", "name": "track", "server_tool_call": {"type": "mcp", "arguments": {}}},
        {"type": "server_tool_call_response", "id": "a", "server_tool_call_response": {"type": "mcp", "output": "left"}},
    ]));
    assert_eq!(calls_in(server), ["1 track ok null"]);
}

#[test]
fn a_providers_tool_with_no_recorded_result_is_not_an_unknown_tool() {
    let output =
        said(json!([{"type": "tool-call", "toolCallId": "a", "toolName": "search", "providerExecuted": true}]));
    assert_eq!(calls_in(output), ["1 search unknown null"]);
}

#[test]
fn a_providers_result_is_taken_from_the_raw_output_where_the_listed_messages_lack_it() {
    let scratch = Scratch::holding(&[span(1, "response").with(json!({
        "openinference.span.kind": "LLM",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "It has left.",
        "output.value": {"output": [{"type": "mcp_call", "id": "a", "name": "track", "arguments": "{}", "output": "left"}]},
    }))]);
    assert_eq!(scratch.calls("tool, outcome"), ["track ok"]);
}

#[test]
fn a_loop_in_one_model_or_agent_span_has_turns() {
    let asks = |id: &str| json!({"type": "tool_call", "id": id, "name": "find", "arguments": {"id": id}});
    let answers = |id: &str, text: &str| json!({"type": "tool_call_response", "id": id, "response": text});
    let output = json!({"gen_ai.output.messages": [
        {"role": "assistant", "parts": [asks("a"), asks("b")]},
        {"role": "tool", "parts": [answers("a", "Error: timed out"), answers("b", "left")]},
        {"role": "assistant", "parts": [asks("c")]},
        {"role": "tool", "parts": [answers("c", "left")]},
    ]});
    for around in [chat(1), agent(1, "shop")] {
        let scratch = Scratch::holding(&[around.during(1.0, 9.0).with(output.clone()), tool(2, "find").call_id("c")]);
        assert_eq!(scratch.calls("turn, recovered, executed"), ["1 true false", "1 null false", "2 null true"]);
    }
}
