//! Lists of runs, and the calls of one.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{AppendHeaders, IntoResponse};
use callgauge_analyzer::runs::{Listed, RunSummary, Which, list};
use callgauge_analyzer::text::epoch_millis;
use callgauge_analyzer::timeline::{Step, Timeline};
use callgauge_model::Time;
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::parameters::InPath;
use super::{Api, Filters, Page, Paged, Problem, Rows};

/// Runs, the newest first.
///
/// Where more follow, the header `X-Next-Cursor` gives the next page's `cursor`. Pages that are taken by it hold each run
/// once, also while runs arrive.
#[utoipa::path(get, path = "/api/v1/runs", params(Filters, Which, Page), responses(Rows<RunSummary>))]
pub(super) async fn runs(
    State(api): State<Arc<Api>>,
    Paged(filter, page, which): Paged<Which>,
) -> Result<impl IntoResponse, Problem> {
    let trace_url = api.trace_url.clone();
    api.ask(async move |engine| {
        let Listed { runs, next } = list(&engine, &filter, &which, page.rows(), trace_url.as_deref()).await?;
        let next_offset = (next.is_some() && which.cursor.is_none()).then(|| page.rows().end);
        Ok((AppendHeaders(next.map(|cursor| ("x-next-cursor", cursor.to_string()))), Rows::new(runs, next_offset)?))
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
    fn new(run_id: &str, step: Step) -> Self {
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
            url: step.url,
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
        let Timeline { run_id, calls, .. } = Timeline::of(&engine, &id, trace_url.as_deref(), Time::now()).await?;
        page.of(calls.into_iter().map(|step| Call::new(&run_id, step)))
    })
    .await
}
