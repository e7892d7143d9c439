//! For each finding of either slice, the share of runs that show it in both.

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::change::{Change, Observed};
use super::sample::{Runs, Sample};
use crate::advice::{self, Finding, Status};
use crate::metrics::{Clusters, Trials};
use crate::{Engine, Filter, Result};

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
    let [(baseline, before), (candidate, after)] = slices;
    let (in_baseline, in_candidate) = tokio::try_join!(
        advice::runs_by_task(engine, baseline, &findings),
        advice::runs_by_task(engine, candidate, &findings),
    )?;
    let compare = |(finding, in_baseline, in_candidate)| {
        let change = Change::between(&observe(in_baseline, before), &observe(in_candidate, after));
        let Finding { id, pattern, safety, tool, parameter, headline, .. } = finding;
        FindingChange { id, pattern, safety, tool, parameter, headline, change: change.where_less_is_better() }
    };
    Ok(itertools::izip!(findings, &in_baseline, &in_candidate).map(compare).collect())
}

fn observe<'a>(affected: &HashMap<Option<String>, u64>, sample: &'a Sample) -> Observed<'a> {
    let of_task = |(task, part): (Option<&'a str>, &Runs)| {
        let affected = affected.get(&task.map(str::to_owned)).map_or(0, |&runs| runs.min(part.runs));
        let mut runs = Clusters::default();
        runs.add(Trials { hits: 1, total: 1 }, affected);
        runs.add(Trials { hits: 0, total: 1 }, part.runs - affected);
        (task, runs)
    };
    sample.parts().map(of_task).collect()
}
