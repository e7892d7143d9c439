//! When something began to go wrong. A long healthy history would dilute it, so the time since is looked at by itself.

use std::collections::BTreeSet;

use callgauge_derive::signals::{
    finish_every_run::DIED, fix_recurring_errors::FAILED, name_empty_results::EMPTY, name_empty_results::NO_DATA,
    page_results::CUT, speed_up_the_tool::SLOW, tighten_schema::INVALID, trim_results::LARGE,
    validate_results::DOUBTFUL,
};
use itertools::Itertools;
use serde::Deserialize;

use super::ages::{ByAge, added_up, age, start_of};
use super::survey::Survey;
use super::threshold::ratio;
use crate::sql::{instant, one_of, quote};
use crate::{Engine, Result};

const WATCHED: [&str; 9] = [FAILED, INVALID, EMPTY, NO_DATA, CUT, LARGE, SLOW, DOUBTFUL, DIED];
/// How many times as often it must come as before.
const RISE: f64 = 3.0;
/// The least log-likelihood ratio. Every tool is tried at every age, and chance gives this once in ten million tries.
const SURE: f64 = 15.0;
/// Each onset costs a survey of the time since.
const MAX_ONSETS: usize = 3;
/// Rises that lie this few ages apart began together.
const TOGETHER: u64 = 2;

pub struct Onset {
    /// The start of the first run that shows it, in microseconds.
    pub since: i64,
    /// `None` stands for the deaths of runs.
    pub tools: BTreeSet<Option<String>>,
}

/// The signals of one kind at one age.
#[derive(Deserialize)]
struct Seen {
    signal: String,
    tool: Option<String>,
    error_class: Option<String>,
    age: i64,
    count: u64,
}

/// The surest first.
pub async fn onsets(engine: &Engine, survey: &Survey<'_>) -> Result<Vec<Onset>> {
    let newest = survey.timeline.newest;
    let tool = format!("CASE WHEN signal <> '{DIED}' THEN tool END");
    let sql = format!(
        "SELECT signal, {tool} AS tool, error_class, _period AS age, sum(_rows) AS count
         FROM rolled.signals WHERE {} AND {} GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4",
        one_of("signal", WATCHED),
        survey.on_calls
    );
    let seen: Vec<Seen> = engine.with_periods(move |time| age(newest, time))?.rows(&sql).await?;
    let runs = added_up(survey.timeline.runs.iter().map(|at| (at.age, at.runs)));
    let kinds = seen.chunk_by(|one, next| {
        (&one.signal, &one.tool, &one.error_class) == (&next.signal, &next.tool, &next.error_class)
    });
    let rises = kinds.filter_map(|ages| {
        let calls = ages[0].tool.as_deref().map(|tool| survey.totals(Some(tool)).by_age(|_| true));
        let chances = calls.as_ref().unwrap_or(&runs);
        Some((rise(&ages.iter().map(|seen| (seen.age, seen.count)).collect(), chances)?, &ages[0]))
    });
    let mut rises = rises.sorted_by(|one, other| other.0.1.total_cmp(&one.0.1)).collect_vec();

    let mut onsets = Vec::new();
    while let Some(&((began, _), surest)) = rises.first().filter(|_| onsets.len() < MAX_ONSETS) {
        let together = rises.extract_if(.., |((age, _), _)| age.abs_diff(began) <= TOGETHER);
        let tools: BTreeSet<_> = together.map(|(_, kind)| kind.tool.clone()).collect();
        rises.retain(|(_, kind)| !tools.contains(&kind.tool));
        // It may have begun in the last part of the age before.
        let since = first_seen(engine, survey, surest, start_of(newest, began + 1)).await?;
        onsets.extend(since.map(|since| Onset { since, tools }));
    }
    Ok(onsets)
}

async fn first_seen(engine: &Engine, survey: &Survey<'_>, kind: &Seen, after: i64) -> Result<Option<i64>> {
    #[derive(Deserialize)]
    struct First {
        time: Option<i64>,
    }
    let columns =
        [("signal", Some(&kind.signal)), ("tool", kind.tool.as_ref()), ("error_class", kind.error_class.as_ref())];
    let picked =
        columns.iter().filter_map(|(column, value)| Some(format!("{column} = {}", quote((*value)?)))).join(" AND ");
    let sql = format!(
        "SELECT min(_first) AS time FROM rolled.signals WHERE {picked} AND run_time >= {} AND {}",
        quote(&instant(after.max(0))),
        survey.on_calls
    );
    Ok(engine.rows::<First>(&sql).await?.pop().and_then(|first| first.time))
}

/// The age since which `events` have surely been far commoner among their `chances`, and how sure that is.
fn rise(events: &ByAge, chances: &ByAge) -> Option<(i64, f64)> {
    let (all_events, all_chances): (u64, u64) = (events.values().sum(), chances.values().sum());
    let likelihood = |events: u64, chances: u64| {
        let rate = ratio(events, chances);
        chances as f64
            * [rate, 1.0 - rate].iter().filter(|&&share| share > 0.0).map(|share| share * share.ln()).sum::<f64>()
    };
    let (mut seen, mut recent) = (0, 0);
    let splits = chances.iter().filter_map(|(&age, &chances)| {
        (seen, recent) = (seen + events.get(&age).copied().unwrap_or_default(), recent + chances);
        let (before, earlier) = (all_events - seen, all_chances - recent);
        let sure = likelihood(seen, recent) + likelihood(before, earlier) - likelihood(all_events, all_chances);
        (ratio(seen, recent) >= RISE * ratio(before, earlier)).then_some((age, sure, recent))
    });
    let (age, sure, recent) = splits.max_by(|one, other| one.1.total_cmp(&other.1))?;
    // What has gone on for most of the time is not diluted.
    (sure >= SURE && recent * 2 <= all_chances).then_some((age, sure))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Newest first, with twenty chances at each age.
    fn began(events: &[u64]) -> Option<i64> {
        let chances = (0..).zip(events).map(|(age, _)| (age, 20)).collect();
        rise(&(0..).zip(events.iter().copied()).collect(), &chances).map(|(age, _)| age)
    }

    #[test]
    fn a_sudden_rise_has_an_onset_and_a_steady_or_chance_one_has_none() {
        assert_eq!(began(&[20, 19, 1, 0, 1, 0, 0, 1]), Some(1));
        assert_eq!(began(&[8, 9, 7, 8, 9, 8, 7, 8]), None);
        assert_eq!(began(&[4, 1, 0, 1, 1, 0, 1, 1]), None);
    }
}
