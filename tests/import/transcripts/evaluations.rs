//! What evaluation harnesses and tracing services save: ATIF, Inspect, Langfuse and LangSmith.

use serde_json::{Value, json};

use super::samples::*;
use super::{import, imported, runs};
use crate::support::Scratch;

#[test]
fn a_harbor_trial_is_one_run_with_the_verdict_and_error_of_its_result() {
    let first = atif_step(&[("a", "bash"), ("b", "bash")], json!([{"content": "wombats screen"}]));
    let flagged = json!([{"source_call_id": "c", "content": "wombats", "extra": {"is_error": true}}]);
    let continued = [
        with(first.clone(), json!({"is_copied_context": true})),
        atif_step(&[("c", "edit")], flagged),
        atif_step(&[("d", "mark_task_complete")], json!([{"content": "Are you sure?"}])),
    ];
    let mut summariser = atif("summary", json!([atif_step(&[], json!([]))]));
    summariser["agent"]["extra"] = json!({"parent_session_id": "s"});
    let result = json!({"task_name": "tidy", "verifier_result": {"rewards": {"reward": 0, "style": 1}},
        "exception_info": {"exception_type": "AgentTimeoutError", "exception_message": "Agent timed out"}});
    let scratch = imported(&[
        ("wombats/agent/trajectory.json", atif("s", json!([first])).to_string()),
        ("wombats/agent/trajectory.cont-1.json", atif("s-cont-1", json!(continued)).to_string()),
        ("wombats/agent/trajectory.summary.json", summariser.to_string()),
        ("wombats/result.json", result.to_string()),
    ]);
    assert_eq!(scratch.calls("turn, tool, outcome"), ["1 bash ok", "1 bash ok", "2 edit error"]);
    assert_eq!(runs(&scratch, "run_id, task_id, success, completed, duration_ms"), ["s tidy false false null"]);
}

#[test]
fn a_trajectory_adds_only_its_verdict_to_the_agents_own_log() {
    let step = atif_step(&[(&id("toolu", 0), "Read")], json!([]));
    let scratch = imported(&[
        ("trial/agent/trajectory.json", atif(SESSION, json!([step])).to_string()),
        ("trial/agent/sessions/log.jsonl", lines(&claude_code(SESSION, 0..1))),
        ("trial/result.json", json!({"verifier_result": {"rewards": {"tests": 1}}}).to_string()),
    ]);
    assert_eq!(runs(&scratch, "calls, success"), ["1 true"]);
}

#[test]
fn a_sub_agents_trajectory_joins_the_run_that_refers_to_it() {
    let own = |id: &str| {
        let step = atif_step(&[("x", "search")], json!([{"source_call_id": "x", "content": "wombats"}]));
        with(atif(id, json!([step])), json!({"trajectory_id": id}))
    };
    let result =
        json!([{"source_call_id": "a", "content": "wombats", "subagent_trajectory_ref": [{"trajectory_id": "apart"}]}]);
    let parent = with(
        atif("s", json!([atif_step(&[("a", "delegate")], result)])),
        json!({"subagent_trajectories": [own("within")]}),
    );
    let scratch = imported(&[("a", own("apart").to_string()), ("b", parent.to_string())]);
    assert_eq!(runs(&scratch, "run_id, calls"), ["s 3"]);
}

#[test]
fn each_epoch_of_a_sample_is_a_run_and_the_last_of_its_name_counts() {
    let error = |kind| json!({"type": kind, "message": "wombats"});
    let limited = with(inspect_sample(2, json!("P"), error("approval")), json!({"limit": {"type": "message"}}));
    let log = archive(&[
        ("_journal/start.json", inspect_header()),
        ("samples/7_epoch_1.json", with(inspect_sample(1, json!("I"), error("timeout")), json!({"uuid": FORK}))),
        ("samples/7_epoch_2.json", limited),
        ("samples/7_epoch_1.json", inspect_sample(1, json!("C"), Value::Null)),
    ]);
    let scratch = imported(&[("log", log)]);
    let expected = ["e1_7_epoch_1 orders 7 true true", "e1_7_epoch_2 orders 7 false false"];
    assert_eq!(runs(&scratch, "run_id, service, task_id, success, completed"), expected);
    let expected = ["ok null 2000.0 21", "error policy_violation null 21"];
    assert_eq!(scratch.calls("outcome, error_class, duration_ms, arguments_bytes"), expected);
}

#[test]
fn an_archive_with_a_member_over_the_limit_or_a_damaged_one_gives_those_before() {
    let sample = |name| (name, inspect_sample(1, json!("C"), Value::Null));
    let sound = archive(&[("_journal/start.json", inspect_header()), sample("samples/1.json")]);
    let (sound, last) = (&sound[..sound.len() - 4], archive(&[sample("samples/2.json")]));
    for (at, fault) in [(14, "cannot be decompressed: its checksum is wrong"), (53, "a record is larger than 256 MiB")]
    {
        let (scratch, mut damaged) = (Scratch::new(), last.clone());
        damaged[at] ^= 1;
        scratch.write("log", [sound, &damaged].concat());
        assert!(scratch.refuse(&["import", "log"]).starts_with(&format!("log: member 3: {fault}")));
        assert_eq!(scratch.calls("outcome"), ["ok"]);
    }
}

#[test]
fn a_langfuse_download_and_its_rows_give_the_same_call() {
    let snake_case = lines(langfuse()["observations"].as_array().unwrap())
        .replace("traceId", "trace_id")
        .replace("Time", "_time")
        .replace("statusMessage", "status_message");
    for (file, run) in [(langfuse().to_string(), "r1 true 3000.0"), (snake_case, "null null 3000.0")] {
        let scratch = imported(&[("trace", file)]);
        assert_eq!(scratch.calls("error_class, validity_basis, duration_ms"), ["not_found schema 1000.0"]);
        assert_eq!(runs(&scratch, "run_id, version, success, duration_ms"), [format!("{SESSION} {run}")]);
    }
}

#[test]
fn a_langsmith_tool_has_an_outcome_only_where_the_export_holds_one() {
    let endings = [
        (json!({"status": "success", "error": NOT_FOUND}), "error"),
        (json!({"outputs": {"output": "wombats"}}), "ok"),
        (json!({}), "unknown"),
    ];
    for (tool, outcome) in endings {
        let scratch = Scratch::new();
        import(&scratch, &[("runs", langsmith(tool).to_string())]);
        assert_eq!(scratch.calls("run_id, outcome, duration_ms"), [format!("{SESSION} {outcome} 1000.0")]);
        assert_eq!(runs(&scratch, "success"), ["false"]);
    }
}

#[test]
fn a_langsmith_run_is_completed_by_its_patch() {
    let mut log = langsmith(json!({"operation": "post", "end_time": null}))["child_runs"].take();
    let outputs = json!({"messages": chat("a", "b"), "output": "wombats"});
    let patch = json!({"operation": "patch", "id": "t", "trace_id": SESSION, "end_time": time(5), "outputs": outputs});
    log.as_array_mut().unwrap().push(patch);
    let scratch = imported(&[("log", lines(log.as_array().unwrap()))]);
    assert_eq!(scratch.calls("tool, duration_ms"), ["get_order 2000.0"]);
}

#[test]
fn submitting_an_answer_to_inspect_is_no_call() {
    let sample = inspect_sample(1, json!("C"), Value::Null).to_string().replace("get_order", "submit");
    let scratch = Scratch::new();
    assert!(!import(&scratch, &[("sample", sample)]).contains("ignored"));
    assert_eq!(runs(&scratch, "calls, model_calls, success"), ["0 1 true"]);
}
