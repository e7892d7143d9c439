//! Coding agents' events and spans, in the shapes that recordings of them have.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{OPAQUE_ID, Record, chat, event, json_lines, span};

fn claude(second: u64, name: &str, said: Value) -> Record {
    event(second, name).with(json!({"prompt.id": OPAQUE_ID})).with(said)
}

fn gemini(second: u64, name: &str, said: Value) -> Record {
    event(second, name).with(json!({"prompt_id": format!("{OPAQUE_ID}########0")})).with(said)
}

#[test]
fn a_sub_agents_failure_is_not_recovered_by_its_parent() {
    let result =
        |second, success: &str| claude(second, "tool_result", json!({"tool_name": "Read", "success": success}));
    let sub_agent = json!({"agent_id": "a1", "agent.name": "reader"});
    let scratch = Scratch::holding(&[
        claude(1, "api_request", json!({})),
        claude(2, "api_request", sub_agent),
        result(3, "false").with(json!({"agent_id": "a1"})),
        claude(4, "api_request", json!({})),
        result(5, "true").with(json!({"tool_result_size_bytes": 900})),
    ]);
    assert_eq!(scratch.calls("agent, recovered, result_bytes"), ["reader false null", "null null 900"]);
    assert_eq!(scratch.sql("SELECT count(agent) AS named FROM runs"), [json!({"named": 0})]);
}

#[test]
fn a_forks_tool_span_has_the_result_and_an_mcp_tools_own_name() {
    let ran = |id, name: &str, output: Value| {
        span(id, "buddy.tool").with(json!({"span.type": "tool", "tool_name": name})).with_event("tool.output", output)
    };
    let scratch = Scratch::holding(&[
        ran(2, "mcp__shop__find", json!({"output": "Error: timed out"})),
        ran(3, "Bash", json!({"bash_command": "cat log", "output": "Error: timed out"})),
    ]);
    assert_eq!(scratch.calls("server, tool, outcome"), ["shop find error", "null Bash ok"]);
}

#[test]
fn a_built_in_tool_is_not_unknown_because_the_users_catalogue_lacks_it() {
    let scratch = Scratch::new();
    let tools = scratch.write("tools.json", json!([{"name": "find", "inputSchema": {}}]).to_string());
    let failed = json!({"tool_name": "Read", "success": "false", "error": "File does not exist."});
    let events = scratch.write("logs.jsonl", json_lines(&[claude(1, "tool_result", failed)]));
    scratch.run(&["import", "--tools", &tools, &events]);
    assert_eq!(scratch.calls("error_class"), ["not_found"]);
}

#[test]
fn codexs_header_comes_off_and_its_scripts_pass_failures_on() {
    let result = |second, tool: &str, id: &str, millis: u32, output: &str| {
        let call =
            json!({"tool_name": tool, "call_id": id, "duration_ms": millis, "success": "true", "output": output});
        event(second, "fork.tool_result").with(json!({"conversation.id": OPAQUE_ID})).with(call)
    };
    let scratch = Scratch::holding(&[
        result(1, "find", "a", 1, "Wall time: 0.1 seconds\nOutput:\nnull"),
        result(2, "shell", "b", 1, "Chunk ID: 1\nProcess exited with code 0\nOutput:\nError: timed out"),
        result(5, "shell", "exec-1", 1, "Process exited with code 1\nOutput:\ntimed out"),
        result(6, "exec", "c", 2000, "Script completed\nWall time 2 seconds\nOutput:\n\n{\"exit_code\": 1}"),
    ]);
    assert_eq!(scratch.calls("tool, outcome"), ["find empty", "shell ok", "exec ok", "shell error"]);
}

#[test]
fn geminis_traces_are_one_run_and_its_results_lie_in_the_next_request() {
    let prompt = format!("{OPAQUE_ID}########0");
    let request = json!({"gen_ai.operation.name": "llm_call", "gen_ai.prompt.name": prompt});
    let turn = |id| span(id, "llm_call").under(0).trace(id).with(request.clone());
    let printed = "<untrusted_context>\nOutput: ls: x: No such file or directory\nExit Code: 2\nProcess Group PGID: 5\n</untrusted_context>";
    let history =
        json!([{"role": "user", "parts": [{"functionResponse": {"name": "shell", "response": {"output": printed}}}]}]);
    let records = [
        turn(2),
        gemini(
            3,
            "gemini_cli.tool_call",
            json!({"function_name": "shell", "success": true, "metadata": {"exitCode": 2}}),
        ),
        turn(4),
        gemini(4, "gemini_cli.api_request", json!({"request_text": history})),
    ];
    let node = r#""key":"process.runtime.version","value":{"stringValue":"22.1.0"}},{"key":"service.version","value":{"stringValue":"v22.1.0"}},{"key":"service.name""#;
    let scratch = Scratch::new();
    scratch
        .run(&["import", &scratch.write("all.jsonl", json_lines(&records).replace(r#""key":"service.name""#, node))]);
    assert_eq!(scratch.calls("run_id, version, error_class"), [format!("{prompt} null not_found")]);
}

#[test]
fn geminis_decisions_say_who_decided_only_where_that_is_known() {
    let decided = |second, word: &str, success: bool, interactive: bool| {
        let call = json!({"function_name": "shell", "decision": word, "success": success, "interactive": interactive});
        gemini(second, "fork-code.tool_call", call)
    };
    let scratch = Scratch::holding(&[
        decided(1, "accept", true, true),
        decided(2, "accept", true, false),
        decided(3, "reject", true, true),
        decided(4, "reject", false, true),
    ]);
    let calls = ["ok allowed null", "ok allowed false", "ok allowed true", "error denied true"];
    assert_eq!(scratch.calls("outcome, policy_decision, policy_by_human"), calls);
}

#[test]
fn parallel_calls_that_are_logged_without_ids_meet_their_spans_by_their_arguments() {
    let ran = |id, call_id: &str| {
        let call =
            json!({"gen_ai.operation.name": "tool_call", "gen_ai.tool.name": "find", "gen_ai.tool.call_id": call_id});
        span(id, "tool_call").during(3.0, 6.0).with(call)
    };
    let logged = |second, id: u8, success: bool| {
        let call =
            json!({"function_name": "find", "function_args": {"id": id}, "success": success, "duration_ms": 1500});
        gemini(second, "gemini_cli.tool_call", call).trace(1)
    };
    let asks = chat(2).asking(&[("a", "find", json!({"id": 1})), ("b", "find", json!({"id": 2}))]);
    let scratch = Scratch::holding(&[asks, ran(3, "a"), ran(4, "b"), logged(5, 2, false), logged(6, 1, true)]);
    assert_eq!(scratch.calls("outcome"), ["ok", "error"]);
}

#[test]
fn opencodes_exit_code_outranks_the_wording_of_the_reply() {
    let ran = |id, exit: u8| {
        let result = json!({"title": "cat", "metadata": {"exit": exit}, "output": "Error: timed out"});
        span(id, "ai.toolCall")
            .with(json!({"ai.toolCall.name": "bash", "ai.toolCall.id": id, "ai.toolCall.result": result}))
    };
    let records =
        [chat(2), ran(3, 0), ran(4, 1), chat(5).told(&[("3", "Error: timed out"), ("4", "Error: timed out")])];
    assert_eq!(Scratch::holding_from("opencode", &records).calls("outcome"), ["ok", "error"]);
}
