//! Lists of runs, the newest first.

use std::ops::Range;

use callgauge_model::Time;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::sql::{all_of, quote};
use crate::text::epoch_millis;
use crate::timeline::{Timeline, trace_link};
use crate::{Engine, Error, Filter, Result};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Failure,
    Unrecovered,
    Rejection,
    RedLine,
}

/// What picks runs, beside the filters.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    /// Only runs with such a call, among the calls that the filters pick.
    #[param(inline)]
    pub with: Option<Trouble>,
    /// Only runs with a rejection of this parameter.
    pub parameter: Option<String>,
    /// Only runs with this verdict.
    pub success: Option<bool>,
    /// Only the run with this id, trace id or start of either, whatever the filters and the other parameters.
    pub id: Option<String>,
}

impl Which {
    fn conditions(&self, filter: &Filter) -> impl Iterator<Item = String> {
        let having = |table: &str, condition: &str| {
            format!("run_key IN (SELECT run_key FROM internal.{table} WHERE {condition} AND {})", filter.on_calls())
        };
        let with = self.with.map(|trouble| match trouble {
            Trouble::Failure => having("failures", "true"),
            Trouble::Unrecovered => having("failures", "NOT recovered"),
            Trouble::Rejection => having("rejections", "true"),
            Trouble::RedLine => having("failures", "recoverability = 'red_line'"),
        });
        let parameter =
            self.parameter.as_ref().map(|name| having("rejections", &format!("parameter = {}", quote(name))));
        // A run with such a call passes the filters on calls already.
        let picked = (with.is_none() && parameter.is_none()).then(|| filter.on_runs());
        let bounds = Filter { since: filter.since, until: filter.until, ..Filter::default() }.on_runs();
        [Some(bounds), picked, with, parameter, self.success.map(|success| format!("success = {success}"))]
            .into_iter()
            .flatten()
    }
}

/// The columns mean what they do in the table `runs`.
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct RunSummary {
    pub run_id: String,
    /// The run's team, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// When the run started, in epoch milliseconds.
    pub time: i64,
    pub duration_ms: Option<f64>,
    pub environment: Option<String>,
    pub service: Option<String>,
    pub version: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub task_id: Option<String>,
    pub calls: u64,
    pub failures: u64,
    pub invalid_calls: u64,
    /// First failures that the next attempt did not fix.
    pub unrecovered: u64,
    pub open: bool,
    pub completed: Option<bool>,
    pub success: Option<bool>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost: Option<f64>,
    pub trace_id: Option<String>,
    /// The run in the store of `trace_url`.
    pub url: Option<String>,
}

const COLUMNS: &str = "run_id, CAST(run_time AS BIGINT) / 1000 AS time, duration_ms, environment, service, version, \
    agent, model, task_id, calls, failures, invalid_calls, unrecovered, open, completed, success, input_tokens, \
    output_tokens, cost, trace_id";

/// One page of runs, and where the next starts. The wide columns are read only for the times that the page covers.
pub async fn list(
    engine: &Engine,
    filter: &Filter,
    which: &Which,
    rows: Range<usize>,
    trace_url: Option<&str>,
) -> Result<(Vec<RunSummary>, Option<usize>)> {
    #[derive(Deserialize)]
    struct Start {
        micros: i64,
    }
    let condition = match &which.id {
        None => all_of(which.conditions(filter)),
        Some(id) => only_run(engine, id).await?,
    };
    let most = rows.end + 1;
    let newest = format!("SELECT run_time FROM runs WHERE {condition} ORDER BY run_time DESC LIMIT {most}");
    let starts: Vec<Start> = engine.rows(&format!("SELECT CAST(run_time AS BIGINT) AS micros FROM ({newest})")).await?;
    let Some((oldest, newest)) = starts.iter().map(|start| start.micros).minmax().into_option() else {
        return Ok((Vec::new(), None));
    };
    let (times, skipped) = (starting(oldest, newest), rows.start);
    let order = format!("ORDER BY run_time DESC, run_id, run_key LIMIT {} OFFSET {skipped}", rows.len());
    let team = engine.team_column();
    let mut runs: Vec<RunSummary> =
        engine.rows(&format!("SELECT {COLUMNS}, {team} FROM runs WHERE {times} AND {condition} {order}")).await?;
    runs.iter_mut().for_each(|run| run.url = trace_link(trace_url, run.trace_id.as_deref()));
    Ok((runs, (starts.len() == most).then_some(most - 1)))
}

/// A condition that picks the run which `id` names in each team, and spares the scan all other times.
async fn only_run(engine: &Engine, id: &str) -> Result<String> {
    let mut choices = vec!["false".to_owned()];
    for (team, own) in engine.each_team()? {
        let run = match Timeline::of(&own, id, None, Time::now()).await {
            Err(Error::NotFound(_)) => continue,
            found => found?,
        };
        let start = epoch_millis(&run.time).unwrap_or_default() * 1000;
        let team =
            engine.has_teams().then(|| team.map_or("team IS NULL".into(), |team| format!("team = {}", quote(&team))));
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
