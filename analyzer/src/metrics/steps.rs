//! How a range of time is cut into the steps of a series.

use std::time::Duration;

use serde::Deserialize;

use crate::{Engine, Error, Filter, Result, parse_duration};

const MOST_STEPS: u32 = 10_000;
/// The most steps in a series whose step is chosen for the caller. They are few, since each rate needs enough samples.
const MOST_CHOSEN_STEPS: u32 = 60;
const WEEK_MINUTES: u64 = 7 * 24 * 60;
const ROUND_MINUTES: [u64; 9] = [1, 5, 15, 30, 60, 3 * 60, 6 * 60, 12 * 60, 24 * 60];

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
    let Extent { first, last, .. } = extent(engine, filter).await?;
    Ok(Duration::from_micros(first.zip(last).map_or(0, |(first, last)| last.abs_diff(first))))
}

/// An engine whose periods are the starts of steps, in epoch milliseconds.
pub(crate) fn stepping(engine: &Engine, step: Duration) -> Result<Engine> {
    let step = i64::try_from(step.as_millis()).unwrap_or(i64::MAX).clamp(1, i64::MAX / 1000);
    engine.with_periods(move |time| time / (step * 1000) * step)
}

/// The first and the last start of some runs, in microseconds.
#[derive(Default, Deserialize)]
pub(crate) struct Extent {
    pub first: Option<i64>,
    pub last: Option<i64>,
    pub runs: Option<u64>,
}

pub(crate) async fn extent(engine: &Engine, filter: &Filter) -> Result<Extent> {
    let ends = "min(_first) AS first, max(_last) AS last, sum(_rows) AS runs";
    let sql = format!("SELECT {ends} FROM rolled.runs WHERE {}", filter.on_runs());
    Ok(engine.rows(&sql).await?.pop().unwrap_or_default())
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
