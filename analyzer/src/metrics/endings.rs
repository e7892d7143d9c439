//! How runs end.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Engine, Filter, Result};

/// The runs that ended in one way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EndingShare {
    /// As in the column `runs.ending`.
    pub ending: String,
    pub runs: u64,
    /// Of all the runs that the filter picks.
    #[serde(default)]
    pub share: f64,
    /// The commonest template of the errors that ended them.
    pub template: Option<String>,
}

/// The commonest first. Runs with an injected fault are left out.
pub async fn endings(engine: &Engine, filter: &Filter) -> Result<Vec<EndingShare>> {
    let sql = format!(
        "SELECT ending, ending_template AS template, sum(_rows) AS runs FROM rolled.runs
         WHERE injected_faults = 0 AND {} GROUP BY 1, 2 ORDER BY 1, 3 DESC, 2",
        filter.on_runs()
    );
    let rows: Vec<EndingShare> = engine.rows(&sql).await?;
    let all: u64 = rows.iter().map(|row| row.runs).sum();
    let endings = rows.chunk_by(|one, next| one.ending == next.ending).map(|templates| {
        let runs = templates.iter().map(|row| row.runs).sum();
        EndingShare { runs, share: runs as f64 / all as f64, ..templates[0].clone() }
    });
    Ok(endings.sorted_by_key(|ending| Reverse(ending.runs)).collect())
}
