//! Picks the runs that a person is asked to label.

use std::num::NonZeroUsize;

use crate::{Engine, Filter, Result};

/// What helps a person to recognise a run.
#[derive(serde::Deserialize)]
pub struct RunToLabel {
    pub run_id: String,
    pub started: String,
    pub service: Option<String>,
    pub version: Option<String>,
    pub task_id: Option<String>,
    pub failures: u64,
    pub trace_id: Option<String>,
    pub tools: Vec<Option<String>>,
}

/// The runs that `filter` picks in order of time, or a random sample of them.
pub async fn runs_to_label(engine: &Engine, filter: &Filter, sample: Option<NonZeroUsize>) -> Result<Vec<RunToLabel>> {
    engine.rows(&query(filter, sample)).await
}

/// A sample stays in the order of its draw, so that any first part of it is a random sample too.
fn query(filter: &Filter, sample: Option<NonZeroUsize>) -> String {
    let (order, limit) =
        sample.map_or(("time", String::new()), |size| ("random()", format!("ORDER BY place LIMIT {size}")));
    format!(
        "WITH chosen AS (
            SELECT run_key, run_id, to_char(time, '%Y-%m-%d %H:%M:%S') AS started, service, version, task_id, failures,
                trace_id, {order} AS place
            FROM runs WHERE {} {limit}
        )
        SELECT chosen.*, array_agg(calls.tool ORDER BY calls.seq) AS tools
        FROM chosen LEFT JOIN calls ON chosen.run_key = calls.run_key
        GROUP BY ALL ORDER BY place, run_id",
        filter.on_runs()
    )
}
