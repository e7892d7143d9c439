//! A run as a row of a list.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The columns mean what they do in the table `runs`.
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct RunSummary {
    pub run_id: String,
    /// The team, or `-` for none. It is absent in a store with no teams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    #[serde(skip_serializing)]
    #[schema(ignore)]
    pub(super) run_key: i64,
    #[serde(skip_serializing)]
    #[schema(ignore)]
    pub(super) micros: i64,
    /// When the run started, in epoch milliseconds.
    pub time: i64,
    pub duration_ms: Option<f64>,
    pub environment: Option<String>,
    pub service: Option<String>,
    pub version: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub task_id: Option<String>,
    pub calls: u64,
    pub failures: u64,
    pub invalid_calls: u64,
    /// First failures that the next attempt did not fix.
    pub unrecovered: u64,
    pub open: bool,
    pub completed: Option<bool>,
    pub ending: String,
    pub success: Option<bool>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost: Option<f64>,
    pub trace_id: Option<String>,
    /// In the store of `trace_url`, the trace of its first unrecovered failure, else of its first failure, else its own.
    pub url: Option<String>,
}

pub(super) const COLUMNS: &str = "run_id, run_key, CAST(run_time AS BIGINT) AS micros, ending, \
    CAST(run_time AS BIGINT) / 1000 AS time, duration_ms, environment, service, version, \
    agent, model, task_id, calls, failures, invalid_calls, unrecovered, open, completed, success, input_tokens, \
    output_tokens, cost, trace_id";
