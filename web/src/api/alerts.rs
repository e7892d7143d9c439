//! What got worse, and what alert rules watch.

use std::sync::Arc;

use axum::extract::State;
use callgauge_analyzer::regressions::{Alerts, Recent, Regression};
use callgauge_analyzer::{Error, parse_duration};
use callgauge_model::Time;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Api, Filters, Page, Paged, Problem, Rows};

const MIN_TOTAL: u32 = 30;

/// What got worse and still is, the most harmful first, as in `callgauge regressions`.
///
/// `from` says how far back a regression may have begun. The default is a week before the last run.
#[utoipa::path(get, path = "/api/v1/regressions", params(Filters, Page), responses(Rows<Regression>))]
pub(super) async fn regressions(
    State(api): State<Arc<Api>>,
    Paged(filter, page, _): Paged,
) -> Result<Rows<Regression>, Problem> {
    api.ask(async move |engine| page.of(Recent::find(&engine, &filter).await?.regressions)).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Baseline {
    /// How much of the time before `from` shows the usual pace of runs, and is searched for regressions; `7d` by default.
    baseline: Option<String>,
    /// A regression whose `total` is below this gives no fall; 30 by default.
    min_total: Option<u32>,
}

/// A range against the time before it, with a row for each environment and service that has runs in either.
///
/// The range is the hour up to `to` unless `from` is given.
#[utoipa::path(get, path = "/api/v1/alerts", params(Filters, Baseline, Page), responses(Rows<Alerts>))]
pub(super) async fn alerts(
    State(api): State<Arc<Api>>,
    Paged(filter, page, own): Paged<Baseline>,
) -> Result<Rows<Alerts>, Problem> {
    let baseline = parse_duration(own.baseline.as_deref().unwrap_or("7d"));
    let baseline = baseline.ok_or_else(|| Error::parameter("baseline", "expected a time such as 24h or 7d"))?;
    let min_total = own.min_total.unwrap_or(MIN_TOTAL).into();
    api.ask(async move |engine| page.of(Alerts::of(&engine, &filter, baseline, min_total, Time::now()).await?)).await
}
