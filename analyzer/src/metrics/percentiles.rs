//! How long calls take, and how large their results are.
//!
//! The calls are counted into narrow bins. Unlike a sketch's, the answer does not depend on the order of the scan.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::grouping::{ByKey, Dimension, Keyed, Keys, named, with_attributes};
use super::steps::stepping;
use crate::{Engine, Filter, Result};

#[derive(Clone, Copy, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    DurationMs,
    ResultBytes,
}

#[derive(Serialize, ToSchema)]
pub struct Spread {
    /// The start of the step, in epoch milliseconds. Absent without `step`.
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<i64>,
    /// The calls for which the measure is known.
    pub calls: u64,
    mean: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

pub struct Row {
    pub spread: Spread,
    pub keys: Keys,
}

/// A row for each group and step of time: in order of time, and then those with the most calls first.
pub async fn grouped(
    engine: &Engine,
    filter: &Filter,
    measure: Measure,
    by: &[Dimension],
    step: Option<Duration>,
) -> Result<Vec<Row>> {
    let groups = bins(engine, filter, measure, by, step).await?.into_iter();
    let mut rows =
        groups.filter_map(|(keys, time, bins)| Some(Row { keys, spread: spread(time, bins)? })).collect_vec();
    rows.sort_by_cached_key(|row| (row.spread.time, Reverse(row.spread.calls), row.keys.clone()));
    Ok(rows)
}

/// The percentiles over all the calls that the filter picks, if the measure is known for any.
pub async fn overall(engine: &Engine, filter: &Filter, measure: Measure) -> Result<Option<Spread>> {
    Ok(grouped(engine, filter, measure, &[], None).await?.pop().map(|row| row.spread))
}

/// Percentiles of the calls' durations, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct Latency {
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
}

/// The latency of all the calls that the filter picks, and that of each group, from one scan.
pub async fn latency(
    engine: &Engine,
    filter: &Filter,
    by: &[Dimension],
) -> Result<(Option<Latency>, BTreeMap<Keys, Latency>)> {
    let groups = bins(engine, filter, Measure::DurationMs, by, None).await?;
    let latency = |bins| spread(None, bins).map(|Spread { p50, p95, p99, .. }| Latency { p50, p95, p99 });
    let whole = latency(groups.iter().flat_map(|(.., bins)| bins).copied().collect());
    Ok((whole, groups.into_iter().filter_map(|(keys, _, bins)| Some((keys, latency(bins)?))).collect()))
}

/// The calls whose measures lie within 2% of each other.
#[derive(Clone, Copy)]
struct Bin {
    calls: u64,
    total: f64,
    highest: f64,
}

/// Each group's keys, its step and its bins.
async fn bins(
    engine: &Engine,
    filter: &Filter,
    measure: Measure,
    by: &[Dimension],
    step: Option<Duration>,
) -> Result<Vec<(Keys, Option<i64>, Vec<Bin>)>> {
    let keys = by.iter().map(Dimension::expression).chain(step.map(|_| "_period")).collect_vec();
    let sql = format!(
        "SELECT {} CAST(NULL AS VARCHAR) AS task, _{measure}_bin, sum(_rows), sum(_{measure}_sum), max(_{measure}_max)
         FROM {} WHERE _{measure}_bin IS NOT NULL AND NOT fault_injected AND {} GROUP BY {} _{measure}_bin",
        keys.iter().enumerate().map(|(place, key)| format!("{key} AS c{place}, ")).join(""),
        with_attributes("rolled.calls", by, filter),
        filter.on_calls(),
        keys.iter().unique().map(|key| format!("{key}, ")).join(""),
    );
    let stepping = step.map(|step| stepping(engine, step)).transpose()?;
    let batches = Keyed::read(&[stepping.as_ref().unwrap_or(engine).query(&sql).await?], keys.len())?;
    let mut groups = ByKey::<Vec<Bin>>::default();
    for batch in &batches {
        let [totals, highest] = [0, 1].map(|place| batch.rest[place].as_primitive::<Float64Type>());
        for (row, &calls) in batch.counts.values().iter().enumerate() {
            let bin = Bin { calls: calls as u64, total: totals.value(row), highest: highest.value(row) };
            groups.of(&batch.keys, row).push(bin);
        }
    }
    let group = |(key, bins): (Vec<Option<&str>>, _)| {
        let time = key.get(by.len()).and_then(|time| time.as_ref()?.parse().ok());
        (named(by.iter().map(Dimension::name), &key), time, bins)
    };
    Ok(groups.finish().map(group).collect())
}

/// A percentile is the highest measure of the bin that holds it.
fn spread(time: Option<i64>, mut bins: Vec<Bin>) -> Option<Spread> {
    bins.sort_unstable_by(|one, other| one.highest.total_cmp(&other.highest));
    let (calls, max) = (bins.iter().map(|bin| bin.calls).sum::<u64>(), bins.last()?.highest);
    let [p50, p95, p99] = [50, 95, 99].map(|percent| {
        let mut up_to = 0;
        let holding = bins.iter().find(|bin| {
            up_to += bin.calls;
            up_to * 100 >= calls * percent
        });
        holding.map_or(max, |bin| bin.highest)
    });
    let mean = bins.iter().map(|bin| bin.total).sum::<f64>() / calls as f64;
    Some(Spread { time, calls, mean, p50, p95, p99, max })
}
