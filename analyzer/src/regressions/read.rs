//! The scans that give the detector its sums. Each answers for all tools, steps and groups at once.

use std::collections::BTreeMap;

use callgauge_derive::tally::{CallCounts, RunFacts};
use itertools::Itertools;
use serde::Deserialize;

use super::counts::{Counts, Subject};
use super::measure::Measure;
use super::totals::{Amounts, Totals};
use crate::metrics::{Adder, Counted, Dimension, EachRate, Trials};
use crate::{Engine, Filter, Result};

/// A group's value in each dimension that was asked for.
pub type GroupKey = Vec<Option<String>>;

/// The counts of each group, by at most two dimensions. The steps are the periods of `engine`.
pub async fn counts(engine: &Engine, filter: &Filter, by: &[Dimension]) -> Result<BTreeMap<GroupKey, Counts>> {
    let by_tool = [by, &[Dimension::Tool]].concat();
    let [of_calls, of_errors, of_runs] = queries(engine, filter, by);
    let (whole, tools, of_calls, of_errors, of_runs) = tokio::try_join!(
        Counted::by_run(engine, filter, by),
        Counted::by_run(engine, filter, &by_tool),
        engine.rows::<Row>(&of_calls),
        engine.rows::<Row>(&of_errors),
        engine.rows::<Row>(&of_runs),
    )?;
    let mut groups = BTreeMap::<GroupKey, Counts>::new();
    for (key, sums) in whole.add_up::<RunSums>()?.chain(tools.add_up()?) {
        let (group, rest) = key.split_at(by.len());
        let (tool, step) = match rest {
            [step] => (None, step),
            [Some(tool), step] => (Some(*tool), step),
            _ => continue,
        };
        let counts = groups.entry(group.iter().map(|value| value.map(str::to_owned)).collect()).or_default();
        let step = step.and_then(|step| step.parse().ok()).unwrap_or_default();
        sums.each(tool.is_some()).for_each(|(measure, totals)| counts.add(Subject::new(tool, measure), step, totals));
    }
    let mut add = |row: &Row, measure, detail: Option<&String>, totals| {
        let group = [&row.first, &row.second].into_iter().take(by.len()).cloned().collect();
        let subject = Subject { tool: row.tool.clone(), measure, detail: detail.cloned() };
        groups.entry(group).or_default().add(subject, row.step, totals);
    };
    for row in &of_calls {
        for (measure, amounts) in [(Measure::Latency, row.amounts()), (Measure::ResultSize, row.other_amounts())] {
            add(row, measure, None, Totals { calls: amounts.count, amounts, ..Totals::default() });
        }
    }
    for row in &of_errors {
        add(row, Measure::NewError, row.detail.as_ref(), runs(row.runs, true, row.calls));
    }
    for row in &of_runs {
        let amounts = row.amounts();
        add(row, Measure::Tokens, None, Totals { amounts, ..runs(amounts.count as u64, false, row.calls) });
        add(row, Measure::Ending, None, runs(row.runs, false, 0));
        if row.detail.is_some() {
            add(row, Measure::Ending, row.detail.as_ref(), runs(row.runs, true, row.calls));
        }
    }
    Ok(groups)
}

/// The queries for the calls that worked, for those that failed, and for runs.
fn queries(engine: &Engine, filter: &Filter, by: &[Dimension]) -> [String; 3] {
    let groups = by.iter().zip(["first", "second"]).map(|(by, name)| format!("{} AS {name}", by.expression()));
    let groups = groups.map(|group| format!("{group}, ")).join("");
    let amounts = |name: &str, prefix: &str| {
        ["count", "sum", "logs", "squared_logs"].map(|sum| format!("sum(_{name}_{sum}) AS {prefix}{sum}")).join(", ")
    };
    // The stored count knows only a run's first such error, under its tool's own name.
    let takes_tools_whole = filter.agent.is_empty() && filter.model.is_empty() && engine.aliases().pairs().len() == 0;
    let runs_with_error = if takes_tools_whole { "sum(_runs_with_error)" } else { "count(DISTINCT run_key)" };
    let real_calls = format!("tool IS NOT NULL AND NOT fault_injected AND {}", filter.on_calls());
    [
        format!(
            "SELECT {groups} _period AS step, tool, {}, {} FROM rolled.calls
             WHERE outcome IN ('ok', 'empty', 'partial') AND {real_calls} GROUP BY ALL",
            amounts("duration_ms", ""),
            amounts("result_bytes", "other_"),
        ),
        format!(
            "SELECT {groups} _period AS step, tool,
               coalesce(error_template, error_type, error_code, error_class, 'unknown') AS detail,
               {runs_with_error} AS runs, sum(_rows) AS calls
             FROM rolled.failures WHERE {real_calls} GROUP BY ALL"
        ),
        format!(
            "SELECT {groups} _period AS step, CASE WHEN ending NOT IN ('answered', 'unknown') THEN ending END AS detail,
               sum(_rows) AS runs, sum(calls * _rows) AS calls, {}
             FROM rolled.runs WHERE NOT open AND injected_faults = 0 AND {} GROUP BY ALL",
            amounts("used", ""),
            filter.on_runs(),
        ),
    ]
}

/// A row of any of the [`queries`]. Each fills the columns that it has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    first: Option<String>,
    second: Option<String>,
    step: i64,
    tool: Option<String>,
    detail: Option<String>,
    runs: u64,
    calls: u64,
    count: f64,
    sum: Option<f64>,
    logs: Option<f64>,
    squared_logs: Option<f64>,
    other_count: f64,
    other_sum: Option<f64>,
    other_logs: Option<f64>,
    other_squared_logs: Option<f64>,
}

impl Row {
    fn amounts(&self) -> Amounts {
        amounts(self.count, [self.sum, self.logs, self.squared_logs])
    }

    fn other_amounts(&self) -> Amounts {
        amounts(self.other_count, [self.other_sum, self.other_logs, self.other_squared_logs])
    }
}

fn amounts(count: f64, sums: [Option<f64>; 3]) -> Amounts {
    match sums {
        [Some(sum), Some(logs), Some(squared_logs)] => Amounts { count, sum, logs, squared_logs },
        _ => Amounts::default(),
    }
}

/// Runs that are one trial each, and all go the same way.
fn runs(count: u64, are_bad: bool, calls: u64) -> Totals {
    let mut totals = Totals { calls: calls as f64, ..Totals::default() };
    totals.trials.add(Trials { hits: are_bad.into(), total: 1 }, count);
    totals
}

/// What the stored tallies of some runs add up to.
#[derive(Default)]
struct RunSums {
    failures: Totals,
    invalid: Totals,
    unrecovered: Totals,
    mistakes: Totals,
    failed: Totals,
    /// The calls that worked, whose durations and sizes another scan gives.
    worked: Totals,
    runs: u64,
}

impl RunSums {
    /// A run's verdict and choices belong to the whole agent. They would blame every tool that the run called.
    fn each(&self, is_of_a_tool: bool) -> impl Iterator<Item = (Measure, Totals)> {
        use Measure::*;
        let shared = [(FailureRate, self.failures), (ArgumentValidity, self.invalid), (Recovery, self.unrecovered)];
        let own = match is_of_a_tool {
            true => vec![(Latency, self.worked), (ResultSize, self.worked), (NewError, runs(self.runs, false, 0))],
            false => vec![(SelectionAccuracy, self.mistakes), (TaskSuccess, self.failed)],
        };
        shared.into_iter().chain(own)
    }
}

impl Adder<'_> for RunSums {
    fn add(&mut self, _: Option<&str>, calls: &CallCounts, run: &RunFacts, times: u64) {
        let rates = EachRate::of(calls, run);
        let misses = |good: Trials| Trials { hits: good.total - good.hits, ..good };
        let add = |sum: &mut Totals, bad: Trials, calls: u64| {
            sum.trials.add(bad, times);
            sum.calls += (calls * times) as f64;
        };
        for (sum, bad) in [
            (&mut self.failures, rates.failure_rate),
            (&mut self.invalid, misses(rates.argument_validity)),
            (&mut self.unrecovered, misses(rates.recovery)),
        ] {
            add(sum, bad, bad.hits);
        }
        for (sum, good) in [(&mut self.mistakes, rates.selection_accuracy), (&mut self.failed, rates.task_success)] {
            add(sum, misses(good), if good.hits < good.total { calls.calls } else { 0 });
        }
        add(&mut self.worked, Trials { hits: 0, total: misses(rates.failure_rate).hits }, 0);
        self.runs += times;
    }
}
