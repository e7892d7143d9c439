//! The rules by which requests, executions and replies become calls, and calls become runs.

use serde_json::json;

use crate::support::Scratch;
use crate::support::otlp::{OPAQUE_ID, Record, agent, chat, json_lines, span, tool};

fn root() -> Record {
    agent(1, "shop").during(1.0, 99.0)
}

fn offering(schema: serde_json::Value) -> serde_json::Value {
    json!({"gen_ai.tool.definitions": [{"type": "function", "name": "find", "parameters": schema}]})
}

#[test]
fn a_reused_call_id_gets_the_reply_and_the_span_of_its_own_turn() {
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&[("0", "find", json!({"id": 1}))]),
        chat(3).told(&[("0", "Error: timed out")]).asking(&[("0", "find", json!({"id": 1}))]),
        tool(4, "find").call_id("0"),
        chat(5).told(&[("0", "Error: timed out"), ("0", "a parcel")]),
    ]);
    assert_eq!(scratch.calls("turn, outcome, duration_ms, reaction"), ["1 error null retried_same", "2 ok 500.0 null"]);
}

#[test]
fn spans_without_a_known_id_match_by_arguments_before_order() {
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&[("a", "find", json!({"id": 1})), ("b", "find", json!({"id": 2}))]),
        tool(3, "find").call_id("<unset>").arguments(json!({"id": 2.0})).failing("timed out"),
        tool(4, "find").arguments(json!({"id": 1})),
    ]);
    assert_eq!(scratch.calls("turn, outcome"), ["1 ok", "1 error"]);
}

#[test]
fn a_tool_that_starts_in_the_same_instant_as_the_next_turn_stays_in_its_own() {
    let ask = [("0", "find", json!({}))];
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&ask),
        tool(3, "find").call_id("0").during(4.0, 4.0).failing("timed out"),
        chat(4).asking(&ask),
        tool(5, "find").call_id("0"),
    ]);
    assert_eq!(scratch.calls("turn, outcome"), ["1 error", "2 ok"]);
}

#[test]
fn a_frameworks_own_retry_is_one_call_and_its_last_try_decides() {
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&[("a", "find", json!({}))]),
        tool(3, "find").call_id("a").failing("timed out"),
        tool(4, "find").call_id("a"),
    ]);
    assert_eq!(scratch.calls("outcome"), ["ok"]);
}

#[test]
fn two_instrumentations_of_one_model_call_make_one_turn() {
    let ask = [("a", "find", json!({}))];
    let tokens = json!({"gen_ai.usage.input_tokens": 10});
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&ask).with(tokens.clone()),
        chat(3).under(2).during(2.1, 2.4).asking(&ask).with(tokens),
        tool(4, "find").call_id("a").failing("timed out"),
    ]);
    assert_eq!(scratch.calls("turn, reaction"), ["1 aborted"]);
    assert_eq!(scratch.sql("SELECT input_tokens FROM runs"), [json!({"input_tokens": 10})]);
}

#[test]
fn a_model_that_a_tool_calls_is_not_the_agents_next_turn() {
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&[("a", "summarise", json!({}))]),
        tool(3, "summarise").call_id("a").during(3.0, 5.0).failing("timed out"),
        chat(4).under(3),
    ]);
    assert_eq!(scratch.calls("reaction"), ["aborted"]);
}

#[test]
fn a_request_with_no_span_and_no_reply_takes_its_steps_error_or_stays_unknown() {
    let step = |id| span(id, "step").with(json!({"gen_ai.operation.name": "agent_step"}));
    let scratch = Scratch::holding(&[
        root(),
        step(2).failing("Argument id is required"),
        chat(3).under(2).asking(&[("a", "find", json!({}))]),
        step(4),
        chat(5).under(4).asking(&[("b", "find", json!({"id": 1})), ("c", "final_answer", json!({}))]),
    ]);
    assert_eq!(scratch.calls("outcome, error_class, recovered"), ["error invalid_arguments null", "unknown null null"]);
}

#[test]
fn a_span_around_many_turns_fails_only_the_last_and_an_agents_only_if_it_blames_the_call() {
    let step = span(1, "graph").with(json!({"gen_ai.operation.name": "agent_step"})).failing("timed out");
    let turns = || [2, 3].map(|id| chat(id).asking(&[("a", "find", json!({}))]));
    let outcomes = |around: Record| Scratch::holding(&[&[around], &turns()[..]].concat()).calls("outcome");
    assert_eq!(outcomes(step), ["unknown", "error"]);
    assert_eq!(outcomes(root().failing("Invalid arguments for tool find")), ["unknown", "error"]);
    assert_eq!(outcomes(root().failing("timed out")), ["unknown", "unknown"]);
}

#[test]
fn a_malformed_or_unknown_request_that_never_ran_fails_whatever_the_model_was_told() {
    let scratch = Scratch::holding(&[
        root(),
        chat(2).with(offering(json!({}))).asking(&[("a", "fetch", json!({})), ("b", "find", json!("{\"id\": "))]),
        chat(3).told(&[("a", "Try another"), ("b", "Once more")]).asking(&[("c", "find", json!({}))]),
        tool(4, "find").call_id("c"),
    ]);
    assert_eq!(scratch.calls("outcome, error_class"), ["error unknown_tool", "error invalid_arguments", "ok null"]);
}

#[test]
fn a_request_that_breaks_its_schema_and_has_no_span_fails_unless_its_tool_never_has_one() {
    let outcomes = |sent, traced| {
        let schema = json!({"properties": {"id": {"type": "integer"}}, "required": ["id"]});
        let records = [
            root(),
            chat(2).with(offering(schema)).asking(&[("a", "find", sent)]),
            chat(3).told(&[("a", "id: Have another look")]).asking(&[("b", traced, json!({"id": 1}))]),
            tool(4, traced).call_id("b"),
        ];
        Scratch::holding(&records).calls("outcome, error_class").remove(0)
    };
    assert_eq!(outcomes(json!({}), "other"), "error invalid_arguments");
    assert_eq!(outcomes(json!({"id": "1"}), "find"), "error invalid_arguments");
    assert_eq!(outcomes(json!({"id": "1"}), "other"), "ok null");
}

#[test]
fn a_tool_that_the_client_knows_under_its_servers_name_is_one_call() {
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&[("a", "mcp__shop__find", json!({"id": 1}))]),
        tool(3, "find").arguments(json!({"id": 1})).failing("timed out"),
    ]);
    assert_eq!(scratch.calls("tool, outcome"), ["mcp__shop__find error"]);
}

#[test]
fn malformed_arguments_are_the_cause_also_where_the_tool_ran_on_the_raw_text() {
    let raw = json!("{\"id\": ");
    let ran = |id, call_id, message| tool(id, "find").call_id(call_id).arguments(raw.clone()).failing(message);
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&[("a", "find", raw.clone()), ("b", "find", raw.clone()), ("c", "find", raw.clone())]),
        ran(3, "a", "Parcel not found"),
        ran(4, "b", "The parcel has already left"),
        ran(5, "c", "timed out"),
    ]);
    assert_eq!(scratch.calls("error_class"), ["invalid_arguments", "invalid_arguments", "timeout"]);
}

#[test]
fn a_malformed_request_is_invalid_also_where_the_reply_names_another_cause() {
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&[("a", "find", json!("{\"id\": "))]),
        chat(3).told(&[("a", "Error: parcel None not found")]),
    ]);
    assert_eq!(scratch.calls("error_class, validity"), ["invalid_arguments invalid"]);
}

#[test]
fn the_history_shows_a_call_only_where_an_earlier_turn_of_the_run_must_have_made_it() {
    let history = |id: &str| {
        let call = json!({"id": id, "function": {"name": "find", "arguments": "{}"}});
        let reply = json!({"role": "tool", "tool_call_id": id, "content": "Error: timed out"});
        json!({"gen_ai.input.messages": [{"role": "assistant", "tool_calls": [call]}, reply]})
    };
    let scratch = Scratch::holding(&[root(), chat(2).with(history("of an earlier run")), chat(3).with(history("a"))]);
    assert_eq!(scratch.calls("tool, error_class, reaction"), ["find timeout gave_up"]);
}

#[test]
fn without_model_spans_calls_that_overlap_share_a_turn() {
    let scratch = Scratch::holding(&[
        root(),
        tool(2, "find").during(2.0, 4.0).failing("timed out"),
        tool(3, "find"),
        tool(5, "find"),
        tool(6, "find").failing("timed out"),
    ]);
    let calls = ["1 true retried", "1 null null", "2 null null", "3 false gave_up"];
    assert_eq!(scratch.calls("turn, recovered, reaction"), calls);
}

#[test]
fn a_failure_at_the_end_of_an_open_run_is_not_counted_yet() {
    let scratch = Scratch::holding(&[tool(2, "find").ending_now().failing("timed out"), chat(3)]);
    assert_eq!(scratch.calls("first_failure, recovered, reaction"), ["true null unknown"]);
}

#[test]
fn arguments_are_judged_by_the_schema_that_their_own_run_offered() {
    let run = |trace, kind| {
        let schema = json!({"type": "object", "properties": {"id": {"type": kind}}});
        [root().with(offering(schema)), tool(2, "find").arguments(json!({"id": 7}))].map(|record| record.trace(trace))
    };
    let ([first_root, first_call], [second_root, second_call]) = (run(1, "string"), run(2, "integer"));
    let scratch = Scratch::new();
    let roots = scratch.write("roots.jsonl", json_lines(&[first_root, second_root]));
    scratch.run(&["import", &scratch.write("calls.jsonl", json_lines(&[first_call, second_call])), &roots]);
    assert_eq!(scratch.calls("validity, validity_basis"), ["invalid schema", "valid schema"]);
}

#[test]
fn a_named_cause_outranks_a_broken_schema_and_a_crash_does_not() {
    let schema = json!({"type": "object", "required": ["id"]});
    let failing = |id, message| tool(id, "find").arguments(json!({})).failing(message);
    let scratch = Scratch::holding(&[
        root().with(offering(schema)),
        failing(2, "429 Too Many Requests"),
        failing(3, "TypeError: 'NoneType' object is not subscriptable"),
    ]);
    assert_eq!(scratch.calls("error_class, validity"), ["rate_limited invalid", "invalid_arguments invalid"]);
}

#[test]
fn a_sub_agents_tools_are_not_unknown_because_its_parent_lacks_them() {
    let scratch = Scratch::holding(&[
        root().with(offering(json!({"type": "object"}))),
        chat(2),
        agent(3, "billing").during(3.0, 9.0),
        chat(4).under(3).asking(&[("a", "refund", json!({}))]),
        tool(5, "refund").under(3).call_id("a").failing("timed out"),
        chat(10),
    ]);
    assert_eq!(scratch.calls("agent, error_class, reaction"), ["billing timeout aborted"]);
}

#[test]
fn a_setting_groups_runs_by_conversation_until_an_idle_gap() {
    let turn = |trace, start: f64| {
        let root = agent(1, "shop").with(json!({"gen_ai.conversation.id": OPAQUE_ID})).during(start, start + 2.0);
        [root, tool(2, "find").during(start + 1.0, start + 1.5)].map(|record| record.trace(trace))
    };
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", "[runs]\nby_conversation = [\"shop\"]\n");
    let traces = scratch.write("traces.jsonl", json_lines(&[turn(3, 0.0), turn(2, 60.0), turn(1, 90_000.0)].concat()));
    scratch.run(&["import", "--config", &config, &traces]);
    assert_eq!(scratch.calls("run_id, seq"), [" 1", " 2", "~2 1"].map(|rest| format!("{OPAQUE_ID}{rest}")));
}

#[test]
fn a_cycle_of_parents_loses_no_call() {
    let scratch = Scratch::holding(&[tool(2, "find").under(3), tool(3, "list").under(2), tool(4, "send").under(4)]);
    assert_eq!(scratch.calls("tool"), ["find", "list", "send"]);
}

#[test]
fn parallel_calls_that_share_an_id_are_told_apart_by_their_arguments() {
    let scratch = Scratch::holding(&[
        root(),
        chat(2).asking(&[("0", "find", json!({"id": 1})), ("0", "find", json!({"id": 2}))]),
        tool(3, "find").call_id("0").during(3.0, 5.0).arguments(json!({"id": 2})).failing("timed out"),
        tool(4, "find").call_id("0").arguments(json!({"id": 1})),
    ]);
    assert_eq!(scratch.calls("turn, outcome"), ["1 ok", "1 error"]);
}

#[test]
fn a_stand_in_for_an_id_does_not_merge_parallel_calls() {
    let call = |id| tool(id, "find").call_id("<not specified>").during(id as f64, 9.0);
    let scratch = Scratch::holding(&[root(), call(2), call(3).failing("timed out")]);
    assert_eq!(scratch.calls("turn, outcome"), ["1 ok", "1 error"]);
}

#[test]
fn arguments_cut_at_a_round_length_are_not_blamed_for_a_failure() {
    let cut = json!({"note": "a".repeat(400)}).to_string()[..300].to_owned();
    let scratch = Scratch::holding(&[root(), tool(2, "find").arguments(json!(cut)).failing("failed")]);
    assert_eq!(scratch.calls("error_class, validity"), ["other unknown"]);
}

#[test]
fn injected_faults_do_not_change_the_recovery_of_real_failures() {
    let real = |id| tool(id, "find").failing("timed out");
    let injected = |id| real(id).with(json!({"callgauge.fault.injected": true}));
    let recovery =
        |calls: [Record; 3]| Scratch::holding(&[&[root()], &calls[..]].concat()).calls("first_failure, recovered");
    assert_eq!(recovery([real(2), injected(3), tool(4, "find")]), ["true true", "false null", "false null"]);
    assert_eq!(recovery([injected(2), real(3), tool(4, "find")]), ["true false", "true true", "false null"]);
}

#[test]
fn a_turn_of_a_thousand_calls_and_a_list_of_tools_that_keeps_changing_lose_nothing() {
    let calls = Vec::from_iter((0..1000).map(|number| ("", "find", json!({"id": number}))));
    let spans = (0..1000).map(|number| tool(number + 3, "find").arguments(json!({"id": number})));
    let turns =
        (2000..2300).map(|id| chat(id).with(json!({"gen_ai.tool.definitions": [{"name": format!("list_{id}")}]})));
    let scratch =
        Scratch::holding(&Vec::from_iter([root(), chat(2).asking(&calls)].into_iter().chain(spans).chain(turns)));
    assert_eq!(scratch.calls("turn, outcome"), ["1 ok"; 1000]);
}

#[test]
fn a_json_parsers_message_blames_the_arguments_only_if_they_do_not_parse() {
    let failing =
        |id, arguments| tool(id, "find").arguments(arguments).failing("Unexpected token in JSON at position 7");
    let scratch = Scratch::holding(&[root(), failing(2, json!("{\"id\": \"")), failing(3, json!({"id": 1}))]);
    assert_eq!(scratch.calls("error_class, validity"), ["invalid_arguments invalid", "internal unknown"]);
}
