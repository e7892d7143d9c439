//! The numbers of `docs/metrics.md`, for any filter and grouping.
//!
//! A query counts the runs that have equal [`tally`]s, and `numbers` turns those into rates. Whole runs are read from
//! `runs`. `run_tools` answers where only some of a run's calls are wanted; rows of one run that fall into one group
//! are then told apart by the run's key and added up first.

mod breakdown;
mod endings;
mod error_trends;
mod faults;
mod grouping;
mod numbers;
pub mod percentiles;
mod rate;
mod remarks;
mod source;
mod steps;
mod tokens;
mod waste;

use std::time::Duration;

use arrow::array::AsArray;
pub use breakdown::{
    Confusion, FAILURE_COLUMNS, REJECTION_COLUMNS, Share, confusions, failures, failures_by_each, rejections,
};
use callgauge_derive::tally::{self, CallCounts, RunFacts};
pub use endings::{EndingShare, endings};
pub use error_trends::{ErrorTrend, error_trends};
pub(crate) use faults::injected;
pub use faults::{FaultNumbers, faults};
use foldhash::HashMap;
use grouping::{ByKey, Keyed, at, named, with_attributes};
pub use grouping::{Dimension, Keys};
use itertools::Itertools;
pub use numbers::Numbers;
pub(crate) use numbers::{Adder, EachRate, Sums};
pub use rate::{Clusters, Rate, Trials, Z, student, wilson};
pub use remarks::Headline;
use serde::Serialize;
use source::Source;
pub(crate) use steps::extent;
pub use steps::step;
pub use tokens::{Tokens, tokens};
pub use waste::{Waste, wasted_on_failures};
pub(crate) use waste::{WasteAdder, WastedTokens};

use crate::{Engine, Error, Filter, Result};

/// The numbers of one group.
#[derive(Clone, Debug, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Row {
    /// The start of the time step, in epoch milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<i64>,
    #[serde(flatten)]
    #[schema(value_type = std::collections::BTreeMap<String, serde_json::Value>)]
    pub keys: Keys,
    #[serde(flatten)]
    pub numbers: Numbers,
    /// Only a report gives it, and only where some call has a duration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<percentiles::Latency>,
}

impl Row {
    pub fn key(&self, dimension: &Dimension) -> Option<&str> {
        self.keys.get(dimension.name())?.as_deref()
    }
}

pub async fn summary(engine: &Engine, filter: &Filter) -> Result<Numbers> {
    Ok(grouped(engine, filter, &[], None).await?.pop().map(|row| row.numbers).unwrap_or_default())
}

/// A row for each group that holds a run, ordered by time and then by key. Steps count from the Unix epoch.
///
/// A run counts in each group that one of its calls belongs to.
pub async fn grouped(engine: &Engine, filter: &Filter, by: &[Dimension], step: Option<Duration>) -> Result<Vec<Row>> {
    let counted = Counted::read(engine, filter, by, step).await?;
    let rows = counted.add_up::<Sums<'_>>()?.map(|(key, sums)| Row {
        time: key.get(by.len()).and_then(|time| time.as_ref()?.parse().ok()),
        keys: named(by.iter().map(|dimension| dimension.name()), &key),
        numbers: sums.finish(),
        latency_ms: None,
    });
    Ok(rows.sorted_by_key(|row| row.time).collect())
}

/// How many runs have each tally, for each key of a grouping.
pub(crate) struct Counted {
    batches: Vec<Keyed>,
    per_tool: bool,
}

impl Counted {
    pub async fn read(engine: &Engine, filter: &Filter, by: &[Dimension], step: Option<Duration>) -> Result<Self> {
        let stepping = step.map(|step| steps::stepping(engine, step));
        let task = Some(engine.task_expression());
        Self::count(stepping.transpose()?.as_ref().unwrap_or(engine), filter, by, step.map(|_| "_period"), task).await
    }

    /// Counts with each task under its plain id, by which two slices are paired even if they are two teams'.
    pub async fn by_task_id(engine: &Engine, filter: &Filter, by: &[Dimension]) -> Result<Self> {
        Self::count(engine, filter, by, None, Some("task_id")).await
    }

    /// Counts with each run as its own cluster, whatever its task. The last key is the period that `engine` gives the
    /// run.
    pub async fn by_run(engine: &Engine, filter: &Filter, by: &[Dimension]) -> Result<Self> {
        Self::count(engine, filter, by, Some("_period"), None).await
    }

    async fn count(
        engine: &Engine,
        filter: &Filter,
        by: &[Dimension],
        time: Option<&str>,
        task: Option<&str>,
    ) -> Result<Self> {
        let keys: Vec<&str> = by.iter().map(|dimension| dimension.expression()).chain(time).collect();
        let per_tool = by.contains(&Dimension::Tool) || by.contains(&Dimension::Server) || !filter.tool.is_empty();
        let queries = sources(filter, by, per_tool, engine.aliases().pairs().len() > 0)
            .iter()
            .map(|source| source.count(&keys, task, &["_tally"]))
            .collect_vec();
        let queries = queries.iter().map(|sql| engine.query(sql)).collect_vec();
        Ok(Self { batches: Keyed::read(&futures::future::try_join_all(queries).await?, keys.len())?, per_tool })
    }

    /// Each group's key and its sums, in the order of the keys.
    pub fn add_up<'a, A: Adder<'a>>(&'a self) -> Result<impl Iterator<Item = (Vec<Option<&'a str>>, A)>> {
        let mut groups = ByKey::<RunAdder<'a, A>>::default();
        for (task, batch, row) in Keyed::by_task(&self.batches) {
            let tally = at(batch.rest[0].as_binary_view(), row).unwrap_or_default();
            let (calls, facts) = tally::unpack(tally).map_err(Error::failed)?;
            if calls.calls > 0 || !self.per_tool {
                let (run, times) = (at(&batch.runs, row), batch.counts.value(row) as u64);
                groups.of(&batch.keys, row).add(task, run, &calls, facts, times);
            }
        }
        Ok(groups.finish().map(|(key, group)| (key, group.finish())))
    }
}

fn sources(filter: &Filter, by: &[Dimension], per_tool: bool, has_aliases: bool) -> Vec<Source> {
    let table = |name| with_attributes(name, by, filter);
    let runs = |condition| Source { table: table("rolled.runs"), condition, shared_run: None };
    let parts =
        |condition, shared_run| Source { table: table("rolled.run_tools"), condition, shared_run: Some(shared_run) };
    if per_tool {
        // A run may have used a tool under its old name and its new one.
        let one_tool_a_group = !has_aliases && (by.contains(&Dimension::Tool) || filter.names_one_tool());
        vec![parts(filter.on_calls(), if one_tool_a_group { "_shared_run" } else { "run_key" })]
    } else if filter.narrows_calls() || by.contains(&Dimension::Agent) || by.contains(&Dimension::Model) {
        vec![
            runs(format!("NOT _mixed AND {}", filter.on_unmixed_runs())),
            parts(format!("_mixed AND {}", filter.on_calls()), "run_key"),
        ]
    } else {
        vec![runs(filter.on_runs())]
    }
}

#[derive(Default)]
struct RunAdder<'a, A> {
    sums: A,
    task: Option<&'a str>,
    /// The counts so far of that task's runs that may have more rows to come.
    unfinished: HashMap<i64, (CallCounts, RunFacts)>,
}

impl<'a, A: Adder<'a>> RunAdder<'a, A> {
    fn add(&mut self, task: Option<&'a str>, shared_run: Option<i64>, calls: &CallCounts, facts: RunFacts, times: u64) {
        if task != self.task {
            self.finish_runs();
            self.task = task;
        }
        match shared_run {
            Some(run) => {
                let (sum, _) = self.unfinished.entry(run).or_insert((CallCounts::default(), facts));
                (0..times).for_each(|_| *sum += *calls);
            }
            None => self.sums.add(task, calls, &facts, times),
        }
    }

    fn finish_runs(&mut self) {
        for (calls, facts) in std::mem::take(&mut self.unfinished).values() {
            self.sums.add(self.task, calls, facts, 1);
        }
    }

    fn finish(mut self) -> A {
        self.finish_runs();
        self.sums
    }
}
