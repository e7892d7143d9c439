//! A damaged file never gives a smaller number.

use std::fs;
use std::path::Path;

use super::{file_of, files, run_ids};
use crate::serve::{Ask, Server};
use crate::support::Scratch;

fn two_segments() -> Scratch {
    let scratch = Scratch::new();
    for number in [1, 2] {
        scratch.run(&["import", &file_of(&scratch, &[("ann", number)])]);
    }
    scratch
}

fn flip_a_bit(file: &Path) {
    let mut content = fs::read(file).unwrap();
    content[40] ^= 1;
    fs::write(file, content).unwrap();
}

#[test]
fn a_missing_table_is_rebuilt() {
    let scratch = two_segments();
    files(&scratch, ".calls").iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(run_ids(&scratch), ["run-1", "run-2"]);
    scratch.run(&["compact"]);
    assert!(!files(&scratch, ".calls").is_empty());
}

#[test]
fn a_damaged_table_gives_the_right_answer_or_its_name_and_is_repaired() {
    let scratch = two_segments();
    let file = files(&scratch, ".calls").remove(0);
    flip_a_bit(&file);
    let query = scratch.output(&["sql", "--format", "csv", "SELECT run_id FROM calls ORDER BY 1"]);
    let said = String::from_utf8_lossy(&query.stderr);
    let named = said.contains(file.to_str().unwrap()) && !said.contains("Object Store error");
    assert!(if query.status.success() { query.stdout == b"run_id\nrun-1\nrun-2\n" } else { named }, "{query:?}");
    scratch.run(&["compact", "--repair"]);
    assert_eq!(run_ids(&scratch), ["run-1", "run-2"]);
}

#[test]
fn a_report_and_the_api_rebuild_a_damaged_table() {
    let scratch = two_segments();
    let (whole, summary) = (scratch.json(&["report"]), || Server::start(&scratch).get("/api/v1/tools").reply().json());
    let tools = summary();
    files(&scratch, ".run_tools").iter().for_each(|file| flip_a_bit(file));
    assert_eq!(scratch.json(&["report"]), whole);
    assert_eq!(summary(), tools);
}

#[test]
fn damaged_evidence_is_named_and_only_given_up_on_request() {
    let scratch = two_segments();
    let file = files(&scratch, ".evidence").remove(0);
    flip_a_bit(&file);
    let message = scratch.refuse(&["sql", "SELECT span_id FROM spans"]);
    assert!(message.contains(file.to_str().unwrap()) && message.contains("compact --repair"), "{message}");
    let message = scratch.refuse(&["compact", "--repair"]);
    assert!(message.contains("2 records") && message.contains("--discard-damaged"), "{message}");
    assert!(file.exists());

    scratch.run(&["compact", "--discard-damaged"]);
    assert_eq!(run_ids(&scratch), ["run-2"]);
    scratch.run(&["import", &file_of(&scratch, &[("ann", 1)])]);
    assert_eq!(run_ids(&scratch), ["run-1", "run-2"]);
}
