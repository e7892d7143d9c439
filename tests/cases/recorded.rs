//! Every case folder gives the calls of its `expected.json`, however it is imported.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Scratch, project_path};

#[test]
fn recorded_frameworks_give_the_calls_that_their_models_made() {
    check_all("frameworks");
}

#[test]
fn each_kind_of_fault_in_telemetry_is_survived() {
    check_all("edge");
}

#[test]
fn each_file_form_gives_the_same_run() {
    check_all("files");
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    let paths: BTreeSet<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    paths.into_iter().collect()
}

fn check_all(kind: &str) {
    let cases = listing(&project_path("tests/cases").join(kind));
    let named = |case: &PathBuf| {
        faults(case).into_iter().map(|fault| format!("{}: {fault}", case.display())).collect::<Vec<_>>()
    };
    let faults: Vec<_> = cases.iter().flat_map(named).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn faults(case: &Path) -> Vec<String> {
    let expected: Value = serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
    let scratch = Scratch::new();
    // Backwards and then again, as neither order nor resends may matter.
    let files = listing(&case.join("otlp"));
    scratch.run(&Vec::from_iter([Path::new("import")].into_iter().chain(files.iter().rev().map(PathBuf::as_path))));
    scratch.run(&[Path::new("import"), &case.join("otlp")]);

    let mut calls = scratch.sql("SELECT * FROM calls ORDER BY run_id, seq");
    let rejections = scratch.sql("SELECT * FROM rejections");
    for call in &mut calls {
        let own = |row: &&Value| (&row["run_id"], &row["seq"]) == (&call["run_id"], &call["seq"]);
        let own: Vec<_> = rejections.iter().filter(own).cloned().collect();
        call["breaks_schema"] = own.iter().any(|row| row["layer"] == "schema").into();
        call["rejections"] = own.into();
    }
    let mut faults = Vec::new();
    for (run_id, run) in expected["runs"].as_object().unwrap() {
        for wanted in run["calls"].as_array().unwrap() {
            match calls.iter().position(|call| (run_id == "*" || call["run_id"] == *run_id) && fits(wanted, call)) {
                Some(found) => drop(calls.remove(found)),
                None => faults.push(format!("{} lacks {wanted}", run["name"])),
            }
        }
    }
    faults.extend(calls.iter().map(|call| format!("unexpected {call}")));

    let stored = scratch.run(&[Path::new("import"), Path::new("--dry-run"), &case.join("otlp")]).to_lowercase();
    let absent = expected["absent"].as_array().into_iter().flatten().filter_map(Value::as_str);
    faults.extend(absent.filter(|text| stored.contains(&text.to_lowercase())).map(|text| format!("{text} is stored")));
    faults
}

fn fits(wanted: &Value, found: &Value) -> bool {
    wanted.as_object().unwrap().iter().all(|(key, value)| match value {
        _ if key == "rejection" => found["rejections"].as_array().unwrap().iter().any(|row| fits(value, row)),
        Value::Array(choices) => choices.contains(&found[key]),
        _ => *value == found[key],
    })
}
