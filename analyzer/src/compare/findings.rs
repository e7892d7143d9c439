//! For each finding of either slice, the share of runs that show it in both.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::change::{Change, Observed};
use super::sample::{Runs, Sample};
use crate::advice::{self, Finding, Status};
use crate::metrics::{Clusters, Trials};
use crate::{Engine, Filter, Result};

const QUERIES_AT_ONCE: usize = 4;

/// The rates are shares of runs, so a fall is `better`.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FindingChange {
    pub id: String,
    pub pattern: &'static str,
    pub safety: bool,
    pub tool: Option<String>,
    pub parameter: Option<String>,
    /// As the baseline has it, else as the candidate does.
    pub headline: String,
    #[serde(flatten)]
    pub change: Change,
}

/// Safety findings first, and each list with the baseline's findings before the new ones.
pub async fn find(engine: &Engine, slices: [&Filter; 2], settings: &advice::Settings) -> Result<Vec<Finding>> {
    let [baseline, candidate] = slices.map(|slice| advice::advise(engine, slice, settings, None));
    let (baseline, candidate) = tokio::try_join!(baseline, candidate)?;
    let findings = baseline.all().chain(candidate.all()).filter(|finding| finding.status != Status::Muted);
    Ok(findings.unique_by(|finding| &finding.id).sorted_by_key(|finding| !finding.safety).cloned().collect())
}

pub async fn compare(
    engine: &Engine,
    findings: Vec<Finding>,
    slices: [(&Filter, &Sample); 2],
) -> Result<Vec<FindingChange>> {
    let compare = |finding: Finding| async move {
        let [baseline, candidate] = slices.map(|(filter, sample)| observe(engine, &finding, filter, sample));
        let (baseline, candidate) = tokio::try_join!(baseline, candidate)?;
        let change = Change::between(&baseline, &candidate).where_less_is_better();
        let Finding { id, pattern, safety, tool, parameter, headline, .. } = finding;
        Ok(FindingChange { id, pattern, safety, tool, parameter, headline, change })
    };
    futures::stream::iter(findings).map(compare).buffered(QUERIES_AT_ONCE).try_collect().await
}

async fn observe<'a>(engine: &Engine, finding: &Finding, filter: &Filter, sample: &'a Sample) -> Result<Observed<'a>> {
    #[derive(Deserialize)]
    struct Row {
        task_id: Option<String>,
        runs: u64,
    }
    let rows: Vec<Row> = engine.rows(&finding.runs_by_task_sql(filter)).await?;
    let affected: HashMap<_, _> = rows.iter().map(|row| (row.task_id.as_deref(), row.runs)).collect();
    let of_task = |(task, part): (Option<&'a str>, &Runs)| {
        let (mut runs, affected) = (Clusters::default(), affected.get(&task).map_or(0, |&runs| runs.min(part.runs)));
        runs.add(Trials { hits: 1, total: 1 }, affected);
        runs.add(Trials { hits: 0, total: 1 }, part.runs - affected);
        (task, runs)
    };
    Ok(sample.parts().map(of_task).collect())
}
