//! When a service's version, model, system prompt or tool definitions changed.

use std::sync::Arc;

use axum::extract::State;
use callgauge_analyzer::changes::{Change, Kind, changes, of_kind};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Api, Filters, Page, Paged, Problem, Rows};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Which {
    /// Only changes of this kind.
    #[param(inline)]
    kind: Option<Kind>,
}

/// Where a version, model, system prompt or tool definition came into use, in order of time.
///
/// Each environment and service has its own history, and its first values are no change. A version, model or prompt that
/// comes back after a clear absence is one. Models and prompts are those of a run's first turn, and a prompt counts once
/// five runs have it. The filters `version` and `model` do not apply, since a change lies between two values.
#[utoipa::path(get, path = "/api/v1/changes", params(Filters, Which, Page), responses(Rows<Change>))]
pub(super) async fn list_changes(
    State(api): State<Arc<Api>>,
    Paged(filter, page, own): Paged<Which>,
) -> Result<Rows<Change>, Problem> {
    api.ask(async move |engine| match own.kind {
        Some(kind) => page.of(of_kind(&engine, &filter, kind).await?),
        None => page.of(changes(&engine, &filter).await?),
    })
    .await
}
