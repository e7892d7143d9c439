//! Claude Code's sessions and Codex's rollouts.

use serde_json::{Value, json};

use super::samples::*;
use super::{import, imported, runs};
use crate::support::Scratch;

#[test]
fn claude_codes_flag_decides_and_only_a_stated_duration_counts() {
    let results = [
        ("Bash", json!({"content": "error: wombats was printed", "is_error": false})),
        ("mcp__shop__find", json!({"content": NOT_FOUND})),
        ("Edit", json!({"content": "The user doesn't want to proceed with this tool use.", "is_error": true})),
        ("Glob", json!({"content": "wombats"})),
        ("Read", json!({"content": "<tool_use_error>Sibling tool call errored</tool_use_error>", "is_error": true})),
    ];
    let turns =
        results.into_iter().zip(0..).flat_map(|((tool, result), turn)| claude_turn(SESSION, turn, tool, result));
    let mut session = Vec::from_iter(turns);
    session[11]["toolUseResult"] = json!({"durationMs": 12});
    let scratch = imported(&[("session", lines(&session))]);
    let expected =
        ["ok null null", "error not_found null", "error policy_violation null", "ok null 12.0", "unknown null null"];
    assert_eq!(scratch.calls("outcome, error_class, duration_ms"), expected);
    let run = format!("{SESSION} claude-code 2.1.0 500 50");
    assert_eq!(runs(&scratch, "run_id, service, version, input_tokens, output_tokens"), [run]);
}

#[test]
fn a_sub_agent_is_part_of_its_session_and_counts_once_beside_its_parents_copy() {
    let mut parent = claude_turn(SESSION, 0, "Task", json!({"content": "wombats"}));
    parent[1]["message"]["content"][0]["input"] = json!({"subagent_type": "Explore"});
    parent[2]["toolUseResult"] = json!({"agentId": "a1"});
    let own = claude_turn(SESSION, 1, "Read", json!({"content": NOT_FOUND, "is_error": true}));
    let repeated =
        |line: &Value| json!({"type": "progress", "sessionId": SESSION, "data": {"agentId": "a1", "message": line}});
    parent.extend(own[1..].iter().map(repeated).chain(claude_turn(SESSION, 2, "Read", json!({"content": "wombats"}))));
    let own = Vec::from_iter(own.into_iter().map(|line| with(line, json!({"isSidechain": true, "agentId": "a1"}))));

    let scratch = Scratch::new();
    for files in [vec![("parent", lines(&parent))], vec![("agent", lines(&own))]] {
        import(&scratch, &files);
        assert_eq!(scratch.calls("tool, agent, recovered"), ["Task null null", "Read Explore false", "Read null null"]);
        assert_eq!(runs(&scratch, "run_id"), [SESSION]);
    }
}

#[test]
fn a_resumed_session_is_another_run_and_shared_calls_count_once() {
    let files = [("resumed", lines(&claude_code(FORK, 0..3))), ("original", lines(&claude_code(SESSION, 0..2)))];
    assert_eq!(runs(&imported(&files), "calls, run_id"), [format!("1 {FORK}"), format!("2 {SESSION}")]);

    let apart = Scratch::new();
    for (name, content) in &files {
        apart.run(&["import", &apart.write(name, content)]);
    }
    assert_eq!(apart.calls("outcome"), ["ok"; 3]);
}

#[test]
fn a_refused_request_is_no_response_of_the_model() {
    let mut session = claude_code(SESSION, 0..2);
    session.truncate(5);
    session[4]["isApiErrorMessage"] = json!(true);
    session[4]["message"] =
        json!({"id": FORK, "model": "<synthetic>", "content": [{"type": "text", "text": "Prompt is too long"}]});
    let scratch = imported(&[("session", lines(&session))]);
    assert_eq!(scratch.sql("SELECT role FROM spans WHERE status = 'error'"), [json!({"role": "model"})]);
    assert_eq!(runs(&scratch, "model, calls"), ["m 1"]);
}

#[test]
fn a_commands_exit_code_outranks_its_wording() {
    let outputs = [
        "Wall time: 0.5 seconds\nProcess exited with code 0\nOutput:\nerror: wombats",
        r#"{"output": "all is well", "metadata": {"exit_code": 2, "duration_seconds": 0.25}}"#,
        "Wall time: 1 seconds\nProcess running with session ID 4\nOutput:\nerror: wombats",
        "Wall time: 2 seconds\naborted by user",
    ];
    let scratch = imported(&[("rollout", lines(&codex(json!({"id": SESSION}), 0, 1, &outputs)))]);
    assert_eq!(
        scratch.calls("turn, outcome, duration_ms"),
        ["1 ok 500.0", "2 error 250.0", "3 unknown null", "4 error null"]
    );
    assert_eq!(runs(&scratch, "run_id, model, input_tokens"), [format!("{SESSION} m 400")]);
}

#[test]
fn a_codex_fork_is_another_run_and_a_sub_agent_is_not() {
    let original = codex(json!({"id": SESSION}), 0, 1, &["fine"]);
    let copying = |meta: Value, first_call| {
        let own = codex(meta, 100 * first_call, first_call, &["fine"]);
        let copied = codex(json!({"id": SESSION}), 100 * first_call - 50, 1, &["fine"]);
        lines(&[&own[..1], &copied, &own[1..]].concat())
    };
    let spawned =
        json!({"id": id("thread", 1), "source": {"subagent": {"thread_spawn": {"parent_thread_id": SESSION}}}});
    let files = [
        ("fork", copying(json!({"id": FORK, "forked_from_id": SESSION}), 2)),
        ("sub-agent", copying(spawned, 3)),
        ("original", lines(&original)),
    ];
    assert_eq!(
        runs(&imported(&files), "calls, run_id, input_tokens"),
        [format!("1 {FORK} 100"), format!("2 {SESSION} 200")]
    );
}

#[test]
fn codexs_end_events_decide_where_a_result_states_no_exit_code() {
    let mut rollout = codex(json!({"id": SESSION}), 0, 1, &["hm", "Error: in a log", "hm", "Error: timed out"]);
    let flagged = |is_error| json!({"type": "mcp_tool_call_end", "result": {"Ok": {"isError": is_error}}});
    let exited = |code| json!({"type": "exec_command_end", "exit_code": code});
    for (event, number) in [exited(2), exited(0), flagged(true), flagged(false)].into_iter().zip(1..) {
        rollout.push(codex_line(99, "event_msg", with(event, json!({"call_id": id("call", number)}))));
    }
    assert_eq!(imported(&[("rollout", lines(&rollout))]).calls("outcome"), ["error", "ok", "error", "error"]);
}
