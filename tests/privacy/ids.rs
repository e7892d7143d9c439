//! Ids that hold a user's id are stored as hashes, and are still found as they were sent.

use serde_json::json;

use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{agent, event, json_lines, span, tool};

/// A run with a declared id that holds its user's, and a session that is named after another user.
fn personal_runs() -> String {
    let call = json!({"session.id": "odalys-7", "tool_name": "Bash", "success": "true"});
    json_lines(&[
        tool(2, "find").with(json!({"callgauge.run.id": "zuleika:7"})),
        agent(1, "desk").with(json!({"user.id": "zuleika", "gen_ai.conversation.id": "zuleika-monday"})),
        event(1, "claude_code.tool_result").with(call.clone()),
        event(2, "claude_code.tool_result").with(call),
    ])
}

#[test]
fn a_run_is_found_by_its_id_as_sent_also_after_a_rotation() {
    let scratch = Scratch::new();
    let stored = scratch.traces_of_importing(&scratch.write("in.jsonl", personal_runs()), &[]);
    assert!(!stored.contains("zuleika") && !stored.contains("odalys"));

    let server = Server::start(&scratch);
    for id in ["zuleika:7", "odalys-7"] {
        assert!(scratch.run(&["show", id]).starts_with("Run "));
        assert_ne!(server.get(&format!("/api/v1/runs/{id}")).reply().json(), json!([]));
        assert_eq!(server.get(&format!("/run?id={id}")).reply().status, 200);
    }
    server.stop();

    let with_new_key = |arguments: &[&str]| {
        let mut command = scratch.command();
        command.env("CALLGAUGE_HASH_KEY", "another key").args(arguments);
        let old = (arguments == ["rotate-key"]).then_some(("CALLGAUGE_OLD_HASH_KEY", "a key for tests only"));
        let output = command.envs(old).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    with_new_key(&["rotate-key"]);
    with_new_key(&["show", "zuleika:7"]);
    with_new_key(&["label", &scratch.write("labels.csv", "run_id,success\nzuleika:7,true\nodalys-7,false")]);
    let verdicts = || scratch.sql("SELECT success FROM runs ORDER BY success");
    assert_eq!(verdicts(), [json!({"success": false}), json!({"success": true})]);
    with_new_key(&["forget", "odalys-7"]);
    assert_eq!(verdicts(), [json!({"success": true})]);
}

#[test]
fn a_label_that_comes_before_its_run_finds_it_under_its_hash() {
    let scratch = Scratch::new();
    scratch.run(&["label", &scratch.write("labels.csv", "run_id,success\nodalys-7,true")]);
    scratch.run(&["import", &scratch.write("in.jsonl", personal_runs())]);
    assert_eq!(scratch.sql("SELECT count(*) AS runs FROM runs WHERE success"), [json!({"runs": 1})]);

    let output = scratch.run(&["forget", "odalys-7", "--dry-run"]);
    assert!(output.contains("1 run: 3 records"), "the label's copy under the id in clear must be gone: {output}");
}

#[test]
fn a_run_is_renamed_with_its_label_when_a_later_request_names_its_user() {
    let (named, user) = (json!({"callgauge.run.id": "zuleika:7"}), json!({"user.id": "zuleika"}));
    // A server that was restarted knows nothing of the first request, and needs the id on the span with the user.
    for restarts in [false, true] {
        let scratch = Scratch::new();
        let mut server = Server::start(&scratch);
        let send = |server: &Server, record| {
            let request = json_lines(&[record]).lines().next().unwrap().to_owned();
            assert_eq!(server.post_as("application/json", "/v1/traces", request).reply().status, 200);
        };
        send(&server, tool(2, "find").with(named.clone()));
        server.label(r#"{"run_id": "zuleika:7", "success": true}"#).reply().json();
        let mut root = agent(1, "desk").with(user.clone());
        if restarts {
            server.stop();
            (server, root) = (Server::start(&scratch), root.with(named.clone()));
        }
        send(&server, root);
        server.stop();
        let runs = scratch.sql("SELECT run_id = hash_of('zuleika:7') AS hashed, calls, success FROM runs");
        assert_eq!(runs, [json!({"hashed": true, "calls": 1, "success": true})]);
    }
}

#[test]
fn an_import_finds_the_user_of_a_run_in_a_later_file() {
    let scratch = Scratch::new();
    let named = json!({"callgauge.run.id": "zuleika:7"});
    std::fs::create_dir(scratch.path("in")).unwrap();
    scratch.write("in/1.jsonl", json_lines(&[tool(2, "find").with(named.clone())]));
    scratch.write("in/2.jsonl", json_lines(&[agent(1, "desk").with(named).with(json!({"user.id": "zuleika"}))]));
    assert!(!scratch.traces_of_importing("in", &[]).contains("zuleika"));
}

#[test]
fn the_spans_of_a_forgotten_run_are_reported_as_refused() {
    let run = |trace| {
        [agent(1, "desk").with(json!({"callgauge.run.id": "nightly"})), span(2, "step")].map(|it| it.trace(trace))
    };
    let scratch = Scratch::holding(&run(1));
    scratch.run(&["forget", "nightly"]);

    let output = scratch.output(&["import", &scratch.write("again.jsonl", json_lines(&[run(1), run(2)].concat()))]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("Stored 0 spans") && said.contains("forgotten run: 4"), "{said}");

    let server = Server::start(&scratch);
    let request = json_lines(&run(3)).lines().next().unwrap().to_owned();
    let reply = server.post_as("application/json", "/v1/traces", request).reply();
    assert_eq!(reply.json()["partialSuccess"]["rejectedSpans"], "2");
    assert_eq!((server.metric("records_stored_total"), server.metric("records_refused_total")), (0, 2));
    assert!(scratch.sql("SELECT * FROM spans").is_empty());
}
