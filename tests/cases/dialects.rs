//! Dialects and forms that no recording in `frameworks/` shows, written from their documentation.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{OPAQUE_ID, agent, chat, event, json_lines, span, tool};

#[test]
fn requests_and_replies_are_found_in_each_providers_form() {
    let forms: [(Value, Value); 4] = [
        (
            json!([{"type": "function_call", "call_id": "a", "id": "item", "name": "find", "arguments": "{}"}]),
            json!({"input": [{"type": "function_call_output", "call_id": "a", "output": "Error: timed out"}]}),
        ),
        (
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {}}]}),
            json!([{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": "timed out"}]}]),
        ),
        (
            json!({"candidates": [{"content": {"role": "model", "parts": [{"functionCall": {"name": "find", "args": {}}}]}}]}),
            json!({"contents": [{"role": "user", "parts": [{"functionResponse": {"name": "find", "response": {"error": "timed out"}}}]}]}),
        ),
        (
            json!({"choices": [{"message": {"tool_calls": [{"id": "a", "function": {"name": "find", "arguments": "{}"}}]}}]}),
            json!({"messages": [{"role": "tool", "tool_call_id": "a", "content": "Error: timed out"}]}),
        ),
    ];
    let runs = forms.into_iter().zip(1..).flat_map(|((output, input), trace)| {
        let turns = [chat(2).with(json!({"gen_ai.completion": output})), chat(3).with(json!({"gen_ai.prompt": input}))];
        turns.map(|turn| turn.trace(trace))
    });
    assert_eq!(
        Scratch::holding(&Vec::from_iter(runs)).calls("tool, error_class, reaction"),
        ["find timeout gave_up"; 4]
    );
}

#[test]
fn openllmetrys_flattened_messages_and_decorated_tools_make_one_call() {
    let scratch = Scratch::holding(&[
        span(2, "openai.chat").with(json!({
            "llm.request.type": "chat",
            "llm.request.functions.0.name": "find",
            "llm.request.functions.0.parameters": {"type": "object", "required": ["id"]},
            "gen_ai.completion.0.role": "assistant",
            "gen_ai.completion.0.tool_calls.0.id": "a",
            "gen_ai.completion.0.tool_calls.0.name": "find",
            "gen_ai.completion.0.tool_calls.0.arguments": {"id": 1},
        })),
        span(3, "find.tool").with(json!({
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "find",
            "traceloop.entity.input": {"args": [], "kwargs": {"id": 1}},
            "traceloop.entity.output": "null",
        })),
    ]);
    assert_eq!(scratch.calls("tool, outcome, validity, validity_basis"), ["find empty valid schema"]);
}

#[test]
fn langgraphs_sub_graphs_are_told_apart_by_their_metadata() {
    let of = |kind: &str, graph: &str| json!({"openinference.span.kind": kind, "metadata": {"langgraph_checkpoint_ns": format!("{graph}:1|tools:2")}});
    let scratch = Scratch::holding(&[
        span(1, "LangGraph").with(json!({"openinference.span.kind": "CHAIN"})),
        span(2, "find").with(of("TOOL", "billing")).failing("timed out"),
        span(3, "find").with(of("TOOL", "shipping")),
    ]);
    assert_eq!(scratch.calls("agent, recovered"), ["billing false", "shipping null"]);
}

#[test]
fn an_mcp_server_span_fails_by_its_json_rpc_code_alone() {
    let call = json!({"mcp.method.name": "tools/call", "rpc.status_code": "-32602"});
    let scratch = Scratch::holding(&[span(1, "tools/call find").with(call)]);
    assert_eq!(scratch.calls("tool, error_class, recovered, reaction"), ["find invalid_arguments null unknown"]);
}

#[test]
fn codex_events_give_calls_with_their_decisions() {
    let about = |second, name, id: &str| {
        event(second, name).with(json!({"conversation.id": OPAQUE_ID, "tool_name": "shell", "call_id": id}))
    };
    let scratch = Scratch::holding(&[
        about(1, "codex.tool_decision", "a").with(json!({"decision": "denied", "source": "User"})),
        about(2, "codex.tool_result", "a").with(json!({"success": "false", "output": "exec command rejected by user"})),
        about(3, "codex.tool_decision", "b").with(json!({"decision": "approved", "source": "Config"})),
        about(4, "codex.tool_result", "b").with(json!({"success": "true", "duration_ms": "20", "output": "two files"})),
    ]);
    let calls = ["error policy_violation denied", "ok null allowed"].map(|rest| format!("{OPAQUE_ID} {rest}"));
    assert_eq!(scratch.calls("run_id, outcome, error_class, policy_decision"), calls);
}

#[test]
fn claude_codes_tool_span_fails_by_its_execution_child() {
    let scratch = Scratch::holding(&[
        span(1, "claude_code.interaction"),
        span(2, "claude_code.tool").with(json!({"tool_name": "Bash", "tool_use_id": "a"})),
        span(3, "claude_code.tool.blocked_on_user").under(2).with(json!({"decision": "accept", "source": "config"})),
        span(4, "claude_code.tool.execution").under(2).with(json!({"success": false, "error": "timed out"})),
    ]);
    assert_eq!(scratch.calls("tool, error_class, policy_decision"), ["Bash timeout allowed"]);
    let checkup = scratch.run(&["doctor"]);
    assert!(!checkup.contains("could not be understood"), "{checkup}");
}

#[test]
fn copilots_log_event_does_not_count_a_call_twice() {
    let again = event(3, "copilot_chat.tool.call").with(json!({"gen_ai.tool.name": "find", "session.id": "window"}));
    assert_eq!(Scratch::holding(&[agent(1, "copilot"), tool(2, "find"), again]).calls("tool"), ["find"]);
}

#[test]
fn an_openinference_evaluation_gives_a_verdict() {
    let scratch = Scratch::holding(&[span(1, "shop").with(json!({
        "openinference.span.kind": "AGENT",
        "trace.evaluations.0.evaluation.name": "task_success",
        "trace.evaluations.0.evaluation.score": 0,
    }))]);
    assert_eq!(scratch.sql("SELECT agent, success FROM runs"), [json!({"agent": "shop", "success": false})]);
}

#[test]
fn a_mapping_makes_a_home_made_span_a_call() {
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", "[[mapping]]\ntool = \"app.tool\"\nresult = \"app.out\"\n");
    let own = span(2, "dispatch").with(json!({"app.tool": "find", "app.out": {"error": "timed out"}}));
    scratch.run(&[
        "import",
        "--config",
        &config,
        &scratch.write("traces.jsonl", json_lines(&[span(1, "request"), own])),
    ]);
    assert_eq!(scratch.calls("tool, error_class"), ["find timeout"]);
}

#[test]
fn a_run_is_forgotten_by_any_of_its_users_ids() {
    let scratch = Scratch::holding(&[
        agent(1, "shop").with(json!({"user.email": "kim@example.com", "user.id": "u-17"})),
        tool(2, "find"),
    ]);
    scratch.run(&["forget", "--user", "kim@example.com"]);
    assert!(scratch.calls("tool").is_empty());
}

#[test]
fn langsmiths_hidden_arguments_do_not_break_a_schema() {
    let scratch = Scratch::holding(&[span(1, "find").with(json!({
        "langsmith.span.kind": "tool",
        "gen_ai.tool.json_schema": {"type": "object", "properties": {"id": {}}, "required": ["id"]},
        "gen_ai.prompt": {},
        "gen_ai.completion": {},
    }))]);
    assert_eq!(scratch.calls("outcome, validity, validity_basis"), ["ok valid outcome"]);
}

#[test]
fn the_oldest_genai_form_gives_calls_from_span_events() {
    let call = json!({"id": "a", "function": {"name": "find", "arguments": "{}"}});
    let reply = json!({"role": "tool", "tool_call_id": "a", "content": "Error: timed out"});
    let scratch = Scratch::holding(&[
        chat(2).with_event(
            "gen_ai.content.completion",
            json!({"gen_ai.completion": [{"role": "assistant", "tool_calls": [call]}]}),
        ),
        chat(3).with_event("gen_ai.content.prompt", json!({"gen_ai.prompt": [reply]})),
    ]);
    assert_eq!(scratch.calls("tool, error_class, reaction"), ["find timeout gave_up"]);
}

#[test]
fn a_mapping_reads_flags_as_people_write_them_and_must_name_its_spans() {
    let scratch = Scratch::new();
    let said = [
        ("error", json!("None")),
        ("error", json!(0)),
        ("error", json!(true)),
        ("ok", json!(0)),
        ("ok", json!("Failed")),
    ];
    let spans = said.into_iter().zip(1..).map(|((key, value), id)| span(id, "do find").with(json!({key: value})));
    let traces = scratch.write("traces.jsonl", json_lines(&Vec::from_iter(spans.map(|span| span.under(0)))));
    let config = scratch.write("config.toml", "[[mapping]]\nspan_prefix = 'do'\nerror = 'error'\nsuccess = 'ok'\n");
    scratch.run(&["import", "--config", &config, &traces]);
    assert_eq!(scratch.calls("outcome"), ["ok", "ok", "error", "error", "error"]);

    let config = scratch.write("config.toml", "[[mapping]]\nerror = 'error'\n");
    assert!(scratch.refuse(&["import", "--config", &config, &traces]).contains("needs `tool` or `span_prefix`"));
}

#[test]
fn coding_agents_own_ways_to_report_a_failure_are_known() {
    let result = |second, success: &str, output: Value| {
        let call = json!({"conversation.id": "c", "tool_name": "shell", "success": success, "output": output});
        event(second, "codex.tool_result").with(call)
    };
    let exited =
        |code| json!({"output": "a line\n".repeat(99), "metadata": {"exit_code": code, "duration_seconds": 0.1}});
    let scratch = Scratch::holding(&[
        result(1, "true", exited(0)),
        result(2, "true", exited(1)),
        result(3, "false", json!("unsupported call: shell")),
        result(4, "false", json!("No such tool available: shell")),
    ]);
    assert_eq!(scratch.calls("error_class"), ["null", "other", "unknown_tool", "unknown_tool"]);
}

#[test]
fn what_a_coding_agent_reports_as_a_span_and_as_an_event_counts_once() {
    let of = |operation: &str| json!({"gen_ai.operation.name": operation});
    let logged = |second, name| event(second, name).trace(1).with(json!({"prompt_id": "p", "duration_ms": 900}));
    let scratch = Scratch::holding(&[
        span(1, "agent_call").with(of("agent_call")),
        span(2, "llm_call").during(2.0, 3.0).with(of("llm_call")).with(json!({"gen_ai.usage.input_tokens": 10})),
        logged(3, "gemini_cli.api_response").with(json!({"input_token_count": 10})),
        span(4, "tool_call")
            .with(of("tool_call"))
            .with(json!({"gen_ai.tool.name": "glob", "gen_ai.tool.call_id": "a"})),
        logged(5, "gemini_cli.tool_call")
            .with(json!({"function_name": "glob", "success": false, "error": "timed out"})),
    ]);
    assert_eq!(scratch.calls("tool, error_class"), ["glob timeout"]);
    assert_eq!(scratch.sql("SELECT input_tokens FROM runs"), [json!({"input_tokens": 10})]);
}

#[test]
fn gemini_clis_second_event_for_a_response_makes_no_run() {
    let records = [
        event(1, "gemini_cli.api_response").with(json!({"session.id": "s", "prompt_id": OPAQUE_ID})),
        event(1, "gen_ai.client.inference.operation.details")
            .with(json!({"session.id": "s", "gen_ai.operation.name": "generate_content"})),
    ];
    let scratch = Scratch::new();
    scratch.run(&["import", &scratch.write("logs.jsonl", json_lines(&records).replace("shop", "gemini-cli"))]);
    assert_eq!(scratch.sql("SELECT run_id FROM runs"), [json!({"run_id": OPAQUE_ID})]);
}

#[test]
fn doctor_says_where_a_coding_agents_results_are() {
    let call = event(1, "tool_result").with(json!({"prompt.id": "p", "tool_name": "Read", "success": "true"}));
    assert!(Scratch::holding(&[call]).run(&["doctor"]).contains("OTEL_LOG_TOOL_CONTENT=1"));
}

#[test]
fn a_decision_and_a_result_with_no_call_id_are_one_call() {
    let about =
        |second, name, said| event(second, name).with(json!({"prompt.id": "p", "tool_name": "Bash"})).with(said);
    let scratch = Scratch::holding(&[
        about(1, "tool_decision", json!({"decision": "reject"})),
        about(2, "tool_decision", json!({"decision": "accept"})),
        about(3, "tool_result", json!({"success": "true"})),
    ]);
    assert_eq!(scratch.calls("outcome, policy_decision"), ["error denied", "ok allowed"]);
}

#[test]
fn a_hook_that_does_not_block_refuses_nothing() {
    let hook =
        |id, said: &str| span(id, "execute_hook").under(id - 1).with(json!({"github.copilot.hook.decision": said}));
    let calls = [tool(2, "find"), hook(3, "non_blocking_error"), tool(4, "find"), hook(5, "pass")];
    assert_eq!(Scratch::holding(&calls).calls("outcome, policy_decision"), ["ok allowed"; 2]);
}

#[test]
fn an_openinference_model_span_that_lost_its_kind_to_the_attribute_limit_still_asks() {
    let call = json!({"llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "find"});
    assert_eq!(Scratch::holding(&[agent(1, "shop"), span(2, "ChatModel").with(call)]).calls("tool"), ["find"]);
}

#[test]
fn an_xml_error_document_is_a_failure() {
    let body = "<?xml version=\"1.0\"?>\n<Error><Message>The specified key does not exist.</Message></Error>";
    assert_eq!(Scratch::holding(&[tool(1, "fetch").result(json!(body))]).calls("error_class"), ["not_found"]);
}

#[test]
fn the_manuals_sample_span_is_a_call() {
    let (_, rest) = include_str!("../../docs/setup.md").split_once("```json").unwrap();
    let scratch = Scratch::new();
    scratch.run(&["import", &scratch.write("span.json", rest.split("```").next().unwrap())]);
    assert_eq!(scratch.calls("environment, version, tool, error_class"), ["production 1.4.0 get_order not_found"]);
}
