//! Gates for CI: limits on numbers, no regression against a baseline, and call sequences against labels.
//!
//! A gate that lacks the data to decide is undecided. It never passes.

mod junit;
mod limit;
mod profile;
mod regression;
mod sequences;

pub use limit::{Limit, parse_share};
pub use profile::FaultProfile;
pub use regression::{Baseline, Margin};
use serde::Serialize;

use crate::{Engine, Filter, Result, compare, metrics};

/// Rounding must not decide a gate that is met exactly.
const SLACK: f64 = 1e-9;

#[derive(Default)]
pub struct Gates {
    pub limits: Vec<Limit>,
    pub baseline: Option<Baseline>,
    pub margins: Vec<Margin>,
    /// The share of runs that must make their expected calls, and recover from injected faults.
    pub sequences: Option<f64>,
    /// A number with a smaller total decides nothing.
    pub min_trials: u64,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// There was nothing for the gate to hold the runs to.
    Skipped,
    Passed,
    Undecided,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    /// The same from one check to the next, as CI systems need for a test's history.
    pub name: String,
    pub status: Status,
    pub message: String,
    /// The worst first.
    pub details: Vec<String>,
}

impl Gate {
    fn new(name: impl Into<String>, status: Status, message: impl Into<String>) -> Self {
        Self { name: name.into(), status, message: message.into(), details: Vec::new() }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    /// That of the worst gate.
    pub status: Status,
    pub runs: u64,
    pub gates: Vec<Gate>,
}

impl Gates {
    pub async fn check(&self, engine: &Engine, filter: &Filter) -> Result<Checked> {
        let numbers = metrics::summary(engine, filter).await?;
        let mut gates = Vec::new();
        if numbers.runs == 0 {
            gates.push(Gate::new("runs", Status::Undecided, compare::why_empty(engine, filter).await?));
        } else {
            gates.extend(self.limits.iter().map(|limit| limit.judge(&numbers, self.min_trials)));
            if let Some(baseline) = &self.baseline {
                gates.extend(baseline.judge(engine, filter, &self.margins, self.min_trials).await?);
            }
            if let Some(share) = self.sequences {
                gates.extend(sequences::judge(engine, filter, share).await?);
            }
        }
        let status = gates.iter().map(|gate| gate.status).max().unwrap_or(Status::Passed);
        Ok(Checked { status, runs: numbers.runs, gates })
    }
}

/// `NAME=VALUE`, with the name as the code spells it.
fn setting(text: &str) -> Option<(String, &str)> {
    let (name, value) = text.split_once('=')?;
    Some((name.trim_end_matches(['<', '>']).trim().to_lowercase().replace(['-', ' '], "_"), value))
}

fn unknown_number<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match crate::did_you_mean(name, known.clone()) {
        none if none.is_empty() => format!("there is no number `{name}`; use one of {}", itertools::join(known, ", ")),
        nearest => format!("there is no number `{name}`{nearest}"),
    }
}

fn too_few(total: u64, min_trials: u64) -> String {
    format!("too little data: {total} to count, and it takes {} more", min_trials - total)
}
