//! How long calls take, and how large their results are.
//!
//! The calls are counted into narrow bins. Unlike a sketch's, the answer does not depend on the order of the scan.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::grouping::{Dimension, Keys, with_attributes};
use super::steps::step_start;
use crate::sql::identifier;
use crate::{Engine, Filter, Result};

/// How many bins cover each factor of e. Each bin is then 2% wide.
const BINS: u32 = 50;

#[derive(Clone, Copy, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    DurationMs,
    ResultBytes,
}

#[derive(Deserialize, Serialize, ToSchema)]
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
    #[serde(skip_serializing)]
    #[schema(ignore)]
    is_whole: bool,
}

#[derive(Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub spread: Spread,
    #[serde(flatten)]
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
    let mut rows: Vec<Row> = engine.rows(&sql(measure, filter, by, step, false)).await?;
    rows.sort_by_cached_key(|row| (row.spread.time, Reverse(row.spread.calls), row.keys.clone()));
    Ok(rows)
}

/// The percentiles over all the calls that the filter picks, if the measure is known for any.
pub async fn overall(engine: &Engine, filter: &Filter, measure: Measure) -> Result<Option<Spread>> {
    Ok(engine.rows(&sql(measure, filter, &[], None, false)).await?.pop())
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
    let (mut whole, mut groups) = (None, BTreeMap::new());
    for Row { spread, keys } in engine.rows(&sql(Measure::DurationMs, filter, by, None, true)).await? {
        let latency = Latency { p50: spread.p50, p95: spread.p95, p99: spread.p99 };
        match spread.is_whole {
            true => whole = Some(latency),
            false => drop(groups.insert(keys, latency)),
        }
    }
    Ok((whole, groups))
}

/// The query that counts calls into bins. `with_whole` adds a row for all the groups together.
fn sql(measure: Measure, filter: &Filter, by: &[Dimension], step: Option<Duration>, with_whole: bool) -> String {
    let keys = by.iter().map(|dimension| (dimension.expression().to_owned(), dimension.name()));
    let keys = keys.chain([(step.map_or("CAST(NULL AS BIGINT)".into(), step_start), "time")]).collect_vec();
    let named = keys.iter().map(|(sql, name)| format!("{sql} AS {}", identifier(name))).join(", ");
    let names = keys.iter().map(|(_, name)| identifier(name)).join(", ");
    let own = keys.iter().map(|(_, name)| format!("CASE WHEN NOT is_whole THEN {0} END AS {0}", identifier(name)));
    let percentiles = [50, 95, 99].map(|p| format!("min(highest) FILTER (WHERE up_to * 100 >= calls * {p}) AS p{p}"));
    format!(
        "WITH measured AS (
           SELECT {named}, CAST({measure} AS DOUBLE) AS x FROM {calls}
           WHERE {measure} IS NOT NULL AND NOT fault_injected AND {condition}),
         bins AS (
           SELECT {names}, count(*) AS n, sum(x) AS total, max(x) AS highest FROM measured
           GROUP BY {names}, CAST(ln(x * 1e6 + 1) * {BINS} AS INT)),
         parts AS (
           SELECT {own}, is_whole, n, total, highest FROM (SELECT *, {is_whole} AS is_whole FROM bins)),
         ranked AS (
           SELECT *, sum(n) OVER (PARTITION BY {names}, is_whole ORDER BY highest) AS up_to,
             sum(n) OVER (PARTITION BY {names}, is_whole) AS calls
           FROM parts)
         SELECT {names}, is_whole, sum(n) AS calls, sum(total) / sum(n) AS mean, {percentiles}, max(highest) AS max
         FROM ranked GROUP BY {names}, is_whole",
        own = own.format(", "),
        is_whole = if with_whole { "unnest([false, true])" } else { "false" },
        calls = with_attributes("calls", by, filter),
        condition = filter.on_calls(),
        percentiles = percentiles.join(", "),
    )
}
