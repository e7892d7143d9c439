//! Rejections and failures by any of their columns, with the recovery that followed; and confused tools.

use std::cmp::Reverse;
use std::ops::Range;

use arrow::array::AsArray;
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::grouping::{ByKey, Dimension, FIXED, Keyed, Keys, at, choose, named};
use super::rate::{Clusters, Rate, Trials};
use super::source::Source;
use crate::{Engine, Error, Filter, Result};

/// What [`rejections`] can be grouped by, beside `tool`, `model`, `version` and the other dimensions.
pub const REJECTION_COLUMNS: &[&str] =
    &["parameter", "rule", "layer", "expected", "got", "value", "outcome", "definition_hash"];

/// The same for [`failures`].
pub const FAILURE_COLUMNS: &[&str] =
    &["error_class", "recoverability", "reaction", "error_template", "error_type", "error_code", "definition_hash"];

/// One group of rejections or failures.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Share {
    #[serde(flatten)]
    #[schema(value_type = std::collections::BTreeMap<String, serde_json::Value>)]
    pub keys: Keys,
    pub count: u64,
    /// Of all that the filter picks.
    pub share: f64,
    /// Over the group's first failures. A call with several faults counts once.
    pub recovery: Rate,
}

impl Share {
    pub fn key(&self, column: &str) -> Option<&str> {
        self.keys.get(column)?.as_deref()
    }
}

/// Rejections grouped by `by`, the commonest first. Injected faults are left out.
pub async fn rejections(engine: &Engine, filter: &Filter, by: &[&str]) -> Result<Vec<Share>> {
    let by = columns(by, REJECTION_COLUMNS)?;
    Ok(shares(&count(engine, "rejections", filter, &by).await?, &by, 0..by.len()))
}

/// Failed calls, the commonest first. Injected faults are left out.
pub async fn failures(engine: &Engine, filter: &Filter, by: &[&str]) -> Result<Vec<Share>> {
    let by = columns(by, FAILURE_COLUMNS)?;
    Ok(shares(&count(engine, "failures", filter, &by).await?, &by, 0..by.len()))
}

/// [`failures`] by each column in turn, from one scan.
pub async fn failures_by_each<const N: usize>(
    engine: &Engine,
    filter: &Filter,
    by: [&str; N],
) -> Result<[Vec<Share>; N]> {
    let by = columns(&by, FAILURE_COLUMNS)?;
    let batches = count(engine, "failures", filter, &by).await?;
    Ok(std::array::from_fn(|column| shares(&batches, &by, column..column + 1)))
}

/// A column's name and its SQL.
type Column = (&'static str, &'static str);

fn columns(by: &[&str], own: &[&'static str]) -> Result<Vec<Column>> {
    let dimensions = FIXED.iter().filter(|dimension| **dimension != Dimension::Prompt);
    let dimensions = dimensions.map(|dimension| (dimension.name(), dimension.expression()));
    let known = own.iter().map(|column| (*column, *column)).chain(dimensions).collect_vec();
    by.iter().map(|text| Ok(known[choose(text, known.iter().map(|(name, _)| *name))?])).collect()
}

async fn count(engine: &Engine, table: &'static str, filter: &Filter, by: &[Column]) -> Result<Vec<Keyed>> {
    let source = Source {
        table: format!("rolled.{table}"),
        condition: format!("NOT fault_injected AND {}", filter.on_calls()),
        shared_run: Some("_shared_run"),
    };
    let keys = by.iter().map(|(_, sql)| *sql).collect_vec();
    // Where a run has several rows, grouping by `seq` makes each call count once, however many faults it has.
    let sql = source.count(&keys, Some(engine.task_expression()), &["first_failure", "recovered", "_shared_seq"]);
    Keyed::read(&[engine.query(&sql).await?], keys.len())
}

fn shares(batches: &[Keyed], by: &[Column], keys: Range<usize>) -> Vec<Share> {
    let (mut groups, mut all) = (ByKey::<Recoveries<'_>>::default(), 0);
    for batch in batches {
        let (first_failure, recovered) = (batch.rest[0].as_boolean(), batch.rest[1].as_boolean());
        for (row, &count) in batch.counts.values().iter().enumerate() {
            let (group, run) = (groups.of(&batch.keys[keys.clone()], row), at(&batch.runs, row));
            let calls = if run.is_some() { 1 } else { count as u64 };
            all += count as u64;
            group.count += count as u64;
            match at(recovered, row) {
                Some(recovered) => group.add(at(&batch.tasks, row), run, recovered, calls),
                None if first_failure.value(row) => group.unknown += calls,
                None => {}
            }
        }
    }
    let shares = groups.finish().map(|(key, group)| Share {
        keys: named(by[keys.clone()].iter().map(|(name, _)| *name), &key),
        count: group.count,
        share: group.count as f64 / all as f64,
        recovery: group.recovery(),
    });
    shares.sorted_by_key(|share| Reverse(share.count)).collect()
}

#[derive(PartialEq, Eq, Hash)]
enum Cluster<'a> {
    Task(&'a str),
    Run(i64),
}

#[derive(Default)]
struct Recoveries<'a> {
    count: u64,
    unknown: u64,
    finished: Clusters,
    unfinished: HashMap<Cluster<'a>, Trials>,
}

impl<'a> Recoveries<'a> {
    fn add(&mut self, task: Option<&'a str>, shared_run: Option<i64>, recovered: bool, calls: u64) {
        let trial = Trials { hits: recovered.into(), total: 1 };
        match task.map(Cluster::Task).or(shared_run.map(Cluster::Run)) {
            Some(cluster) => self.unfinished.entry(cluster).or_default().add(trial, calls),
            None => self.finished.add(trial, calls),
        }
    }

    fn recovery(mut self) -> Rate {
        self.unfinished.values().for_each(|trials| self.finished.add(*trials, 1));
        self.finished.rate(self.unknown)
    }
}

/// A tool that was expected and not called, with one that the same runs called wrongly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Confusion {
    pub missed: String,
    pub wrong: String,
    pub runs: u64,
}

/// The pairs of confused tools, the commonest first. A filter on tools picks pairs and not runs, since a run that
/// missed a tool has no call of it.
pub async fn confusions(engine: &Engine, filter: &Filter) -> Result<Vec<Confusion>> {
    #[derive(Deserialize)]
    struct Row {
        tools: String,
        runs: u64,
    }
    let sql = format!(
        "SELECT _confused AS tools, sum(_rows) AS runs FROM rolled.runs WHERE _confused IS NOT NULL AND {} GROUP BY 1",
        filter.with_any_tool().on_runs()
    );
    let mut pairs = HashMap::<(String, String), u64>::default();
    for Row { tools, runs } in engine.rows(&sql).await? {
        let [missed, wrong]: [Vec<String>; 2] = serde_json::from_str(&tools).map_err(Error::failed)?;
        missed.into_iter().cartesian_product(wrong).for_each(|pair| *pairs.entry(pair).or_default() += runs);
    }
    pairs.retain(|(missed, wrong), _| filter.admits_tool(missed) || filter.admits_tool(wrong));
    let pairs = pairs.into_iter().sorted().map(|((missed, wrong), runs)| Confusion { missed, wrong, runs });
    Ok(pairs.sorted_by_key(|pair| Reverse(pair.runs)).collect())
}
