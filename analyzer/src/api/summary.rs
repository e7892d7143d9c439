use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::{Api, Asked, Filters, FlatRow, Problem};
use crate::metrics;

/// The four numbers and those beside them, as one row.
///
/// Where nothing matches, the counts are 0 and the rates are null.
#[utoipa::path(
    get,
    path = "/api/v1/summary",
    params(Filters),
    responses((status = OK, description = "One row", body = [FlatRow]), (status = "4XX", description = "Refused", body = Problem)),
)]
pub(super) async fn summary(
    State(api): State<Arc<Api>>,
    Asked(filter, _): Asked,
) -> Result<Json<[FlatRow; 1]>, Problem> {
    let row = api.ask(async move |engine| FlatRow::new(metrics::summary(&engine, &filter).await?)).await?;
    Ok(Json([row]))
}
