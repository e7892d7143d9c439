//! Lists of runs, and the calls of one.

use std::sync::Arc;

use axum::extract::State;
use callgauge_store::Time;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::parameters::InPath;
use super::rows::epoch_millis;
use super::{Api, Filters, Page, Paged, Problem, Rows};
use crate::sql::{all_of, quote};
use crate::timeline::{Step, Timeline, trace_link};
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

/// Runs, the newest first.
#[utoipa::path(get, path = "/api/v1/runs", params(Filters, Which, Page), responses(Rows<RunSummary>))]
pub(super) async fn runs(
    State(api): State<Arc<Api>>,
    Paged(filter, page, which): Paged<Which>,
) -> Result<Rows<RunSummary>, Problem> {
    let trace_url = api.trace_url.clone();
    api.ask(async move |engine| {
        let (runs, next_offset) = list(&engine, &filter, &which, &page, trace_url.as_deref()).await?;
        Rows::new(runs, next_offset)
    })
    .await
}

/// One page of runs, and where the next starts. The wide columns are read only for the times that the page covers.
pub async fn list(
    engine: &Engine,
    filter: &Filter,
    which: &Which,
    page: &Page,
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
    let most = page.rows().end + 1;
    let newest = format!("SELECT run_time FROM runs WHERE {condition} ORDER BY run_time DESC LIMIT {most}");
    let starts: Vec<Start> = engine.rows(&format!("SELECT CAST(run_time AS BIGINT) AS micros FROM ({newest})")).await?;
    let Some((oldest, newest)) = starts.iter().map(|start| start.micros).minmax().into_option() else {
        return Ok((Vec::new(), None));
    };
    let (times, skipped) = (starting(oldest, newest), page.rows().start);
    let order = format!("ORDER BY run_time DESC, run_id LIMIT {} OFFSET {skipped}", page.rows().len());
    let mut runs: Vec<RunSummary> =
        engine.rows(&format!("SELECT {COLUMNS} FROM runs WHERE {times} AND {condition} {order}")).await?;
    runs.iter_mut().for_each(|run| run.url = trace_link(trace_url, run.trace_id.as_deref()));
    Ok((runs, (starts.len() == most).then_some(most - 1)))
}

/// A condition that picks the run which `id` names, and spares the scan all other times.
async fn only_run(engine: &Engine, id: &str) -> Result<String> {
    let run = match Timeline::of(engine, id, None, Time::now()).await {
        Err(Error::NotFound(_)) => return Ok("false".into()),
        found => found?,
    };
    let start = epoch_millis(&run.time).unwrap_or_default() * 1000;
    Ok(format!("run_id = {} AND {}", quote(&run.run_id), starting(start, start + 999)))
}

/// A condition that a run starts between these microseconds, both included.
fn starting(first: i64, last: i64) -> String {
    let time = |micros: i64| Some(Time(micros.saturating_mul(1000)));
    Filter { since: time(first), until: time(last + 1), ..Filter::default() }.on_runs()
}

/// The columns mean what they do in the table `calls`.
#[derive(Serialize, ToSchema)]
pub(super) struct Call {
    run_id: String,
    seq: u32,
    turn: u32,
    /// When the call started, in epoch milliseconds.
    time: Option<i64>,
    /// From the start of the run.
    offset_ms: Option<f64>,
    duration_ms: Option<f64>,
    agent: Option<String>,
    model: Option<String>,
    tool: Option<String>,
    /// The names of the parameters that were sent.
    parameters: String,
    arguments_hash: Option<String>,
    outcome: &'static str,
    validity: &'static str,
    /// What was wrong with the arguments.
    rejections: String,
    error_class: Option<&'static str>,
    recoverability: Option<&'static str>,
    error_template: Option<String>,
    first_failure: bool,
    reaction: Option<&'static str>,
    recovered: Option<bool>,
    tier: Option<&'static str>,
    policy_decision: Option<&'static str>,
    trace_id: Option<String>,
    span_id: String,
    /// The call's trace in the store of `trace_url`.
    url: Option<String>,
}

impl Call {
    fn new(run_id: &str, step: Step, trace_url: Option<&str>) -> Self {
        Self {
            run_id: run_id.to_owned(),
            seq: step.seq,
            turn: step.turn,
            time: epoch_millis(&step.time),
            offset_ms: step.offset_ms,
            duration_ms: step.duration_ms,
            agent: step.agent,
            model: step.model,
            tool: step.tool,
            parameters: step.parameters.join(", "),
            arguments_hash: step.arguments_hash,
            outcome: step.outcome,
            validity: step.validity,
            rejections: step.rejections.iter().join("; "),
            error_class: step.error_class,
            recoverability: step.recoverability,
            error_template: step.error_template,
            first_failure: step.first_failure,
            reaction: step.reaction,
            recovered: step.recovered,
            tier: step.tier,
            policy_decision: step.policy_decision,
            url: trace_link(trace_url, step.trace_id.as_deref()),
            trace_id: step.trace_id,
            span_id: step.span_id,
        }
    }
}

/// The calls of one run, in order, as in `callgauge show`.
///
/// A run is shown whole, whatever the filters. An unknown id gets a 404.
#[utoipa::path(
    get,
    path = "/api/v1/runs/{id}",
    params(("id" = String, Path, description = "The run's id, a trace's id, or the start of either."), Filters, Page),
    responses(Rows<Call>),
)]
pub(super) async fn run(
    State(api): State<Arc<Api>>,
    InPath(id): InPath,
    Paged(_filter, page, _): Paged,
) -> Result<Rows<Call>, Problem> {
    let trace_url = api.trace_url.clone();
    api.ask(async move |engine| {
        let Timeline { run_id, calls, .. } = Timeline::of(&engine, &id, None, Time::now()).await?;
        page.of(calls.into_iter().map(|step| Call::new(&run_id, step, trace_url.as_deref())))
    })
    .await
}
