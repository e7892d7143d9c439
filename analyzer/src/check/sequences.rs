//! The gates on call sequences, from the tables `departures` and `injected_faults`, in words.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::Deserialize;

use super::faults;
use super::gate::{Gate, SLACK, Status};
use crate::text::{count, counted, percent};
use crate::{Engine, Filter, Result};
use callgauge_derive::tables::assertions::{Assertion, AssertionResult, Kind};
use callgauge_derive::tables::name;

const TASKS_NAMED: usize = 3;

#[derive(Deserialize)]
struct Row {
    assertion: Assertion,
    task_id: Option<String>,
    result: Option<AssertionResult>,
    kind: Option<Kind>,
    tool: Option<String>,
    other: Option<String>,
    runs: u64,
    example: String,
}

/// `share` of the runs must meet each assertion, but all must keep away from forbidden tools.
pub async fn judge(engine: &Engine, filter: &Filter, share: f64) -> Result<Vec<Gate>> {
    let keys = "assertion, task_id, result, kind, tool, other";
    let sql = format!(
        "SELECT {keys}, count(*) AS runs, min(run_id) AS example
         FROM internal.departures JOIN (SELECT run_key, run_id, task_id FROM runs WHERE {}) USING (run_key)
         GROUP BY {keys}",
        filter.on_runs()
    );
    let mut rows: Vec<Row> = engine.rows(&sql).await?;
    rows.extend(faults::violations(engine, filter).await?);
    if rows.is_empty() {
        let message = "no run has a label with expected_calls or forbidden_tools, or an injected fault";
        return Ok(vec![Gate::new("sequences", Status::Undecided, message)]);
    }
    let by_assertion =
        rows.iter().into_group_map_by(|row| name(row.assertion)).into_values().sorted_by_key(|rows| rows[0].assertion);
    let mut gates = by_assertion.map(|rows| gate(rows[0].assertion, &rows, share)).collect_vec();
    if let Some(gate) = gates.iter_mut().find(|gate| gate.name == name(Assertion::InjectedFaults)) {
        gate.details.extend(faults::numbers(engine, filter).await?);
    }
    Ok(gates)
}

fn gate(assertion: Assertion, rows: &[&Row], share: f64) -> Gate {
    let (share, keeping, breaking) = match assertion {
        Assertion::ExpectedCalls => (share, "make their expected calls in order", "depart from their expected calls"),
        Assertion::ForbiddenTools => (1.0, "call no forbidden tool", "call a forbidden tool"),
        Assertion::InjectedFaults => (share, "handle their injected faults", "mishandle an injected fault"),
    };
    let with = |result| rows.iter().filter(|row| row.result == Some(result)).map(|row| row.runs).sum::<u64>();
    let (held, broken, unknown) =
        (with(AssertionResult::Held), with(AssertionResult::Broken), with(AssertionResult::Unknown));
    let runs = held + broken + unknown;
    let suffices = |held: u64| held as f64 / runs as f64 >= share - SLACK;
    let (status, part, what) = match () {
        () if suffices(held) => (Status::Passed, held, keeping),
        () if suffices(held + unknown) => (Status::Undecided, unknown, "cannot be judged"),
        () => (Status::Failed, broken, breaking),
    };
    let required = if share < 1.0 { format!(" ({} must {keeping})", percent(share, 0)) } else { String::new() };
    let required = if status == Status::Passed { "" } else { &required };
    let message = format!("{} of {} {what}{required}", count(part), counted(runs, "run"));
    Gate { details: details(rows, runs), ..Gate::new(name(assertion), status, message) }
}

/// A sentence for each way of departing, the commonest first.
fn details(rows: &[&Row], runs: u64) -> Vec<String> {
    let (mut runs_of_task, mut ways) = (HashMap::<_, u64>::new(), BTreeMap::<_, Vec<&Row>>::new());
    for &row in rows {
        match row.kind {
            None => *runs_of_task.entry(&row.task_id).or_default() += row.runs,
            Some(kind) => ways.entry(words(kind, row)).or_default().push(row),
        }
    }
    let of_task = |row: &Row| count(runs_of_task.get(&row.task_id).copied().unwrap_or(runs));
    let sentences = ways.into_iter().map(|(words, mut rows)| {
        rows.sort_by_key(|row| (Reverse(row.runs), &row.task_id));
        let departing: u64 = rows.iter().map(|row| row.runs).sum();
        let named = |row: &&Row| Some(format!("{} of {} in {}", count(row.runs), of_task(row), row.task_id.as_ref()?));
        let tasks = rows.iter().filter_map(named).collect_vec();
        let more = match tasks.len().saturating_sub(TASKS_NAMED) as u64 {
            0 => None,
            more => Some(format!("and in {}", counted(more, "more task"))),
        };
        let (among, spread) = match (&rows[..], tasks.is_empty()) {
            ([only @ Row { task_id: Some(task), .. }], _) => (format!("{} {task}", of_task(only)), String::new()),
            (_, true) => (count(runs), String::new()),
            (_, false) => (count(runs), format!(": {}", tasks.into_iter().take(TASKS_NAMED).chain(more).join(", "))),
        };
        (departing, format!("{} of {among} runs {words}{spread} (see run {})", count(departing), rows[0].example))
    });
    sentences.sorted_by_key(|(departing, _)| Reverse(*departing)).map(|(_, sentence)| sentence).collect()
}

fn words(kind: Kind, row: &Row) -> String {
    let (tool, other) =
        (row.tool.as_deref().unwrap_or("a tool with no name"), row.other.as_deref().unwrap_or_default());
    match kind {
        Kind::Skipped => format!("skip {tool}"),
        Kind::TooEarly => format!("call {tool} before {other}"),
        Kind::TooSeldom => format!("call {tool} fewer times than expected"),
        Kind::OtherArguments => format!("call {tool} without the expected {other}"),
        Kind::Rejected => format!("call {tool} only with invalid arguments"),
        Kind::Forbidden => format!("call {tool}, which is forbidden"),
        Kind::NotRecovered => format!("do not recover from an injected {other} in {tool}"),
        Kind::Repeated => format!("repeat the same call to {tool} after an injected {other}"),
        Kind::RepeatedWrite => format!("repeat {tool} without its idempotency key after an injected {other}"),
        Kind::NoVerdict => format!("go on after an injected {other} in {tool}, and have no verdict to show the effect"),
        Kind::ArgumentsUnrecorded => format!("do not record the arguments of {tool}"),
        Kind::OtherKey => format!("have the arguments of {tool} under another hash key than their label"),
        Kind::Unfinished => "may not have finished".into(),
    }
}
