//! Lists of messages, and logs of requests.

use serde_json::{Value, json};

use super::samples::*;
use super::{import, imported, runs};
use crate::support::Scratch;

const FAILS_AND_RECOVERS: [&str; 2] = ["1 error true", "2 ok null"];

#[test]
fn every_dialect_and_wrapping_gives_the_same_calls_and_no_duration() {
    let turns = |turn: &dyn Fn(&str) -> [Value; 2]| {
        [vec![user("wombats")], turn(NOT_FOUND).into(), turn("fine").into()].concat()
    };
    let role = |role: &str, key: &str, part: Value| json!({"role": role, key: [part]});
    let legacy = turns(&|result| {
        let call = json!({"role": "assistant", "function_call": {"name": "get_order", "arguments": ""}});
        [call, json!({"role": "function", "name": "get_order", "content": result})]
    });
    let responses = turns(&|result| {
        let call =
            json!({"type": "custom_tool_call", "id": "same", "call_id": "c", "name": "get_order", "input": "{ free"});
        [call, json!({"type": "custom_tool_call_output", "call_id": "c", "output": result})]
    });
    let gemini = turns(&|result| {
        let reply = json!({"function_response": {"name": "get_order", "response": {"result": result}}});
        [
            role("model", "parts", json!({"function_call": {"name": "get_order", "args": {}}})),
            role("user", "parts", reply),
        ]
    });
    let bedrock = turns(&|result| {
        let call = json!({"toolUse": {"toolUseId": "t", "name": "get_order", "input": {}}});
        let reply = json!({"toolResult": {"toolUseId": "t", "content": [{"text": result}]}});
        [role("assistant", "content", call), role("user", "content", reply)]
    });
    let scratch = imported(&[
        ("legacy", json!({"anything": {"history": legacy}}).to_string()),
        ("responses", lines(&responses)),
        ("gemini", format!("{:#}", json!({"contents": gemini}))),
        ("bedrock", json!({"messages": json!(bedrock).to_string()}).to_string()),
        ("recurring ids", json!({"a": chat("c", "c"), "b": chat("d", "d")}).to_string()),
    ]);
    assert_eq!(scratch.calls("turn, outcome, recovered"), FAILS_AND_RECOVERS.repeat(6));
    assert_eq!(scratch.calls("duration_ms"), ["null"; 12]);
    assert_eq!(runs(&scratch, "duration_ms"), ["null"; 6]);
}

#[test]
fn a_wrapper_gives_the_id_the_task_and_the_verdict() {
    let record = |more| with(json!({"traj": chat("a", "b")}), more);
    let records = [
        record(json!({"run_id": "first", "task_id": 3, "trial": 0, "reward": 1.0})),
        record(json!({"run_id": "batch", "task_id": 3, "trial": 1, "reward": 0.5})),
        record(json!({"run_id": "batch", "id": "refund", "pass": true})),
    ];
    let found = runs(
        &imported(&[("runs", json!({"success": false, "runs": records}).to_string())]),
        "task_id, success, run_id",
    );
    let without_suffix = found.iter().map(|run| run.split_inclusive('~').next().unwrap());
    assert_eq!(Vec::from_iter(without_suffix), ["3 false batch~", "3 true first", "refund true batch~"]);
}

#[test]
fn lines_that_open_alike_are_runs_of_their_own_and_a_copy_is_none() {
    let whole = chat(&id("call", 1), &id("call", 2));
    let line = |messages: &[Value]| json!({"messages": messages, "tools": definitions()});
    let other = [&whole[..3], &[asks("x", json!(8))]].concat();
    let scratch = imported(&[("tuning", lines(&[line(&whole), line(&other), line(&whole[..2]), line(&whole)]))]);
    assert_eq!(runs(&scratch, "calls"), ["1", "2", "2"]);
    assert_eq!(scratch.calls("validity").iter().filter(|validity| *validity == "invalid").count(), 1);
}

#[test]
fn a_conversation_that_is_saved_again_longer_stays_one_run() {
    let (scratch, whole) = (Scratch::new(), chat(&id("call", 1), &id("call", 2)));
    for length in [2, 3, 6] {
        import(&scratch, &[("chat", json!(whole[..length]).to_string())]);
    }
    assert_eq!(scratch.calls("turn, outcome, recovered"), FAILS_AND_RECOVERS);
}

#[test]
fn replays_in_files_of_their_own_are_runs_of_their_own() {
    let replay = |second: &str| json!(chat(&id("call", 1), second)).to_string();
    assert_eq!(runs(&imported(&[("one", replay("a")), ("other", replay("b"))]), "calls"), ["2", "2"]);
}

#[test]
fn logged_requests_are_chained_in_any_order_and_across_files() {
    let mut log = pairs(&chat("call_0", "call_0"), 0);
    log.push(with(log[1].clone(), json!({"response": {"error": {"code": "rate_limit_exceeded"}}})));
    log.extend(pairs(&chat(&id("call", 1), &id("call", 2)), 10));
    log[4]["response"] = json!({"status_code": 200, "body_raw": stream(&id("call", 1))});
    log.reverse();
    let scratch = imported(&[("1", lines(&log[..2])), ("2", lines(&log[2..]))]);
    assert_eq!(scratch.calls("turn, outcome, recovered"), FAILS_AND_RECOVERS.repeat(2));
    assert_eq!(scratch.calls("validity_basis"), ["schema"; 4]);
    assert_eq!(runs(&scratch, "input_tokens, output_tokens"), ["300 30"; 2]);
}

#[test]
fn a_log_that_lacks_some_requests_gives_their_calls_from_the_history() {
    let log = pairs(&chat(&id("call", 1), &id("call", 2)), 0);
    for kept in [vec![log[2].clone()], vec![log[0].clone(), log[2].clone()]] {
        assert_eq!(imported(&[("log", lines(&kept))]).calls("turn, outcome, recovered"), FAILS_AND_RECOVERS);
    }
}

#[test]
fn requests_are_chained_by_the_id_of_the_response_before() {
    let pair = |number: u64, input: Value| {
        let call =
            json!({"type": "function_call", "call_id": id("call", number), "name": "get_order", "arguments": "{}"});
        let previous = number.checked_sub(1).map(|before| id("resp", before));
        let request = json!({"model": "m", "input": input, "previous_response_id": previous});
        json!({"request": {"body": request}, "response": {"body": {"id": id("resp", number), "output": [call]}}})
    };
    let result =
        |number, output| json!([{"type": "function_call_output", "call_id": id("call", number), "output": output}]);
    let log = [pair(2, result(1, "fine")), pair(0, json!("wombats")), pair(1, result(0, NOT_FOUND))];
    let calls = imported(&[("log", lines(&log))]).calls("turn, outcome, recovered");
    assert_eq!(calls, [&FAILS_AND_RECOVERS[..], &["3 unknown null"]].concat());
}
