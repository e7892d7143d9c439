//! A call that was recorded several times counts once, and each fact comes from its fullest copy.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{Record, agent, chat, json_lines, span, tool};

fn root() -> Record {
    let schema = json!({"type": "object", "required": ["id"]});
    agent(1, "shop")
        .during(1.0, 99.0)
        .with(json!({"gen_ai.tool.definitions": [{"name": "find", "parameters": schema}]}))
}

/// A model's input that repeats these calls of `find`, each with a reply.
fn history(calls: &[(&str, Value)]) -> Value {
    let asked =
        calls.iter().map(|(id, arguments)| json!({"id": id, "function": {"name": "find", "arguments": arguments}}));
    let replies = calls.iter().map(|(id, _)| json!({"role": "tool", "tool_call_id": id, "content": "a parcel"}));
    let request = json!({"role": "assistant", "tool_calls": Vec::from_iter(asked)});
    json!({"gen_ai.input.messages": Vec::from_iter([request].into_iter().chain(replies))})
}

#[test]
fn streamed_arguments_are_taken_from_the_tool_span_or_the_next_input() {
    let whole = json!({"id": "parcel seven"});
    for recorded in [json!(""), json!({}), json!("{\"id")] {
        for later in
            [tool(3, "find").call_id("a").arguments(whole.clone()), chat(3).with(history(&[("a", whole.clone())]))]
        {
            let scratch = Scratch::holding(&[root(), chat(2).asking(&[("a", "find", recorded.clone())]), later]);
            assert_eq!(scratch.calls("outcome, validity, validity_basis"), ["ok valid schema"], "{recorded}");
        }
    }
}

#[test]
fn arguments_that_are_empty_in_every_copy_break_the_schema() {
    let records = [root(), chat(2).asking(&[("a", "find", json!({}))]), chat(3).with(history(&[("a", json!({}))]))];
    assert_eq!(Scratch::holding(&records).calls("validity"), ["invalid"]);
}

#[test]
fn glued_calls_are_parted_by_the_next_input_or_by_their_spans() {
    let (first, second) = (json!({"id": 1}), json!({"id": 2}));
    let in_history = vec![chat(3).with(history(&[("a", first.clone()), ("b", second.clone())]))];
    let on_spans = vec![tool(3, "find").call_id("a").arguments(first), tool(4, "find").call_id("b").arguments(second)];
    for (id, name) in [("a", "find"), ("b", "find"), ("ab", "findfind")] {
        for later in [&in_history, &on_spans] {
            let glued = chat(2).asking(&[(id, name, json!(r#"{"id": 1}{"id": 2}"#))]);
            let scratch = Scratch::holding(&[&[root(), glued], &later[..]].concat());
            assert_eq!(scratch.calls("turn, tool, outcome, validity"), ["1 find ok valid"; 2], "{id}");
        }
    }
}

#[test]
fn past_the_limit_on_attributes_the_raw_request_and_response_are_read() {
    let raw = |id, key: &str, body: Value| {
        let first =
            json!({"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Hello"});
        span(id, "completion").with(first).with(json!({key: body}))
    };
    let call =
        json!({"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "find", "arguments": "{}"}}]});
    let reply = json!({"role": "tool", "tool_call_id": "a", "content": "Error: timed out"});
    let records = [
        root(),
        raw(2, "output.value", json!({"choices": [{"message": call}]})),
        raw(3, "input.value", json!({"messages": [call, reply]})),
    ];
    let scratch = Scratch::new();
    let lines =
        json_lines(&records).replace("\"name\":\"completion\"", "\"name\":\"completion\",\"droppedAttributesCount\":9");
    scratch.run(&["import", &scratch.write("traces.jsonl", lines)]);
    assert_eq!(scratch.calls("tool, error_class"), ["find timeout"]);
}

#[test]
fn two_instrumentations_side_by_side_count_calls_responses_and_tokens_once() {
    let tokens = json!({"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 10});
    let by_client = |id, second: f64| span(id, "client").during(second + 0.1, second + 0.4).with(tokens.clone());
    let by_framework = |id| span(id, "framework").with(tokens.clone());
    let ask = [("a", "find", json!({"id": 1}))];
    let scratch = Scratch::holding(&[
        root(),
        by_framework(2).asking(&ask),
        by_client(12, 2.0).asking(&ask),
        tool(3, "find"),
        by_framework(4),
        by_client(14, 4.0),
    ]);
    assert_eq!(scratch.calls("outcome"), ["ok"]);
    assert_eq!(
        scratch.sql("SELECT model_calls, input_tokens FROM runs"),
        [json!({"model_calls": 2, "input_tokens": 20})]
    );
}

#[test]
fn the_replays_of_a_durable_workflow_are_one_run() {
    let turn = |id, number: u64| {
        let response = json!({"gen_ai.response.id": format!("r{number}"), "gen_ai.usage.input_tokens": 10});
        chat(id).with(response).asking(&[(&format!("c{number}"), "find", json!({"id": number}))])
    };
    let failed = |id| tool(id, "find").call_id("c1").failing("timed out");
    let first = [turn(11, 1), failed(12)].map(|record| record.under(10));
    let second = [turn(21, 1), failed(22), turn(23, 2), tool(24, "find").call_id("c2")].map(|record| record.under(20));
    let around = [root(), agent(10, "clerk").during(10.0, 19.0), agent(20, "clerk").during(20.0, 29.0)];
    let scratch = Scratch::holding(&[&around[..], &first, &second].concat());
    assert_eq!(scratch.calls("turn, outcome, recovered"), ["1 error true", "2 ok null"]);
    assert_eq!(scratch.sql("SELECT input_tokens FROM runs"), [json!({"input_tokens": 20})]);
}

#[test]
fn replayed_tool_spans_count_once_and_an_id_that_every_call_has_shows_no_replay() {
    let calls = |ids: [&str; 4]| {
        let spans = ids.into_iter().zip(2..).map(|(call_id, id)| tool(id, "find").call_id(call_id));
        Scratch::holding(&Vec::from_iter(spans.chain([root()]))).calls("tool").len()
    };
    assert_eq!([calls(["a", "a", "b", "a"]), calls(["0"; 4])], [2, 4]);
}

#[test]
fn glued_calls_are_parted_by_the_raw_response() {
    let call = |id: u8| json!({"id": id.to_string(), "function": {"name": "find", "arguments": json!({"id": id})}});
    let flat = "llm.output_messages.0.message.tool_calls.0.tool_call";
    let response = span(2, "completion").with(json!({
        "openinference.span.kind": "LLM",
        format!("{flat}.id"): "1",
        format!("{flat}.function.name"): "find",
        format!("{flat}.function.arguments"): r#"{"id": 1}{"id": 2}"#,
        "output.value": {"choices": [{"message": {"role": "assistant", "tool_calls": [call(1), call(2)]}}]},
    }));
    assert_eq!(Scratch::holding(&[root(), response]).calls("validity"), ["valid"; 2]);
}

#[test]
fn the_pieces_of_streamed_arguments_are_no_calls() {
    let pieces = chat(2).asking(&[("a", "find", json!("")), ("", "", json!("{\"id\"")), ("", "", json!(": 1}"))]);
    let scratch = Scratch::holding(&[root(), pieces, tool(3, "find").call_id("a").arguments(json!({"id": 1}))]);
    assert_eq!(scratch.calls("outcome, validity"), ["ok valid"]);
}

#[test]
fn equal_tool_spans_at_one_time_are_copies_only_across_instrumentations() {
    let ran = |id| tool(id, "find").arguments(json!({"id": 1})).during(3.0, 4.0);
    let other = json!({"openinference.span.kind": "TOOL", "tool.name": "find", "input.value": {"id": 1}});
    let seen_again = |id| span(id, "find").with(other.clone()).during(3.1, 3.9);
    let scratch = Scratch::holding(&[root(), ran(2), ran(3), seen_again(4), seen_again(5)]);
    assert_eq!(scratch.calls("outcome"), ["ok"; 2]);
}
