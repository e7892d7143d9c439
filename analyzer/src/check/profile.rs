//! How each tool really fails and how long it takes, so that a test harness can inject faults like those.

use std::cmp::Reverse;
use std::collections::HashMap;

use callgauge_model::{ErrorClass, Recoverability};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Engine, Filter, Result, metrics};

const FORMAT: u32 = 1;

#[derive(Debug, Serialize)]
pub struct FaultProfile {
    callgauge_fault_profile: u32,
    /// The most called first.
    pub tools: Vec<ToolProfile>,
}

#[derive(Debug, Serialize)]
pub struct ToolProfile {
    tool: String,
    /// Those that succeeded or failed, without injected faults.
    calls: u64,
    failure_rate: f64,
    /// Of the calls whose outcome is `ok`.
    latency_ms: Latency,
    /// The commonest first.
    faults: Vec<Fault>,
}

#[derive(Debug, Serialize)]
struct Fault {
    /// `error`, `empty` or `partial`.
    outcome: String,
    error_class: Option<ErrorClass>,
    recoverability: Option<Recoverability>,
    count: u64,
    /// Of the tool's calls.
    rate: f64,
    /// The commonest.
    error_template: Option<String>,
    latency_ms: Latency,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Latency {
    p50: Option<f64>,
    p90: Option<f64>,
    p99: Option<f64>,
}

#[derive(Deserialize)]
struct Row {
    tool: String,
    outcome: String,
    error_class: Option<ErrorClass>,
    count: u64,
    #[serde(flatten)]
    latency: Latency,
}

/// By tool and class.
type Templates<'a> = HashMap<(Option<&'a str>, Option<&'a str>), &'a str>;

impl FaultProfile {
    pub async fn of(engine: &Engine, filter: &Filter) -> Result<Self> {
        let percentiles = [50, 90, 99].map(|at| format!("round(percentile_cont(duration_ms, 0.{at}), 3) AS p{at}"));
        let sql = format!(
            "SELECT tool, outcome, error_class, count(*) AS count, {} FROM calls
             WHERE tool IS NOT NULL AND NOT fault_injected AND outcome NOT IN ('paused', 'unknown') AND {}
             GROUP BY tool, outcome, error_class ORDER BY tool, count DESC, outcome, error_class",
            percentiles.join(", "),
            filter.on_calls()
        );
        let errors = metrics::failures(engine, filter, &["tool", "error_class", "error_template"]);
        let (rows, errors) = tokio::try_join!(engine.rows::<Row>(&sql), errors)?;
        // The commonest comes last, and stays.
        let rarest_first = errors.iter().rev();
        let templates = rarest_first
            .filter_map(|error| Some(((error.key("tool"), error.key("error_class")), error.key("error_template")?)))
            .collect();
        let tools = rows.chunk_by(|one, next| one.tool == next.tool).map(|rows| ToolProfile::new(rows, &templates));
        Ok(Self { callgauge_fault_profile: FORMAT, tools: tools.sorted_by_key(|tool| Reverse(tool.calls)).collect() })
    }
}

impl ToolProfile {
    fn new(rows: &[Row], templates: &Templates<'_>) -> Self {
        let calls = rows.iter().map(|row| row.count).sum();
        let failures: u64 = rows.iter().filter(|row| row.outcome == "error").map(|row| row.count).sum();
        let (ok, others): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.outcome == "ok");
        let fault = |row: &Row| Fault {
            outcome: row.outcome.clone(),
            error_class: row.error_class,
            recoverability: row.error_class.map(ErrorClass::recoverability),
            count: row.count,
            rate: row.count as f64 / calls as f64,
            error_template: templates
                .get(&(Some(&*row.tool), row.error_class.map(ErrorClass::name)))
                .map(|&text| text.into()),
            latency_ms: row.latency,
        };
        Self {
            tool: rows[0].tool.clone(),
            calls,
            failure_rate: failures as f64 / calls as f64,
            latency_ms: ok.first().map(|row| row.latency).unwrap_or_default(),
            faults: others.into_iter().map(fault).collect(),
        }
    }
}
