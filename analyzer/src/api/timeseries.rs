//! The main numbers over time.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::parameters::dimensions;
use super::summary::Group;
use super::{Api, Filters, Page, Paged, Problem, Rows};
use crate::metrics::{self, Extent, Keys, Rate, Row};
use crate::{Engine, Error, Filter, Result, parse_duration};

const MOST_STEPS: u32 = 10_000;
/// A rate needs samples, so a step that is chosen for the caller is a coarse one.
const MOST_CHOSEN_STEPS: u32 = 60;
const WEEK_MINUTES: u64 = 7 * 24 * 60;
const ROUND_MINUTES: [u64; 9] = [1, 5, 15, 30, 60, 3 * 60, 6 * 60, 12 * 60, 24 * 60];

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Series {
    /// Any of `tool`, `server`, `agent`, `model`, `environment`, `service`, `version`, `task`, `prompt` and `day`.
    pub by: Option<String>,
    /// A time such as `5m`, a number of milliseconds, or `auto` for a round step that gives up to 60 points.
    pub step: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Point {
    /// The start of the step, in epoch milliseconds.
    time: i64,
    #[serde(flatten)]
    group: Group,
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
/// run has no row. `step` is `auto` unless told, and may give up to 10,000 steps. `limit` and `offset` count whole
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
        let point = |Row { time, keys, numbers }| Point {
            time: time.unwrap_or_default(),
            group: Group::new(&by, keys),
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

/// Reads the parameter `step`. The runs are looked at only where the filter's own range does not settle it.
pub async fn step(engine: &Engine, filter: &Filter, asked: Option<&str>) -> Result<Duration> {
    let asked = asked.filter(|text| !text.eq_ignore_ascii_case("auto")).map(parse_step).transpose()?;
    let range = filter.since.filter(|since| since.0 > 0).zip(filter.until);
    let range = range.map(|(since, until)| Duration::from_nanos(until.0.abs_diff(since.0)));
    let fits = |range: &Duration| asked.is_none_or(|step| *range / MOST_STEPS <= step);
    let range = match range.filter(fits) {
        Some(range) => range,
        None => range_of_runs(engine, filter).await?,
    };
    if !fits(&range) {
        return Err(Error::parameter("step", format!("it gives more than {MOST_STEPS} steps; take a longer one")));
    }
    Ok(asked.unwrap_or_else(|| round_step(range)))
}

fn parse_step(text: &str) -> Result<Duration> {
    let millis = text.trim().trim_end_matches("ms").parse().ok().filter(|millis| *millis > 0);
    let step = millis.map(Duration::from_millis).or_else(|| parse_duration(text));
    step.ok_or_else(|| Error::parameter("step", "expected a time such as 5m or 1h, milliseconds, or auto"))
}

fn round_step(range: Duration) -> Duration {
    let least = (range / MOST_CHOSEN_STEPS).as_secs().div_ceil(60);
    let round = ROUND_MINUTES.into_iter().find(|minutes| *minutes >= least);
    Duration::from_mins(round.unwrap_or(least.next_multiple_of(WEEK_MINUTES)))
}

async fn range_of_runs(engine: &Engine, filter: &Filter) -> Result<Duration> {
    let Extent { first, last, .. } = metrics::extent(engine, filter).await?;
    Ok(Duration::from_micros(first.zip(last).map_or(0, |(first, last)| last.abs_diff(first))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_step_is_round_and_gives_at_most_sixty_points() {
        for (hours, minutes) in [(0, 1), (1, 1), (24, 30), (7 * 24, 180), (30 * 24, 720), (365 * 24, WEEK_MINUTES)] {
            assert_eq!(round_step(Duration::from_hours(hours)), Duration::from_mins(minutes), "{hours} hours");
        }
    }
}
