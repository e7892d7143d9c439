//! Lists of runs, the newest first.

mod cursor;
mod summary;
mod which;

use std::ops::Range;

use callgauge_model::Time;
use itertools::Itertools;
use serde::Deserialize;

pub use self::cursor::Cursor;
use self::summary::COLUMNS;
pub use self::summary::RunSummary;
pub use self::which::{NONE, Trouble, Which};
use crate::sql::{all_of, quote};
use crate::text::epoch_millis;
use crate::timeline::{Timeline, first_to_read, trace_link, traced_calls};
use crate::{Engine, Error, Filter, Result};

/// One page of runs.
#[derive(Default)]
pub struct Listed {
    pub runs: Vec<RunSummary>,
    /// Where the next page starts, if more follow.
    pub next: Option<Cursor>,
}

/// The wide columns are read only for the times that the page covers.
pub async fn list(
    engine: &Engine,
    filter: &Filter,
    which: &Which,
    rows: Range<usize>,
    trace_url: Option<&str>,
) -> Result<Listed> {
    #[derive(Deserialize)]
    struct Start {
        micros: i64,
    }
    let condition = match &which.id {
        None => which.condition(filter),
        Some(id) => only_run(engine, id).await?,
    };
    let cursor = which.cursor.as_ref();
    let most = rows.end + 1 + cursor.map_or(0, Cursor::most_repeats);
    let newest = format!("SELECT run_time FROM runs WHERE {condition} ORDER BY run_time DESC LIMIT {most}");
    let starts: Vec<Start> = engine.rows(&format!("SELECT CAST(run_time AS BIGINT) AS micros FROM ({newest})")).await?;
    let Some((oldest, newest)) = starts.iter().map(|start| start.micros).minmax().into_option() else {
        return Ok(Listed::default());
    };
    let (team, by_team) = (engine.team_column(), if engine.has_teams() { ", 1" } else { "" });
    let order = format!("ORDER BY micros DESC, run_id{by_team} LIMIT {} OFFSET {}", most - rows.start, rows.start);
    let sql = format!("SELECT {team}, {COLUMNS} FROM runs WHERE {} AND {condition} {order}", starting(oldest, newest));
    let mut runs: Vec<RunSummary> = engine.rows(&sql).await?;
    let has_more = runs.len() == most - rows.start;
    runs.retain(|run| !cursor.is_some_and(|cursor| cursor.has_listed(run)));
    let has_more = has_more || runs.len() > rows.len();
    runs.truncate(rows.len());
    if trace_url.is_some() {
        link(engine, &mut runs, trace_url).await?;
    }
    Ok(Listed { next: Cursor::after(&runs, cursor).filter(|_| has_more), runs })
}

async fn link(engine: &Engine, runs: &mut [RunSummary], trace_url: Option<&str>) -> Result<()> {
    let failing = runs.iter().filter(|run| run.failures > 0).map(|run| (run.run_key, run.micros)).collect_vec();
    let calls = traced_calls(engine, &failing).await?;
    for run in runs {
        let call = calls.get(&run.run_key).and_then(|calls| first_to_read(calls, |call| (call.failed, call.recovered)));
        run.url = trace_link(trace_url, call.map(|call| call.trace_id.as_str()).or(run.trace_id.as_deref()));
    }
    Ok(())
}

/// A condition that picks the run which `id` names in each team, and spares the scan all other times.
async fn only_run(engine: &Engine, id: &str) -> Result<String> {
    let mut choices = vec!["false".to_owned()];
    for (team, own) in engine.each_team()? {
        let run = match Timeline::of(&own, id, None, Time::now()).await {
            Err(Error::NotFound(_) | Error::Ambiguous { .. }) => continue,
            found => found?,
        };
        let start = epoch_millis(&run.time).unwrap_or_default() * 1000;
        let team = team.map(|team| Filter { team: vec![team], ..Filter::default() }.on_runs());
        choices.push(all_of(
            [format!("run_id = {}", quote(&run.run_id)), starting(start, start + 999)].into_iter().chain(team),
        ));
    }
    Ok(format!("({})", choices.join(" OR ")))
}

/// A condition that a run starts between these microseconds, both included.
fn starting(first: i64, last: i64) -> String {
    let time = |micros: i64| Some(Time(micros.saturating_mul(1000)));
    Filter { since: time(first), until: time(last + 1), ..Filter::default() }.on_runs()
}
