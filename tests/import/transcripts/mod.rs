//! Transcripts through `callgauge import`: what holds for every family, and then each family's own ways.

mod coding_agents;
mod evaluations;
mod lists;
pub mod samples;

use samples::*;
use serde_json::{Value, json};

use crate::import::{notes, piped};
use crate::support::Scratch;

/// Writes files into the folder `in`, imports that, and gives what the import said.
#[track_caller]
fn import<Content: AsRef<[u8]>>(scratch: &Scratch, files: &[(&str, Content)]) -> String {
    for (name, content) in files {
        let name = format!("in/{name}");
        std::fs::create_dir_all(scratch.path(&name).parent().unwrap()).unwrap();
        scratch.write(&name, content);
    }
    notes(scratch.output(&["import", "in"]), 0)
}

#[track_caller]
fn imported<Content: AsRef<[u8]>>(files: &[(&str, Content)]) -> Scratch {
    let scratch = Scratch::new();
    import(&scratch, files);
    scratch
}

/// These columns of each run, in the order of their values.
fn runs(scratch: &Scratch, columns: &str) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line = |row: &Value| Vec::from_iter(columns.split(", ").map(|column| word(&row[column]))).join(" ");
    scratch.sql(&format!("SELECT {columns} FROM runs ORDER BY {columns}")).iter().map(line).collect()
}

#[test]
fn every_family_is_told_from_its_bytes_leaves_no_content_and_counts_once() {
    let scratch = Scratch::new();
    let mut files = all();
    files.push(("roles.json", br#"{"users": [{"role": "admin"}]}"#.to_vec()));
    let said = import(&scratch, &files);
    let families = "message lists (3 files), Claude Code (1 file), Codex (1 file), ATIF (1 file), Inspect (2 files), \
        Langfuse (1 file), LangSmith (1 file)";
    assert!(
        said.starts_with(&format!("Passed over 1 file with no traces: in/roles.json\nRead transcripts: {families}.\n")),
        "{said}"
    );
    let before = scratch.calls("run_id, tool, outcome");
    assert_eq!((runs(&scratch, "run_id").len(), before.len()), (10, 15));
    assert_eq!(before.iter().filter(|call| call.ends_with("error")).count(), 9);
    assert!(!scratch.run(&["import", "--dry-run", "in"]).contains("wombats"));

    import(&scratch, &files);
    assert_eq!(scratch.calls("run_id, tool, outcome"), before);
}

#[test]
fn a_file_that_was_cut_off_gives_what_it_has_and_can_be_imported_again_whole() {
    let columns = "run_id, seq, turn, tool, outcome";
    let (scratch, whole) = (Scratch::new(), imported(&all()));
    let cut: Vec<_> = all().into_iter().map(|(name, bytes)| (name, bytes[..bytes.len() * 4 / 5].to_vec())).collect();
    let said = import(&scratch, &cut);
    assert_eq!(said.matches("is cut off").count(), cut.len(), "{said}");
    assert!(scratch.calls("tool").len() >= 8, "{said}");
    import(&scratch, &all());
    assert_eq!(scratch.calls(columns), whole.calls(columns));
}

#[test]
fn a_bad_line_costs_no_other_and_what_is_newer_is_named() {
    let mut session = claude_code(SESSION, 0..2);
    session.push(json!({"type": "hologram", "sessionId": SESSION}));
    let (scratch, newer) = (Scratch::new(), with(atif("s", json!([])), json!({"schema_version": "ATIF-v2.0"})));
    scratch.write("session", lines(&session[..4]) + "{\"type\": \"user\",\n" + &lines(&session[4..]));
    scratch.write("newer", newer.to_string());
    let said = scratch.refuse(&["import", "session", "newer"]);
    assert!(
        said.starts_with("session: line 6: invalid JSON") && said.contains("newer: is of a newer version"),
        "{said}"
    );
    assert!(said.contains("ignored 1 (unknown record: 1)"), "{said}");
    assert_eq!(scratch.calls("outcome"), ["ok", "ok"]);
}

#[test]
fn long_files_are_read_in_parts_that_divide_no_turn() {
    let long = format!("Exit code: 0\nWall time: 0 seconds\nOutput:\n{}", "x ".repeat(20_000));
    let claude = (0..70).flat_map(|turn| claude_turn(SESSION, turn, "Read", json!({"content": long})));
    let record = |task| json!({"task_id": task, "notes": long, "messages": chat("a", "b"), "reward": 1});
    let scratch = imported(&[
        ("claude", lines(&Vec::from_iter(claude))),
        ("codex", lines(&codex(json!({"id": FORK}), 0, 1, &[long.as_str(); 70]))),
        ("lists", json!({"results": Vec::from_iter((0..120).map(record))}).to_string()),
    ]);
    let by_service = "SELECT count(DISTINCT run_id) AS runs, count(*) AS calls, max(turn) AS turns, count(model) AS models \
        FROM calls WHERE outcome <> 'unknown' GROUP BY service ORDER BY service";
    let session = json!({"runs": 1, "calls": 70, "turns": 70, "models": 70});
    assert_eq!(
        scratch.sql(by_service),
        [session.clone(), session, json!({"runs": 120, "calls": 240, "turns": 2, "models": 0})]
    );
    assert_eq!(runs(&scratch, "input_tokens")[..2], ["7000", "7000"]);
}

#[test]
fn options_name_only_what_has_no_name() {
    let scratch = Scratch::new();
    scratch.write("list", json!(chat("a", "b")).to_string());
    scratch.write("atif", atif("s", json!([atif_step(&[], json!([]))])).to_string());
    scratch.write("otlp", super::line(1));
    let names = ["--service", "support", "--version", "v7", "--environment", "test"];
    scratch.run(&[&["import", "list", "atif", "otlp"][..], &names].concat());
    let found = runs(&scratch, "service, version, environment");
    assert!(found[0].starts_with("shop ") && found[1..] == ["support v7 test", "terminus 2 test"], "{found:?}");
}

#[test]
fn a_pipe_gives_what_a_file_does() {
    let scratch = Scratch::new();
    for (_, content) in all() {
        notes(piped(&scratch, &["import", "-"], &content), 0);
    }
    assert_eq!(scratch.calls("run_id, tool, outcome"), imported(&all()).calls("run_id, tool, outcome"));
}
