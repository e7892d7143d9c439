//! The server's own counters as rows, for those who have Grafana and no Prometheus.

use std::sync::Arc;

use axum::extract::State;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::parameters::names;
use super::{Page, Paged, Problem, Rows};
use callgauge_analyzer::Error;

/// Gives the text of `/metrics`.
pub type Scrape = Arc<dyn Fn() -> Result<String, std::fmt::Error> + Send + Sync>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Which {
    /// Only these metrics.
    metric: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Reading {
    /// Its name in `/metrics`, without `callgauge_` and `_total`.
    metric: String,
    /// The values of its labels, such as `traces / bad_trace_id`.
    labels: String,
    value: f64,
}

impl Reading {
    /// Parses one line of `/metrics`. Label values come from closed sets, so nothing in a line is escaped.
    fn of(line: &str) -> Option<Self> {
        let (series, value) = line.strip_prefix("callgauge_")?.rsplit_once(' ')?;
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        let labels = labels.split('"').skip(1).step_by(2).join(" / ");
        Some(Self { metric: name.trim_end_matches("_total").into(), labels, value: value.parse().ok()? })
    }
}

/// The series of `/metrics`: what this one process has counted since it started.
#[utoipa::path(get, path = "/api/v1/health", params(Which, Page), responses(Rows<Reading>))]
pub(super) async fn health(
    State(scrape): State<Scrape>,
    Paged(_filter, page, own): Paged<Which>,
) -> Result<Rows<Reading>, Problem> {
    let (text, wanted) = (scrape().map_err(Error::failed)?, names(&own.metric.unwrap_or_default()));
    let readings = text.lines().filter_map(Reading::of).filter(|row| wanted.is_empty() || wanted.contains(&row.metric));
    Ok(page.of(readings)?)
}
