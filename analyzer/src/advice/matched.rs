//! The rows of `signals` that a candidate's selection matches.

use std::collections::BTreeMap;

use itertools::Itertools;

/// One signal.
#[derive(Clone, Copy, Default)]
pub struct MatchedRow {
    pub run: i64,
    /// 0 for a signal about the whole run.
    pub episode: u32,
    /// The run's start, in microseconds.
    pub time: i64,
    pub release: Release,
    pub task: Option<u32>,
    pub calls: u64,
    pub success: Option<bool>,
    pub unrecovered: bool,
    pub wasted: u32,
}

#[derive(Default)]
pub struct MatchedRows {
    /// By run.
    pub all: Vec<MatchedRow>,
    /// How often each error's template comes.
    pub templates: BTreeMap<String, u64>,
    pub latest: Latest,
}

#[derive(Default)]
pub struct Latest {
    pub time: i64,
    pub service: Option<String>,
    pub version: Option<String>,
}

impl MatchedRows {
    /// One row for each run.
    pub fn runs(&self) -> impl Iterator<Item = &MatchedRow> {
        self.all.iter().dedup_by(|one, next| one.run == next.run)
    }
}

/// A version of a service. Beside another one's runs, each defect would be charged with all that differs between them.
pub type Release = u32;
