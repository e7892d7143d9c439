//! The main numbers over time.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use axum::extract::State;
use callgauge_analyzer::metrics::{self, Keys, Rate, Row, step};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::parameters::dimensions;
use super::summary::RowKeys;
use super::{Api, Filters, Page, Paged, Problem, Rows};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Series {
    /// Any of `tool`, `server`, `agent`, `model`, `environment`, `service`, `version`, `task`, `prompt`, `day`, `team` and
    /// `attribute:KEY`.
    pub by: Option<String>,
    /// A time such as `5m`, a number of milliseconds, or `auto` for a round step that gives up to 60 points.
    pub step: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Point {
    /// The start of the step, in epoch milliseconds.
    time: i64,
    #[serde(flatten)]
    group: RowKeys,
    runs: u64,
    calls: u64,
    failures: u64,
    argument_validity: Rate,
    recovery: Rate,
    selection_accuracy: Rate,
    task_success: Rate,
    failure_rate: Rate,
}

/// The four numbers, volume and failures for each step of time, and with `by` for each group.
///
/// Rows are in order of time. A run counts in the step of its start, steps count from the Unix epoch, and a step with no
/// run has no row. `step` is `auto` by default, and may give up to 10,000 steps. `limit` and `offset` count whole
/// series here, those with the most calls first.
#[utoipa::path(get, path = "/api/v1/timeseries", params(Filters, Series, Page), responses(Rows<Point>))]
pub(super) async fn timeseries(
    State(api): State<Arc<Api>>,
    Paged(filter, page, own): Paged<Series>,
) -> Result<Rows<Point>, Problem> {
    let by = dimensions(own.by.as_deref())?;
    api.ask(async move |engine| {
        let step = step(&engine, &filter, own.step.as_deref()).await?;
        let mut rows = metrics::grouped(&engine, &filter, &by, Some(step)).await?;
        let next_offset = keep_series(&mut rows, page, |row| (&row.keys, row.numbers.calls));
        let point = |Row { time, keys, numbers, .. }| Point {
            time: time.unwrap_or_default(),
            group: RowKeys::new(&by, keys),
            runs: numbers.runs,
            calls: numbers.calls,
            failures: numbers.failures,
            argument_validity: numbers.argument_validity,
            recovery: numbers.recovery,
            selection_accuracy: numbers.selection_accuracy,
            task_success: numbers.task_success,
            failure_rate: numbers.failure_rate,
        };
        Rows::new(rows.into_iter().map(point), next_offset)
    })
    .await
}

/// Keeps the rows of one page of groups, ranked by their calls, and says where the next page starts.
pub(super) fn keep_series<T>(rows: &mut Vec<T>, page: Page, calls: fn(&T) -> (&Keys, u64)) -> Option<usize> {
    let totals = rows.iter().map(calls).into_grouping_map().sum();
    let ranked = totals.into_iter().sorted_by_key(|&(keys, calls)| (Reverse(calls), keys));
    let (kept, next_offset) = page.cut(ranked);
    let kept: HashSet<Keys> = kept.into_iter().map(|(keys, _)| keys.clone()).collect();
    rows.retain(|row| kept.contains(calls(row).0));
    next_offset
}
