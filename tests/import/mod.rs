//! `callgauge import`. The forms that are saved by other programs are among the cases.

mod fuzz;
pub mod transcripts;

use std::io::Write;
use std::process::{Output, Stdio};

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{Record, chat, json_lines, tool};

fn call(trace: u64) -> Record {
    tool(1, "get_order").trace(trace).arguments(json!({"order": "private-order"})).result(json!("private-result"))
}

/// One request, on one line.
fn request(spans: &[Record]) -> String {
    json_lines(spans).split_inclusive('\n').next().unwrap().into()
}

fn line(trace: u64) -> String {
    request(&[call(trace)])
}

/// By which the argument of every [`call`] has the wrong type.
const DEFINITIONS: &str =
    r#"[{"type": "function", "name": "get_order", "parameters": {"properties": {"order": {"type": "integer"}}}}]"#;

fn definitions() -> String {
    request(&[chat(1).trace(99).with(json!({"gen_ai.tool.definitions": DEFINITIONS}))])
}

/// What a command that exits with `code` says on standard error.
#[track_caller]
pub fn notes(output: Output, code: i32) -> String {
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

pub fn piped(scratch: &Scratch, arguments: &[&str], input: &[u8]) -> Output {
    let mut command = scratch.command();
    let mut child = command.args(arguments).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

fn calls(scratch: &Scratch) -> Value {
    scratch.sql("SELECT count(*) AS calls FROM calls WHERE service = 'shop'")[0]["calls"].clone()
}

#[track_caller]
fn assert_the_schema_was_checked(scratch: &Scratch) {
    assert_eq!(scratch.calls("validity, validity_basis"), ["invalid schema"]);
}

#[test]
fn a_definition_in_a_later_file_judges_earlier_calls() {
    let scratch = Scratch::new();
    scratch.run(&["import", &scratch.write("1.json", line(1)), &scratch.write("2.json", definitions())]);
    assert_the_schema_was_checked(&scratch);
}

#[test]
fn standard_input_is_searched_for_definitions_too() {
    let scratch = Scratch::new();
    let record = |text: String| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
    let input = zstd::encode_all(&[line(1), definitions()].map(record).concat()[..], 1).unwrap();
    assert_eq!(notes(piped(&scratch, &["import", "-"], &input), 0), "Stored 2 spans from 1 file.\n");
    assert_the_schema_was_checked(&scratch);
}

#[test]
fn supplied_tools_judge_calls() {
    let scratch = Scratch::new();
    scratch.run(&["import", "--tools", &scratch.write("tools.json", DEFINITIONS), &scratch.write("1.json", line(1))]);
    assert_the_schema_was_checked(&scratch);
}

#[test]
fn a_folder_is_read_to_its_depth_and_its_other_files_are_passed_over() {
    let scratch = Scratch::new();
    std::fs::create_dir_all(scratch.path("in/old")).unwrap();
    scratch.write("in/README.md", "# Traces\n");
    scratch.write("in/labels.jsonl", r#"{"run_id": "a", "success": true}"#);
    scratch.write("in/new.json", "");
    scratch.write("in/old/no-extension", line(1));
    let expected = "in/new.json: is empty\n\
        Passed over 2 files with no traces: in/README.md, in/labels.jsonl\n\
        Stored 1 span from 1 file.\n";
    assert_eq!(notes(scratch.output(&["import", "in"]), 0), expected);
    assert!(scratch.refuse(&["import", "in/README.md"]).starts_with("in/README.md: holds no OTLP"));
}

#[test]
fn a_folder_without_traces_is_an_error() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("in")).unwrap();
    assert!(scratch.refuse(&["import", "in"]).ends_with("error: found no traces to import\n"));
}

#[test]
fn bad_files_are_named_and_all_that_is_good_is_stored() {
    let scratch = Scratch::new();
    scratch.write("bad.jsonl", [line(1), "{\"private\": words}\n".into(), line(2)].concat());
    scratch.write("good.jsonl", line(3));
    let said = scratch.refuse(&["import", "bad.jsonl", "missing.json", "good.jsonl"]);
    let lines: Vec<_> = said.lines().collect();
    assert_eq!(lines[0], "bad.jsonl: line 2: invalid JSON at column 13: unexpected character");
    assert!(lines[1].starts_with("missing.json: cannot be read: "), "{said}");
    assert_eq!(lines[2..], ["Stored 3 spans from 2 files.", "error: 2 files could not be read in full"]);
    assert_eq!(calls(&scratch), 3);
}

#[test]
fn a_file_still_being_written_gives_its_whole_records_and_can_be_imported_again() {
    let (scratch, whole) = (Scratch::new(), [line(1), line(2)].concat());
    scratch.write("live.jsonl", &whole[..whole.len() - 40]);
    let said = notes(scratch.output(&["import", "live.jsonl"]), 0);
    assert!(said.starts_with("live.jsonl: is cut off in its last record"), "{said}");
    assert_eq!(calls(&scratch), 1);
    scratch.run(&["import", &scratch.write("live.jsonl", whole)]);
    assert_eq!(calls(&scratch), 2);
}

#[test]
fn every_record_is_accounted_for() {
    let scratch = Scratch::new();
    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "started"}}]}]}]});
    let metrics = json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"sum": {"dataPoints": [{}, {}]}}]}]}]});
    scratch.write("mixed.jsonl", format!("{}{logs}\n{metrics}\n", request(&[call(1), tool(0, "get_order")])));
    let expected =
        "Stored 1 span from 1 file; ignored 3 (metric data point: 2, unrelated log: 1); refused 1 (bad span id: 1).\n";
    assert_eq!(notes(scratch.output(&["import", "mixed.jsonl"]), 0), expected);
}

#[test]
fn one_document_larger_than_a_part_is_stored_whole() {
    let (scratch, padding) = (Scratch::new(), "x".repeat(10_000));
    let spans: Vec<_> = (1..=1000).map(|trace| call(trace).with(json!({"padding": padding}))).collect();
    scratch.run(&["import", &scratch.write("large.json", request(&spans))]);
    assert_eq!(calls(&scratch), 1000);
}

#[test]
fn a_dry_run_prints_what_an_import_stores_and_writes_nothing() {
    let scratch = Scratch::new();
    let file = scratch.write("1.jsonl", line(1) + &definitions());
    let keyless = scratch.command().env_remove("CALLGAUGE_HASH_KEY").args(["import", "--dry-run", &file]).output();
    assert!(notes(keyless.unwrap(), 0).ends_with("Would store 2 spans from 1 file.\n"));
    let printed = scratch.run(&["import", "--dry-run", &file]);
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 1);

    let rows: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(rows.iter().filter(|row| row["definition"]["tool"] == "get_order").count(), 1);
    assert_eq!(rows.iter().filter(|row| row["span_id"].is_string()).count(), 2);
    assert!(!printed.contains("private"));
    scratch.run(&["import", &file]);
    let stored = scratch.sql("SELECT arguments_hash FROM calls");
    assert!(printed.contains(stored[0]["arguments_hash"].as_str().unwrap()));
}
