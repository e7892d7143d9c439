//! How long calls take, and how large their results are.
//!
//! The calls are counted into narrow bins. Unlike a sketch's, the answer does not depend on the order of the scan.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::parameters::{InPath, dimensions};
use super::summary::Group;
use super::timeseries::{Series, keep_series, step};
use super::{Api, Filters, Page, Paged, Problem, Rows};
use crate::metrics::{Dimension, Keys, step_start};
use crate::{Engine, Filter};

/// Bins to each factor of e, which makes one 2% wide.
const BINS: u32 = 50;

#[derive(Clone, Copy, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Measure {
    DurationMs,
    ResultBytes,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub(crate) struct Spread {
    /// The start of the step, in epoch milliseconds. Absent without `step`.
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<i64>,
    /// The calls for which the measure is known.
    calls: u64,
    mean: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Percentiles {
    #[serde(flatten)]
    group: Group,
    #[serde(flatten)]
    spread: Spread,
}

/// Percentiles of the calls' duration or result size: in all, with `by` for each group, and with `step` over time.
///
/// A percentile is a value that some call had, at most 2% above the exact one. Injected faults are left out. `limit` and
/// `offset` count groups, those with the most calls first.
#[utoipa::path(
    get,
    path = "/api/v1/percentiles/{measure}",
    params(("measure" = inline(Measure), Path, description = "A column of `calls`."), Filters, Series, Page),
    responses(Rows<Percentiles>),
)]
pub(super) async fn percentiles(
    State(api): State<Arc<Api>>,
    InPath(measure): InPath<Measure>,
    Paged(filter, page, own): Paged<Series>,
) -> Result<Rows<Percentiles>, Problem> {
    #[derive(Deserialize)]
    struct Row {
        #[serde(flatten)]
        spread: Spread,
        #[serde(flatten)]
        keys: Keys,
    }
    let by = dimensions(own.by.as_deref())?;
    api.ask(async move |engine| {
        let step = match own.step.as_deref() {
            Some(asked) => Some(step(&engine, &filter, Some(asked)).await?),
            None => None,
        };
        let mut rows: Vec<Row> = engine.rows(&sql(measure, &filter, &by, step)).await?;
        rows.sort_by_cached_key(|row| (row.spread.time, Reverse(row.spread.calls), row.keys.clone()));
        let next_offset = keep_series(&mut rows, page, |row| (&row.keys, row.spread.calls));
        let rows = rows.into_iter().map(|Row { spread, keys }| Percentiles { group: Group::new(&by, keys), spread });
        Rows::new(rows, next_offset)
    })
    .await
}

/// Over all the calls that the filter picks, if the measure is known for any.
pub(crate) async fn overall(engine: &Engine, filter: &Filter, measure: Measure) -> crate::Result<Option<Spread>> {
    Ok(engine.rows(&sql(measure, filter, &[], None)).await?.pop())
}

fn sql(measure: Measure, filter: &Filter, by: &[Dimension], step: Option<Duration>) -> String {
    let keys = by.iter().map(|dimension| (dimension.expression().to_owned(), dimension.name()));
    let keys = keys.chain([(step.map_or("CAST(NULL AS BIGINT)".into(), step_start), "time")]).collect_vec();
    let named = keys.iter().map(|(sql, name)| format!("{sql} AS \"{name}\"")).join(", ");
    let names = keys.iter().map(|(_, name)| format!("\"{name}\"")).join(", ");
    let percentiles = [50, 95, 99].map(|p| format!("min(top) FILTER (WHERE up_to * 100 >= calls * {p}) AS p{p}"));
    format!(
        "WITH measured AS (
           SELECT {named}, CAST({measure} AS DOUBLE) AS x FROM calls
           WHERE {measure} IS NOT NULL AND NOT fault_injected AND {condition}),
         bins AS (
           SELECT {names}, count(*) AS n, sum(x) AS total, max(x) AS top FROM measured
           GROUP BY {names}, CAST(ln(x * 1e6 + 1) * {BINS} AS INT)),
         ranked AS (
           SELECT *, sum(n) OVER (PARTITION BY {names} ORDER BY top) AS up_to, sum(n) OVER (PARTITION BY {names}) AS calls
           FROM bins)
         SELECT {names}, sum(n) AS calls, sum(total) / sum(n) AS mean, {percentiles}, max(top) AS max
         FROM ranked GROUP BY {names}",
        condition = filter.on_calls(),
        percentiles = percentiles.join(", "),
    )
}
