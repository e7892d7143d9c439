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
    pub service: Option<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub records: RecordCounts,
    pub blind_spots: Vec<BlindSpot>,
    /// A `[[mapping]]` for spans that look like tool calls, where no tool span is read.
    pub mapping: Option<String>,
}

pub async fn examine(engine: &Engine, filter: &Filter) -> Result<Vec<Checkup>> {
    #[derive(Deserialize)]
    struct Row {
        service: Option<String>,
        #[serde(flatten)]
        coverage: Coverage,
    }
    let sql = format!(
        "SELECT * FROM (
            SELECT service, count(*) AS runs,
                count(*) FILTER (WHERE model_calls > 0) AS runs_with_model_spans,
                count(success) AS runs_with_verdict,
                count(selection_decisions) AS runs_with_expected_tools,
                count(*) FILTER (WHERE sampling_weight > 1) AS runs_sampled,
                count(*) FILTER (WHERE has_gaps) AS runs_with_gaps
            FROM runs WHERE {} GROUP BY service
        ) AS of_runs LEFT JOIN (
            SELECT service AS caller, count(*) AS calls,
                count(arguments_bytes) AS calls_with_arguments,
                -- A tool may refuse arguments that passed its schema. The verdict then rests on the outcome.
                count(*) FILTER (
                    WHERE validity_basis = 'schema'
                        OR validity = 'invalid' AND definition_hash IS NOT NULL AND arguments_bytes IS NOT NULL
                ) AS calls_checked_by_schema,
                count(*) FILTER (WHERE result_hash IS NOT NULL OR error_template IS NOT NULL) AS calls_with_result,
                count(*) FILTER (WHERE replied) AS calls_with_reply,
                count(*) FILTER (WHERE outcome <> 'unknown') AS calls_with_outcome,
                count(model) AS calls_with_model,
                count(reaction) AS failures,
                count(*) FILTER (WHERE reaction <> 'unknown') AS failures_with_sequel
            FROM calls WHERE {} GROUP BY service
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
            service,
            coverage,
            records,
            mapping,
        }
    };
    Ok(records.into_iter().map(checkup).collect())
}
