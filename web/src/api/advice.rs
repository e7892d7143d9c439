//! Findings as flat rows.

use std::sync::Arc;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Api, Filters, Page, Paged, Problem, Rows};
use callgauge_analyzer::advice::{Finding, Status, advise};
use callgauge_analyzer::metrics::Waste;
use callgauge_analyzer::text::epoch_millis;

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum StatusFilter {
    #[default]
    Open,
    Resolved,
    Muted,
    Any,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Which {
    /// Which findings to give; `open` by default.
    #[serde(default)]
    #[param(inline, required = false)]
    status: StatusFilter,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Ranked {
    /// From 1, the first to fix.
    rank: u32,
    /// The same for the same defect, in any slice.
    id: String,
    status: Status,
    /// What is wrong.
    problem: &'static str,
    /// The cure.
    pattern: &'static str,
    safety: bool,
    /// Null where the fault is the harness's or the model's, or lies in several tools.
    tool: Option<String>,
    /// All that it covers, with commas between.
    tools: String,
    parameter: Option<String>,
    /// The models that show it, where others do not, with commas between.
    models: String,
    headline: String,
    /// Sentences with the numbers behind it.
    evidence: String,
    /// How often it happened.
    count: u64,
    /// What `count` is a share of.
    total: u64,
    runs_affected: u64,
    /// An estimate; null where too few runs are comparable.
    runs_lost: Option<f64>,
    /// The 95% interval of `runs_lost`.
    runs_lost_low: Option<f64>,
    runs_lost_high: Option<f64>,
    runs_ended: u64,
    runs_unrecovered: u64,
    wasted_calls: u64,
    #[serde(flatten)]
    waste: Waste,
    /// What to do.
    change: String,
    /// The piece of schema to put in, as JSON text.
    schema: Option<String>,
    /// What should move once the change is made.
    metric: &'static str,
    /// A recent run that shows it.
    example_run_id: Option<String>,
    /// That run in the store of `trace_url`.
    example_url: Option<String>,
    /// The start of the newest affected run, in epoch milliseconds.
    last_seen: Option<i64>,
    /// Gives `count`, `total` and `runs_affected`.
    sql: String,
}

impl Ranked {
    fn new((rank, finding): (u32, Finding)) -> Self {
        let example = finding.examples.into_iter().next().map(|example| (example.run_id, example.url)).unzip();
        Self {
            rank,
            id: finding.id,
            status: finding.status,
            problem: finding.problem.into(),
            pattern: finding.pattern,
            safety: finding.safety,
            tool: finding.tool,
            tools: finding.tools.join(","),
            parameter: finding.parameter,
            models: finding.models.join(","),
            headline: finding.headline,
            evidence: finding.evidence.join(" "),
            count: finding.count,
            total: finding.total,
            runs_affected: finding.runs_affected,
            runs_lost: finding.runs_lost,
            runs_lost_low: finding.runs_lost_low,
            runs_lost_high: finding.runs_lost_high,
            runs_ended: finding.runs_ended,
            runs_unrecovered: finding.runs_unrecovered,
            wasted_calls: finding.wasted_calls,
            waste: finding.waste,
            change: finding.change,
            schema: finding.schema.map(|schema| schema.to_string()),
            metric: finding.metric,
            example_run_id: example.0,
            example_url: example.1.flatten(),
            last_seen: epoch_millis(&finding.last_seen),
            sql: finding.sql,
        }
    }
}

/// What to fix next, in the order of `callgauge advise`.
#[utoipa::path(get, path = "/api/v1/advice", params(Filters, Which, Page), responses(Rows<Ranked>))]
pub(super) async fn advice(
    State(api): State<Arc<Api>>,
    Paged(filter, page, own): Paged<Which>,
) -> Result<Rows<Ranked>, Problem> {
    let setup = api.clone();
    api.ask(async move |engine| {
        let advice = advise(&engine, &filter, &setup.advice, setup.trace_url.as_deref()).await?;
        let findings = match own.status {
            StatusFilter::Open => advice.findings,
            StatusFilter::Resolved => advice.resolved,
            StatusFilter::Muted => advice.muted,
            StatusFilter::Any => advice.all().cloned().collect(),
        };
        page.of((1..).zip(findings).map(Ranked::new))
    })
    .await
}
