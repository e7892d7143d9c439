//! `forget` and `rotate-key`.

use std::process::Output;

use serde_json::json;

use super::{file_of, files, run_ids};
use crate::support::Scratch;
use crate::support::otlp::{OPAQUE_ID, Record, agent, event, json_lines, tool};

/// Runs a command with these as the hash key and the old one. Empty is unset.
fn with_keys(scratch: &Scratch, [key, old]: [&str; 2], arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = scratch.command();
    command.env("CALLGAUGE_HASH_KEY", key).env("CALLGAUGE_OLD_HASH_KEY", old).args(arguments);
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[track_caller]
fn succeed(scratch: &Scratch, keys: [&str; 2], arguments: &[&str]) -> String {
    let (code, text) = with_keys(scratch, keys, arguments);
    assert_eq!(code, Some(0), "{text}");
    text
}

#[test]
fn a_forgotten_run_leaves_no_file_behind_and_does_not_come_back() {
    let scratch = Scratch::new();
    let file = file_of(&scratch, &[("ann", 1), ("ann", 2)]);
    scratch.run(&["import", &file]);
    scratch.run(&["label", &scratch.write("labels.jsonl", r#"{"run_id": "run-1", "success": true}"#)]);
    let before = files(&scratch, "");
    assert!(scratch.run(&["forget", "run-1", "--dry-run"]).contains("Would erase 1 run"));
    assert_eq!(files(&scratch, ""), before);

    let said = scratch.run(&["forget", "run-1"]);
    assert!(said.contains("Erased 1 run: 3 records") && said.contains("last copy"), "{said}");
    assert!(files(&scratch, ".parquet").iter().all(|file| !before.contains(file)));
    assert_eq!(run_ids(&scratch), ["run-2"]);
    scratch.run(&["import", &file]);
    assert_eq!(run_ids(&scratch), ["run-2"]);
    assert_eq!(scratch.sql("SELECT DISTINCT trace_id FROM spans").len(), 1);
    assert!(scratch.run(&["forget", "run-1"]).contains("no such run"));
}

#[test]
fn an_unknown_id_is_an_error_and_the_known_ones_are_erased() {
    let scratch = Scratch::new();
    scratch.run(&["import", &file_of(&scratch, &[("ann", 1), ("ann", 171)])]);
    assert!(
        scratch.refuse(&["forget", "run-9", &format!(" {:032X}", 171)]).contains("no stored run has the id `run-9`")
    );
    assert!(scratch.refuse(&["forget", "--user", " "]).contains("empty"));
    assert_eq!(run_ids(&scratch), ["run-1"]);
}

#[test]
fn a_run_whose_id_was_hashed_is_forgotten_by_the_id_as_sent() {
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", "[privacy]\nhash_ids = true");
    scratch.run(&["import", "--config", &config, &file_of(&scratch, &[("ann", 1), ("ann", 2)])]);
    scratch.run(&["forget", "run-1"]);
    assert_eq!(run_ids(&scratch).len(), 1);
}

#[test]
fn a_user_is_forgotten_under_every_saved_key() {
    let scratch = Scratch::new();
    succeed(&scratch, ["", ""], &["import", &file_of(&scratch, &[("ann", 1), ("bob", 2)])]);
    assert!(succeed(&scratch, ["", ""], &["rotate-key"]).contains("saved in"));
    succeed(&scratch, ["", ""], &["import", &file_of(&scratch, &[("ann", 3), ("bob", 4)])]);
    assert_eq!(scratch.sql("SELECT DISTINCT principal FROM calls").len(), 4);
    assert!(succeed(&scratch, ["", ""], &["forget", "--user", "ann"]).contains("Erased 2 runs"));
    assert_eq!(run_ids(&scratch), ["run-2", "run-4"]);
}

#[test]
fn a_supplied_key_is_refused_until_rotated_to_and_then_reaches_the_old_data() {
    let scratch = Scratch::new();
    let file = file_of(&scratch, &[("ann", 1), ("bob", 2)]);
    succeed(&scratch, ["first", ""], &["import", &file]);
    let before = files(&scratch, "");
    let (code, message) = with_keys(&scratch, ["second", ""], &["import", &file]);
    assert!(code == Some(2) && message.contains("rotate-key"), "{message}");
    assert_eq!(with_keys(&scratch, ["second", ""], &["forget", "--user", "ann"]).0, Some(2));
    assert_eq!(files(&scratch, ""), before);

    succeed(&scratch, ["second", "first"], &["rotate-key"]);
    assert_eq!(with_keys(&scratch, ["first", ""], &["import", &file]).0, Some(2));
    succeed(&scratch, ["second", ""], &["forget", "--user", "ann"]);
    assert_eq!(run_ids(&scratch), ["run-2"]);
}

#[test]
fn forget_says_when_a_key_that_it_needs_is_missing() {
    let scratch = Scratch::new();
    succeed(&scratch, ["first", ""], &["import", &file_of(&scratch, &[("ann", 1)])]);
    assert!(succeed(&scratch, ["second", ""], &["rotate-key"]).contains("was not at hand"));
    succeed(&scratch, ["second", ""], &["import", &file_of(&scratch, &[("ann", 2), ("bob", 3)])]);
    let (code, message) = with_keys(&scratch, ["second", ""], &["forget", "--user", "ann"]);
    assert!(code == Some(2) && message.contains("CALLGAUGE_OLD_HASH_KEY"), "{message}");
    assert_eq!(run_ids(&scratch), ["run-1", "run-3"]);
    succeed(&scratch, ["second", "first"], &["forget", "--user", "ann"]);
    assert_eq!(run_ids(&scratch), ["run-3"]);
}

#[test]
fn log_records_count_once_and_stay_forgotten_across_rotations() {
    let scratch = Scratch::new();
    let call = |second, session| {
        let facts = json!({"session.id": session, "tool_name": "Bash", "success": true});
        event(second, "claude_code.tool_result").with(facts)
    };
    let file = scratch.write("logs.jsonl", json_lines(&[call(1, OPAQUE_ID), call(2, "gone")]));
    succeed(&scratch, ["first", ""], &["import", &file]);
    succeed(&scratch, ["first", ""], &["forget", "gone"]);
    for keys in [["second", "first"], ["third", "second"]] {
        succeed(&scratch, keys, &["rotate-key"]);
        succeed(&scratch, keys, &["import", &file]);
        assert_eq!(run_ids(&scratch), [OPAQUE_ID]);
    }
    assert!(succeed(&scratch, ["third", ""], &["sql", "SELECT hash_of('ann')"]).contains("newest key"));
}

/// A failure, and the same call again.
fn repeated_call(trace: u64) -> [Record; 3] {
    let search = |id| tool(id, "search").arguments(json!({"page": trace}));
    [agent(1, "clerk"), search(2).failing("timed out"), search(3)].map(|record| record.trace(trace))
}

#[test]
fn a_resend_under_a_new_key_changes_no_stored_hash() {
    let scratch = Scratch::new();
    let file = scratch.write("runs.jsonl", json_lines(&Vec::from_iter((1..=12).flat_map(repeated_call))));
    succeed(&scratch, ["first", ""], &["import", &file]);
    let before = scratch.calls("arguments_hash, reaction");
    succeed(&scratch, ["second", "first"], &["rotate-key"]);
    succeed(&scratch, ["second", ""], &["import", &file]);
    assert_eq!(scratch.calls("arguments_hash, reaction"), before);
}

#[test]
fn a_retry_under_another_key_is_not_taken_for_a_changed_one() {
    let (scratch, records) = (Scratch::new(), repeated_call(1));
    succeed(&scratch, ["first", ""], &["import", &scratch.write("early.jsonl", json_lines(&records[..2]))]);
    succeed(&scratch, ["second", "first"], &["rotate-key"]);
    succeed(&scratch, ["second", ""], &["import", &scratch.write("late.jsonl", json_lines(&records[2..]))]);
    assert_eq!(scratch.calls("reaction, recovered"), ["retried true", "null null"]);
}

#[test]
fn a_tilde_in_the_key_folder_is_the_home_folder() {
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", "[store]\nkey_folder = '~/keys'");
    succeed(&scratch, ["", ""], &["import", "--config", &config, &file_of(&scratch, &[("ann", 1)])]);
    assert!(scratch.path("home/keys").is_dir() && !scratch.path("~").exists());
}
