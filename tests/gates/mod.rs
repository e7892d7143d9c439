//! Proof that a change worked: `show`, `compare`, `check`, the fault profile and the cookbook.

mod baseline;
mod check;
mod compare;
mod cookbook;
mod faults;
mod regressions;
mod show;

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{Record, agent, json_lines, tool};

const MISSING_REASON: &str = "missing required parameter 'reason'";

/// A run in the making, whose calls follow one another.
struct Run {
    trace: u64,
    records: Vec<Record>,
}

impl Run {
    /// Run `trace` starts a minute after the one before.
    fn new(trace: u64, agent_name: &str, attributes: Value) -> Self {
        let start = trace as f64 * 60.0;
        Self { trace, records: vec![agent(1, agent_name).with(attributes).trace(trace).during(start, start + 50.0)] }
    }

    fn of_task(trace: u64, agent_name: &str, task: &str, success: bool) -> Self {
        Self::new(trace, agent_name, json!({"callgauge.task.id": task, "callgauge.run.success": success}))
    }

    fn taking(mut self, seconds: f64, name: &str, finish: impl FnOnce(Record) -> Record) -> Self {
        let id = self.records.len() as u64 + 1;
        let start = (self.trace * 60 + id * 8) as f64;
        self.records.push(finish(tool(id, name).trace(self.trace).during(start, start + seconds)));
        self
    }

    fn call(self, name: &str, finish: impl FnOnce(Record) -> Record) -> Self {
        self.taking(0.5, name, finish)
    }

    fn ok(self, name: &str) -> Self {
        self.call(name, done)
    }

    fn fails(self, name: &str, error: &str) -> Self {
        self.call(name, |call| call.failing(error))
    }
}

fn done(call: Record) -> Record {
    call.result(json!({"done": true}))
}

fn holding(runs: impl IntoIterator<Item = Run>) -> Scratch {
    let scratch = Scratch::new();
    add(&scratch, runs);
    scratch
}

fn add(scratch: &Scratch, runs: impl IntoIterator<Item = Run>) {
    let records: Vec<_> = runs.into_iter().flat_map(|run| run.records).collect();
    scratch.run(&["import", &scratch.write("runs.jsonl", json_lines(&records))]);
}

/// The exit code of `check`, and what it said on one line.
fn check(scratch: &Scratch, arguments: &[&str]) -> (i32, String) {
    let output = scratch.output(&[&["check"], arguments].concat());
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), Vec::from_iter(said.split_whitespace()).join(" "))
}

#[track_caller]
fn assert_checks(scratch: &Scratch, arguments: &[&str], code: i32, sayings: &[&str]) {
    let (exit, said) = check(scratch, arguments);
    assert_eq!(exit, code, "{said}");
    sayings.iter().for_each(|saying| assert!(said.contains(saying), "`{saying}` is not in: {said}"));
}
