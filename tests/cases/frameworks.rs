//! Frameworks that no recording in `frameworks/` shows, in the shapes that their source gives their spans.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{agent, chat, span, tool};

#[test]
fn spring_ais_tool_spans_are_read_in_both_versions() {
    let ran = |id, operation: &str, arguments: Value, result: &str| {
        span(id, "a tool").with(json!({
            "gen_ai.operation.name": operation,
            "spring.ai.kind": "tool_call",
            "spring.ai.tool.definition.name": "find",
            "spring.ai.tool.definition.schema": {"type": "object", "properties": {"id": {}}, "required": ["id"]},
            "spring.ai.tool.call.arguments": arguments,
            "spring.ai.tool.call.result": result,
        }))
    };
    let scratch = Scratch::holding(&[
        ran(2, "framework", json!({"id": 1}), "The depot is shut on Sundays"),
        ran(3, "execute_tool", json!({}), "\"The depot is shut on Sundays\""),
    ]);
    assert_eq!(scratch.calls("tool, outcome, validity"), ["find error valid", "find ok invalid"]);
}

#[test]
fn haystacks_own_messages_give_requests_replies_and_schemas() {
    let call = json!({"tool_name": "find", "arguments": {}, "id": "a"});
    let tools = json!([{"type": "Tool", "data": {"name": "find", "parameters": {"required": ["id"]}}}]);
    let reply =
        json!({"role": "tool", "content": [{"tool_call_result": {"result": "No", "origin": call, "error": true}}]});
    let output = json!({"replies": [{"role": "assistant", "meta": {"model": "m"}, "content": [{"tool_call": call}]}]});
    for name in ["haystack.agent.step.llm", "haystack.component.run"] {
        let keys = name.trim_end_matches(".run");
        let turn = |id, input: Value| {
            span(id, name)
                .with(json!({"haystack.component.type": "OpenAIChatGenerator", format!("{keys}.input"): input}))
        };
        let first = turn(2, json!({"messages": [], "tools": tools})).with(json!({format!("{keys}.output"): output}));
        let scratch = Scratch::holding(&[first, turn(3, json!({"messages": [reply]}))]);
        assert_eq!(scratch.calls("model, tool, error_class, validity_basis"), ["m find invalid_arguments schema"]);
    }
}

#[test]
fn dspys_reprs_are_read_and_its_submit_is_no_call_whoever_records_it() {
    let of = |id, name, kind: &str| span(id, name).with(json!({"openinference.span.kind": kind}));
    let request = "Request(messages=(Message(role='user', parts=()),), config=Config(seed=None), \
                   tools=(FunctionTool(name='find', parameters={'required': ['id']}),))";
    let response = "Response(message=Message(role='assistant', \
                    parts=(ToolCallPart(id='a', name='find', input={}, type='tool_call'),)), raw=<dict: 3 keys>)";
    let records = [
        of(2, "LM.__call__", "LLM")
            .with(json!({"input.value": {"prompt": request}, "output.value": json!(response).to_string()})),
        of(3, "find.__call__", "TOOL").with(json!({"input.value": {"kwargs": {}}})),
        chat(4).asking(&[("b", "submit", json!({}))]),
        of(5, "submit.__call__", "TOOL"),
    ];
    let scratch = Scratch::holding_from("openinference.instrumentation.dspy", &records);
    assert_eq!(scratch.calls("tool, outcome, validity"), ["find ok invalid"]);
}

#[test]
fn messages_and_schemas_may_be_python_reprs() {
    let scratch = Scratch::holding(&[
        chat(2).with(json!({
            "gen_ai.tool.definitions": "[{'name': 'find', 'parameters': \"{'required': ['id']}\"}]",
            "gen_ai.output.messages": "[AIMessage(content='', tool_calls=[{'name': 'find', 'args': {}, 'id': 'a'}])]",
        })),
        chat(3).with(json!({"gen_ai.input.messages": "[ToolMessage(content='Error: timed out', tool_call_id='a')]"})),
    ]);
    assert_eq!(scratch.calls("tool, error_class, validity"), ["find timeout invalid"]);
}

#[test]
fn openlits_graph_nodes_are_no_agents_and_its_joined_attributes_are_calls() {
    let node = |id| agent(id, "model").with(json!({"gen_ai.provider.name": "langgraph"}));
    let asks =
        json!({"gen_ai.tool.name": "find, list", "gen_ai.tool.call.id": "a, b", "gen_ai.tool.args": "{\"id\": 1}, {}"});
    let records = [
        agent(1, "shop"),
        node(2),
        chat(3).under(2).with(asks),
        tool(4, "find").call_id("a").failing("timed out"),
        node(5),
        chat(6).under(5),
    ];
    let calls = ["shop find gave_up", "shop list null"];
    assert_eq!(
        Scratch::holding_from("openlit.instrumentation.langgraph", &records).calls("agent, tool, reaction"),
        calls
    );
}
