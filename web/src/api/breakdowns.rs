//! What went wrong, the commonest first.

use std::sync::Arc;

use axum::extract::State;
use itertools::Itertools;
use serde::Deserialize;
use utoipa::IntoParams;

use super::parameters::names;
use super::{Api, Filters, Page, Paged, Problem, Rows};
use callgauge_analyzer::metrics::{self, Confusion, Share};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Columns {
    /// The columns to break down by. Each becomes a column of the rows.
    by: Option<String>,
}

/// What was wrong with calls' arguments, with the recovery that followed.
///
/// `by` is `tool,parameter,rule,layer` by default. It also takes `expected`, `got`, `outcome`, `definition_hash`,
/// `server`, `agent`, `model`, `environment`, `service`, `version`, `task`, `day` and `team`.
#[utoipa::path(get, path = "/api/v1/rejections", params(Filters, Columns, Page), responses(Rows<Share>))]
pub(super) async fn rejections(
    State(api): State<Arc<Api>>,
    Paged(filter, page, own): Paged<Columns>,
) -> Result<Rows<Share>, Problem> {
    let by = names(own.by.as_deref().unwrap_or("tool,parameter,rule,layer"));
    api.ask(async move |engine| page.of(metrics::rejections(&engine, &filter, &borrowed(&by)).await?)).await
}

/// Failed calls, with the recovery that followed.
///
/// `by` is `tool,error_class,error_template` by default. It also takes `recoverability`, `reaction`, `error_type`,
/// `error_code`, `definition_hash`, `server`, `agent`, `model`, `environment`, `service`, `version`, `task`, `day` and `team`.
#[utoipa::path(get, path = "/api/v1/errors", params(Filters, Columns, Page), responses(Rows<Share>))]
pub(super) async fn errors(
    State(api): State<Arc<Api>>,
    Paged(filter, page, own): Paged<Columns>,
) -> Result<Rows<Share>, Problem> {
    let by = names(own.by.as_deref().unwrap_or("tool,error_class,error_template"));
    api.ask(async move |engine| page.of(metrics::failures(&engine, &filter, &borrowed(&by)).await?)).await
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect_vec()
}

/// Tools that were expected and not called, each with one that the same runs called wrongly. It needs labels.
#[utoipa::path(get, path = "/api/v1/confusion", params(Filters, Page), responses(Rows<Confusion>))]
pub(super) async fn confusion(
    State(api): State<Arc<Api>>,
    Paged(filter, page, _): Paged,
) -> Result<Rows<Confusion>, Problem> {
    api.ask(async move |engine| page.of(metrics::confusions(&engine, &filter).await?)).await
}
