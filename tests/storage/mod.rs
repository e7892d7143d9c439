//! The store through the commands that look after it.

pub mod bucket;
mod damage;
mod definitions;
mod erasure;
mod format_1;
mod format_2;
mod keys;
mod months;
mod upkeep;

use std::path::PathBuf;

use serde_json::json;

use crate::support::otlp::{Record, agent, json_lines, tool};
use crate::support::{Scratch, project_path};

/// A run of one call, with the id `run-NUMBER`.
fn run_of(user: &str, number: u64) -> [Record; 2] {
    let named = json!({"callgauge.run.id": format!("run-{number}"), "user.id": user});
    [agent(1, "clerk").with(named).trace(number), tool(2, "search").trace(number)]
}

fn file_of(scratch: &Scratch, runs: &[(&str, u64)]) -> String {
    scratch
        .write("runs.jsonl", json_lines(&Vec::from_iter(runs.iter().flat_map(|(user, number)| run_of(user, *number)))))
}

/// A copy of a store that is kept in this folder.
fn copy_of(name: &str) -> Scratch {
    let (scratch, kept) = (Scratch::new(), project_path("tests/storage").join(name));
    for file in walkdir::WalkDir::new(&kept).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
    {
        let copy = scratch.data().join(file.path().strip_prefix(&kept).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file.path(), copy).unwrap();
    }
    scratch
}

fn run_ids(scratch: &Scratch) -> Vec<String> {
    scratch.calls("run_id")
}

/// The store's files whose names hold `part`.
pub fn files(scratch: &Scratch, part: &str) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(scratch.data()).sort_by_file_name().into_iter().map(Result::unwrap);
    let wanted = all.filter(|entry| entry.file_type().is_file() && entry.file_name().to_string_lossy().contains(part));
    wanted.map(walkdir::DirEntry::into_path).collect()
}
