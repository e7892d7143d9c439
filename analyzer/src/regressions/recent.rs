//! What got worse lately, in each service and environment.

use std::collections::BTreeMap;

use callgauge_model::Time;
use callgauge_store::NO_TEAM;
use itertools::Itertools;

use super::counts::{Counts, Place, Subject};
use super::detect::History;
use super::renames::{Rename, renames};
use super::row::Regression;
use super::steps::{self, WEEK};
use super::{causes, mix, read};
use crate::metrics::{Dimension, extent};
use crate::{Engine, Filter, Result, changes};

pub struct Recent {
    /// What is still worse, the most harmful first.
    pub regressions: Vec<Regression>,
    pub renames: Vec<Rename>,
    /// The time in which changes were sought, in epoch milliseconds. `None` where no run matches.
    pub range: Option<[i64; 2]>,
    history: History,
}

impl Recent {
    /// The filter's `since` says how far back a regression may have begun; unless told, a week before the last run. The
    /// week of runs before that is the baseline. A filter on tools picks rows, and not the runs that they come from.
    pub async fn find(engine: &Engine, filter: &Filter) -> Result<Self> {
        let all_time = Filter { since: None, ..filter.with_any_tool() };
        let stored = extent(engine, &all_time).await?;
        let Some((first, last)) = stored.first.zip(stored.last).map(|(first, last)| (first / 1000, last / 1000)) else {
            let history = History { places: BTreeMap::new(), changes: Vec::new(), from: 0 };
            return Ok(Self { regressions: Vec::new(), renames: Vec::new(), range: None, history });
        };
        let from = filter.since.map_or(last - WEEK, |since| since.utc().timestamp_millis()).max(first);
        let times = [first, from, last];
        let (mut history, read) = Box::pin(read_history(engine, &all_time, times)).await?;
        for place in back_from_a_pause(engine, &history, &read).await? {
            let (mut own, _) = Box::pin(read_history(engine, &place.narrow(&all_time), times)).await?;
            history.changes.retain(|change| !place.has(change));
            history.changes.extend(own.changes.into_iter().filter(|change| place.has(change)));
            history.changes.sort_by_key(|change| change.time);
            history.places.extend(own.places.remove_entry(&place));
        }

        let mut regressions = history.regressions();
        regressions
            .retain(|row| row.subject.tool.as_ref().map_or(filter.tool.is_empty(), |tool| filter.admits_tool(tool)));
        let regressions = Box::pin(mix::unexplained(engine, &read, regressions)).await?;
        let renames = history.places.values().flat_map(renames).sorted().dedup();
        let renames = renames.filter(|rename| filter.admits_tool(&rename.old) || filter.admits_tool(&rename.new));
        Ok(Self { regressions, renames: renames.collect(), range: Some([from.min(last), last]), history })
    }

    /// The places whose runs were read.
    pub fn places(&self) -> Vec<Place> {
        self.history.places.keys().cloned().collect()
    }

    /// Whether a regression that an earlier look found has yet to end, although this look may not list it.
    pub fn goes_on(&self, place: &Place, subject: &Subject) -> bool {
        // One that is about to leave the range could otherwise leave it and come back, as the steps move.
        self.history.goes_on(place, subject, self.history.from - WEEK / 16)
    }
}

/// The runs since `from`, and the last week of runs before it, with the filter that picks them. `first` and `last` are
/// the times of the stored runs.
async fn read_history(engine: &Engine, all_time: &Filter, times: [i64; 3]) -> Result<(History, Filter)> {
    let [first, from, last] = times;
    let last_before = match first < from - WEEK {
        true => extent(engine, &Filter { until: Some(time(from)), ..all_time.clone() }).await?.last,
        false => None,
    };
    let first = last_before.map_or(first, |micros| first.max(micros / 1000 - WEEK));
    let read = Filter { since: Some(time(first)), ..all_time.clone() };

    let mut changes = changes::within(engine, &read).await?;
    changes.retain(causes::is_substantial);
    let starts = steps::starts(first, last, WEEK.max(last - from)).into_iter();
    let starts = starts.chain(causes::step_starts(&changes)).chain([from]).sorted().dedup().collect_vec();
    let stepping = engine.with_periods(move |micros| steps::start_of(&starts, micros.div_euclid(1000)))?;
    let mut places = BTreeMap::new();
    for (team, own) in stepping.each_team()? {
        let groups = read::counts(&own, &read, &[Dimension::Service, Dimension::Environment]).await?;
        let place =
            |key: read::GroupKey| Place { team: team.clone(), service: key[0].clone(), environment: key[1].clone() };
        places.extend(groups.into_iter().map(|(key, counts)| (place(key), counts)));
    }
    Ok((History { places, changes, from }, read))
}

/// The places that have no run in the week that was `read` as the baseline, but have older ones to be held to.
async fn back_from_a_pause(engine: &Engine, history: &History, read: &Filter) -> Result<Vec<Place>> {
    let lacks_baseline = |counts: &Counts| counts.0.values().all(|steps| steps.range(..history.from).next().is_none());
    if !history.places.values().any(lacks_baseline) {
        return Ok(Vec::new());
    }
    let older = Filter { since: None, until: read.since, ..read.clone() };
    let sql = format!("SELECT DISTINCT team, service, environment FROM rolled.runs WHERE {}", older.on_runs());
    let mut places: Vec<Place> = engine.rows(&sql).await?;
    for place in places.iter_mut().filter(|_| engine.has_teams()) {
        place.team.get_or_insert_with(|| NO_TEAM.into());
    }
    places.retain(|place| history.places.get(place).is_some_and(lacks_baseline));
    Ok(places)
}

fn time(millis: i64) -> Time {
    Time(millis.saturating_mul(1_000_000))
}
