//! What a gate decides, and what all gates share.

use serde::Serialize;

/// Rounding must not decide a gate that is met exactly.
pub const SLACK: f64 = 1e-9;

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
    pub(super) fn new(name: impl Into<String>, status: Status, message: impl Into<String>) -> Self {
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

/// `NAME=VALUE`, with the name as the code spells it.
pub fn setting(text: &str) -> Option<(String, &str)> {
    let (name, value) = text.split_once('=')?;
    Some((name.trim_end_matches(['<', '>']).trim().to_lowercase().replace(['-', ' '], "_"), value))
}

pub fn unknown_number<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match crate::did_you_mean(name, known.clone()) {
        none if none.is_empty() => format!("there is no number `{name}`; use one of {}", itertools::join(known, ", ")),
        nearest => format!("there is no number `{name}`{nearest}"),
    }
}

pub fn too_few(total: u64, min_trials: u64) -> String {
    format!("too little data: {total} to count, and it takes {} more", min_trials - total)
}
