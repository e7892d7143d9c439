//! What each service's telemetry can and cannot show, and what to switch on.

mod census;

use std::collections::BTreeMap;

pub use census::Census;
use serde::{Deserialize, Serialize};

use crate::{Engine, Filter, Result};
use callgauge_derive::frameworks::{Framework, SUPPLY_DEFINITIONS, SUPPLY_VERDICTS};

#[derive(Serialize)]
pub struct Checkup {
    pub service: Option<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub records: Census,
    pub blind_spots: Vec<BlindSpot>,
}

/// How many runs and calls there are, and how many of them show each thing.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Coverage {
    pub calls: u64,
    pub calls_with_arguments: u64,
    pub calls_checked_by_schema: u64,
    /// The tool's result or the model's reply was recorded, or the call failed with a message.
    pub calls_with_result: u64,
    pub calls_with_reply: u64,
    pub calls_with_outcome: u64,
    pub failures: u64,
    pub failures_with_sequel: u64,
    pub runs: u64,
    pub runs_with_model_spans: u64,
    pub runs_with_verdict: u64,
    pub runs_with_expected_tools: u64,
    pub runs_sampled: u64,
    pub runs_with_gaps: u64,
}

#[derive(Serialize)]
pub struct BlindSpot {
    /// The numbers that it keeps from being whole.
    pub numbers: &'static str,
    pub cause: &'static str,
    pub switch: &'static str,
}

/// A thing is lacking where less than this share shows it. Unknown tools and malformed calls never have a schema.
const ENOUGH: f64 = 0.8;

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
                count(*) FILTER (WHERE validity_basis = 'schema') AS calls_checked_by_schema,
                count(*) FILTER (WHERE result_bytes IS NOT NULL OR error_template IS NOT NULL) AS calls_with_result,
                count(*) FILTER (WHERE replied) AS calls_with_reply,
                count(*) FILTER (WHERE outcome <> 'unknown') AS calls_with_outcome,
                count(reaction) AS failures,
                count(*) FILTER (WHERE reaction <> 'unknown') AS failures_with_sequel
            FROM calls WHERE {} GROUP BY service
        ) AS of_calls ON service IS NOT DISTINCT FROM caller",
        filter.on_runs(),
        filter.on_calls()
    );
    let (rows, mut records) =
        futures::try_join!(engine.rows::<serde_json::Map<_, _>>(&sql), census::take(engine, filter))?;
    let mut coverages = BTreeMap::new();
    for mut row in rows {
        // A service with no calls has nulls for them.
        row.retain(|_, value| !value.is_null());
        let Row { service, coverage } = serde_json::from_value(row.into()).map_err(crate::Error::failed)?;
        records.entry(service.clone()).or_default();
        coverages.insert(service, coverage);
    }
    let checkup = |(service, records): (Option<String>, Census)| {
        let coverage = coverages.remove(&service).unwrap_or_default();
        Checkup { blind_spots: blind_spots(&coverage, &records), service, coverage, records }
    };
    Ok(records.into_iter().map(checkup).collect())
}

fn blind_spots(seen: &Coverage, records: &Census) -> Vec<BlindSpot> {
    let framework = Framework::of(records.main_framework().unwrap_or_default(), None);
    let lacks = |some: u64, all: u64| (some as f64) < ENOUGH * all as f64;
    let has_runs = seen.runs > 0;
    let candidates = [
        (
            !has_runs && records.frameworks.is_empty(),
            "all",
            "no agent, model or tool span was recognised",
            "Turn on your framework's instrumentation, or describe your own tool spans in a `[[mapping]]`.",
        ),
        (has_runs && seen.calls == 0, "argument validity, recovery", "no tool call is recorded", framework.content),
        (
            lacks(seen.calls_with_arguments, seen.calls),
            "argument validity, rejections",
            "arguments are not recorded, so bad ones show only where the tool refuses them",
            framework.content,
        ),
        (
            lacks(seen.calls_checked_by_schema, seen.calls_with_arguments),
            "argument validity, rejections",
            "there is no schema to check arguments against, so they count as valid wherever the tool took them",
            framework.definitions.unwrap_or(SUPPLY_DEFINITIONS),
        ),
        (
            lacks(seen.calls_with_result.min(seen.calls_with_outcome), seen.calls),
            "recovery, argument validity",
            "results are not recorded, so an error that a tool returns as its result looks like a success",
            framework.results(),
        ),
        (
            seen.calls > 0 && lacks(seen.runs_with_model_spans, seen.runs),
            "argument validity, recovery",
            "there are no model spans, so a call that was rejected before any tool ran is missed",
            "Instrument the model's client too, and export its spans in the same trace.",
        ),
        (
            lacks(seen.failures_with_sequel, seen.failures),
            "recovery",
            "failed calls are not tied to what followed them",
            "Export each run's root span, pass `traceparent` to MCP servers in `_meta`, or set `callgauge.run.id`.",
        ),
        (
            has_runs && seen.runs_with_expected_tools == 0,
            "selection accuracy",
            "no run says which tools were expected",
            "Fill in `expected_tools` in `callgauge label --template --sample 50`.",
        ),
        (has_runs && seen.runs_with_verdict == 0, "task success", "no run has a verdict", SUPPLY_VERDICTS),
        (
            seen.runs_sampled > 0,
            "counts, and any rate if failures are kept more often",
            "traces are sampled",
            "Send callgauge the traces before they are sampled.",
        ),
        (
            records.with_dropped > 0,
            "all",
            "the SDK dropped attributes or events",
            "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT to 10000.",
        ),
        (
            records.with_cut_body > 0,
            "argument validity, recovery",
            "an exporter cut bodies short",
            "Unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT.",
        ),
    ];
    let found = candidates.into_iter().filter(|(applies, ..)| *applies);
    found.map(|(_, numbers, cause, switch)| BlindSpot { numbers, cause, switch }).collect()
}
