//! What each service's telemetry can and cannot show, and what to switch on.

mod blind_spots;
mod mapping;
mod records;
mod twice;

use std::collections::BTreeMap;

pub use blind_spots::{BlindSpot, Coverage};
pub use records::RecordCounts;
use serde::{Deserialize, Serialize};

use crate::{Engine, Filter, Result};

#[derive(Serialize)]
pub struct Checkup {
    /// The team, or `-` for none. It is absent in a store with no teams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    pub service: Option<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub records: RecordCounts,
    pub blind_spots: Vec<BlindSpot>,
    /// A `[[mapping]]` for spans that look like tool calls, where no tool span is read.
    pub mapping: Option<String>,
}

pub async fn examine(engine: &Engine, filter: &Filter) -> Result<Vec<Checkup>> {
    let mut all = Vec::new();
    for (team, own) in engine.each_team()? {
        all.extend(examine_store(&own, filter, team).await?);
    }
    Ok(all)
}

async fn examine_store(engine: &Engine, filter: &Filter, team: Option<String>) -> Result<Vec<Checkup>> {
    #[derive(Deserialize)]
    struct Row {
        service: Option<String>,
        #[serde(flatten)]
        coverage: Coverage,
    }
    let sql = format!(
        "SELECT * FROM (
            SELECT service, sum(_rows) AS runs,
                sum(_with_model_spans) AS runs_with_model_spans,
                sum(_with_verdict) AS runs_with_verdict,
                sum(_with_expected_tools) AS runs_with_expected_tools,
                sum(_sampled) AS runs_sampled,
                sum(_with_gaps) AS runs_with_gaps
            FROM rolled.runs WHERE {} GROUP BY service
        ) AS of_runs LEFT JOIN (
            SELECT service AS caller, sum(_rows) AS calls,
                sum(_with_arguments) AS calls_with_arguments,
                sum(_checked_by_schema) AS calls_checked_by_schema,
                sum(_with_result) AS calls_with_result,
                sum(_with_reply) AS calls_with_reply,
                sum(_with_outcome) AS calls_with_outcome,
                sum(_with_model) AS calls_with_model,
                sum(_with_reaction) AS failures,
                sum(_with_sequel) AS failures_with_sequel
            FROM rolled.calls WHERE {} GROUP BY service
        ) AS of_calls ON service IS NOT DISTINCT FROM caller",
        filter.on_runs(),
        filter.on_calls()
    );
    let (rows, mut records) =
        futures::try_join!(engine.rows::<serde_json::Map<_, _>>(&sql), records::by_service(engine, filter))?;
    let mut coverages = BTreeMap::new();
    for mut row in rows {
        // A service with no calls has nulls for them.
        row.retain(|_, value| !value.is_null());
        let Row { service, coverage } = serde_json::from_value(row.into()).map_err(crate::Error::failed)?;
        records.entry(service.clone()).or_default();
        coverages.insert(service, coverage);
    }
    let has_proxy = records.values().any(|records| records.frameworks.contains_key("proxy"));
    let with_copies = if has_proxy { twice::services_with_copies(engine, filter).await? } else { Default::default() };
    let checkup = |(service, records): (Option<String>, RecordCounts)| {
        let coverage = coverages.remove(&service).unwrap_or_default();
        let mapping = records.look_alikes.mapping().filter(|_| !records.shows.execution);
        Checkup {
            blind_spots: blind_spots::find(&coverage, &records, mapping.is_some(), with_copies.contains(&service)),
            team: team.clone(),
            service,
            coverage,
            records,
            mapping,
        }
    };
    Ok(records.into_iter().map(checkup).collect())
}
