//! The configuration file. Each section's type lies beside the code that it configures.

use callgauge_collector::{dialects, failure, judge, privacy, receive};
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// A link into the trace store that has the content, with `{trace_id}` in it.
    pub trace_url: Option<String>,
    pub privacy: privacy::Settings,
    pub runs: judge::RunSettings,
    pub evaluators: judge::Evaluators,
    pub plausibility: Vec<judge::PlausibilityRule>,
    pub failure: Vec<failure::FailureRule>,
    pub mapping: Vec<dialects::Mapping>,
    pub limits: receive::Limits,
    pub store: callgauge_store::Settings,
}
