//! How long calls take, and how large their results are.

use std::sync::Arc;

use axum::extract::State;
use callgauge_analyzer::metrics::percentiles::{self as measured, Measure, Row, Spread};
use callgauge_analyzer::metrics::step;
use serde::Serialize;
use utoipa::ToSchema;

use super::parameters::{InPath, dimensions};
use super::summary::RowKeys;
use super::timeseries::{Series, keep_series};
use super::{Api, Filters, Page, Paged, Problem, Rows};

#[derive(Serialize, ToSchema)]
pub(super) struct Percentiles {
    #[serde(flatten)]
    group: RowKeys,
    #[serde(flatten)]
    spread: Spread,
}

/// Percentiles of the calls' duration or result size: in all, with `by` for each group, and with `step` over time.
///
/// A percentile is a value that some call had, at most 2% above the exact one. Injected faults are left out. `limit` and
/// `offset` count groups, those with the most calls first.
#[utoipa::path(
    get,
    path = "/api/v1/percentiles/{measure}",
    params(("measure" = inline(Measure), Path, description = "A column of `calls`."), Filters, Series, Page),
    responses(Rows<Percentiles>),
)]
pub(super) async fn percentiles(
    State(api): State<Arc<Api>>,
    InPath(measure): InPath<Measure>,
    Paged(filter, page, own): Paged<Series>,
) -> Result<Rows<Percentiles>, Problem> {
    let by = dimensions(own.by.as_deref())?;
    api.ask(async move |engine| {
        let step = match own.step.as_deref() {
            Some(asked) => Some(step(&engine, &filter, Some(asked)).await?),
            None => None,
        };
        let mut rows = measured::grouped(&engine, &filter, measure, &by, step).await?;
        let next_offset = keep_series(&mut rows, page, |row| (&row.keys, row.spread.calls));
        let rows = rows.into_iter().map(|Row { spread, keys }| Percentiles { group: RowKeys::new(&by, keys), spread });
        Rows::new(rows, next_offset)
    })
    .await
}
