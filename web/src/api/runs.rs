//! Lists of runs, and the calls of one.

use std::sync::Arc;

use axum::extract::State;
use callgauge_analyzer::runs::{RunSummary, Which, list};
use callgauge_analyzer::text::epoch_millis;
use callgauge_analyzer::timeline::{Step, Timeline, trace_link};
use callgauge_model::Time;
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::parameters::InPath;
use super::{Api, Filters, Page, Paged, Problem, Rows};

/// Runs, the newest first.
#[utoipa::path(get, path = "/api/v1/runs", params(Filters, Which, Page), responses(Rows<RunSummary>))]
pub(super) async fn runs(
    State(api): State<Arc<Api>>,
    Paged(filter, page, which): Paged<Which>,
) -> Result<Rows<RunSummary>, Problem> {
    let trace_url = api.trace_url.clone();
    api.ask(async move |engine| {
        let (runs, next_offset) = list(&engine, &filter, &which, page.rows(), trace_url.as_deref()).await?;
        Rows::new(runs, next_offset)
    })
    .await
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
