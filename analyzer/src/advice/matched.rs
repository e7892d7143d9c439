//! The rows of `signals` that a candidate's selection matches.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use itertools::Itertools;

use crate::metrics::WasteAdder;

/// One signal, or all of one run's signals.
#[derive(Clone, Copy, Default)]
pub struct MatchedRow {
    pub run: i64,
    /// 0 for a signal about the whole run.
    pub episode: u32,
    /// The run's start, in microseconds.
    pub time: i64,
    /// The [`key`] of the runs that its run can be compared with.
    pub stratum: u64,
    /// The [`key`] of its task.
    pub task: Option<u64>,
    pub success: Option<bool>,
    /// Its own failure was not recovered from.
    pub unrecovered: bool,
    pub fatal: bool,
}

#[derive(Default)]
pub struct MatchedRows {
    /// By run.
    pub all: Vec<MatchedRow>,
    pub templates: Counts,
    pub tools: Counts,
    pub models: Counts,
    /// The values that `keep_parameters` kept.
    pub values: Counts,
    pub wasted_calls: u64,
    pub waste: WasteAdder,
    pub latest: Latest,
}

#[derive(Default)]
pub struct Latest {
    pub time: i64,
    pub service: Option<String>,
    pub version: Option<String>,
}

impl MatchedRows {
    /// One row for each run, with the worst that any of its signals says.
    pub fn runs(&self) -> impl Iterator<Item = MatchedRow> {
        self.all.chunk_by(|one, next| one.run == next.run).map(|rows| MatchedRow {
            unrecovered: rows.iter().any(|row| row.unrecovered),
            fatal: rows.iter().any(|row| row.fatal),
            ..rows[0]
        })
    }

    /// How many tasks it shows in; `None` where no run names its task.
    pub fn tasks(&self) -> Option<u64> {
        Some(self.runs().filter_map(|run| run.task).unique().count() as u64).filter(|&tasks| tasks > 0)
    }
}

/// How often each text comes.
#[derive(Default)]
pub struct Counts(BTreeMap<String, u64>);

impl Counts {
    pub fn add(&mut self, text: Option<&str>, times: u64) {
        let Some(text) = text else { return };
        match self.0.get_mut(text) {
            Some(count) => *count += times,
            None => drop(self.0.insert(text.to_owned(), times)),
        }
    }

    pub fn of(&self, text: &str) -> u64 {
        self.0.get(text).copied().unwrap_or_default()
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    /// The commonest first.
    pub fn ranked(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(text, count)| (text.as_str(), *count)).sorted_by_key(|&(_, count)| Reverse(count))
    }
}

/// A number that stands for some names, so that a row holds no text.
pub fn key(names: impl Hash) -> u64 {
    FixedState::default().hash_one(names)
}
