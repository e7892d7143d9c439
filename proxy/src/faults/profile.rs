//! Reads the file that `export --fault-profile` writes.

use std::time::Duration;

use callgauge_model::FaultKind;
use serde::Deserialize;

use super::rule::{Fault, Rule};

const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("it is not what `export --fault-profile` writes: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("it has format {0}, and this version reads format {FORMAT}")]
    Format(u32),
    #[error("a rate of `{0}` is not a number from 0 to 1")]
    Rate(String),
}

#[derive(Deserialize)]
struct Profile {
    callgauge_fault_profile: u32,
    tools: Vec<ToolProfile>,
}

#[derive(Deserialize)]
struct ToolProfile {
    tool: String,
    faults: Vec<Measured>,
}

#[derive(Deserialize)]
struct Measured {
    outcome: String,
    error_class: Option<String>,
    rate: f64,
    latency_ms: Option<Latency>,
}

#[derive(Deserialize)]
struct Latency {
    p50: Option<f64>,
}

/// A rule for each failure that a kind of fault imitates. The others, such as `not_found`, follow from the arguments.
pub fn read_profile(text: &str) -> Result<Vec<Rule>, ProfileError> {
    let profile: Profile = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    if profile.callgauge_fault_profile != FORMAT {
        return Err(ProfileError::Format(profile.callgauge_fault_profile));
    }
    let mut rules = Vec::new();
    for ToolProfile { tool, faults } in profile.tools {
        for Measured { outcome, error_class, rate, latency_ms } in faults {
            if !(0.0..=1.0).contains(&rate) {
                return Err(ProfileError::Rate(tool));
            }
            let kind = match outcome.as_str() {
                "empty" => Some(FaultKind::Empty),
                "partial" => Some(FaultKind::Truncated),
                _ => error_class.and_then(|class| class.parse().ok()),
            };
            let millis = latency_ms.and_then(|latency| latency.p50).unwrap_or_default();
            let latency = Duration::try_from_secs_f64(millis / 1e3).unwrap_or_default();
            rules.extend(kind.map(|kind| Rule { tool: Some(tool.clone()), fault: Fault { kind, latency }, rate }));
        }
    }
    Ok(rules)
}
