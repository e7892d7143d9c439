//! The hash key, as a running server sees it.

use serde_json::json;

use super::run_of;
use crate::serve::{Ask, Server, eventually};
use crate::support::Scratch;
use crate::support::otlp::{agent, json_lines, tool};

fn send(server: &Server, number: u64) -> u16 {
    let lines = json_lines(&run_of("ann", number));
    server.post_as("application/json", "/v1/traces", lines.lines().next().unwrap().to_owned()).reply().status
}

#[test]
fn the_first_start_says_where_its_key_is_and_a_running_server_takes_up_the_next() {
    let scratch = Scratch::new();
    let command = |arguments: &[&str]| {
        let mut command = scratch.command();
        command.env_remove("CALLGAUGE_HASH_KEY").args(arguments);
        command
    };
    let server = Server::spawn(&mut command(&["serve"]));
    assert_eq!(send(&server, 1), 200);
    assert!(command(&["rotate-key"]).output().unwrap().status.success());
    let mut number = 1;
    eventually(|| {
        number += 1;
        assert_eq!(send(&server, number), 200);
        server.sql("SELECT count(DISTINCT principal) AS n FROM runs").reply().json() == json!([{"n": 2}])
    });
    let log = server.stop();
    assert!(log.contains("callgauge-keys") && log.contains("Keep a backup"), "{log}");
    assert!(!Server::spawn(&mut command(&["serve"])).stop().contains("Keep a backup"));

    assert!(command(&["forget", "--user", "ann"]).output().unwrap().status.success());
    assert!(scratch.sql("SELECT run_id FROM runs").is_empty());
}

#[test]
fn a_server_that_cannot_get_the_new_key_stops_writing_under_the_old_one() {
    let scratch = Scratch::new();
    let server = Server::spawn(scratch.command().env("CALLGAUGE_HASH_KEY", "first").arg("serve"));
    let mut rotate = scratch.command();
    rotate.env("CALLGAUGE_OLD_HASH_KEY", "first").env("CALLGAUGE_HASH_KEY", "second").arg("rotate-key");
    assert!(rotate.output().unwrap().status.success());
    eventually(|| send(&server, 1) == 503);
    assert_eq!(server.label(r#"{"run_id": "run-1", "success": true}"#).reply().status, 503);
    assert!(server.stop().contains("restart with that key"));
}

#[test]
fn arguments_that_a_label_expects_under_another_key_are_unknown_and_not_wrong() {
    let scratch = Scratch::new();
    let label = json!({"task_id": "refund", "expected_calls": [{"tool": "pay", "arguments": {"amount": 40}}]});
    scratch.run(&["label", &scratch.write("labels.jsonl", label.to_string())]);
    let run = [
        agent(1, "clerk").with(json!({"callgauge.task.id": "refund"})),
        tool(2, "pay").arguments(json!({"amount": 40})),
    ];
    let file = scratch.write("run.jsonl", json_lines(&run));
    for command in [&["rotate-key"][..], &["import", &file]] {
        assert!(scratch.command().env("CALLGAUGE_HASH_KEY", "second").args(command).output().unwrap().status.success());
    }
    let checked = scratch.output(&["check"]);
    assert!(
        checked.status.code() == Some(2) && String::from_utf8_lossy(&checked.stdout).contains("hash key"),
        "{checked:?}"
    );
}
