//! The rows of `signals` that a candidate's selection matches.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::cohorts::Cohorts;
use crate::metrics::WasteAdder;

/// One signal, or all the signals, of each run of a cohort.
#[derive(Clone, Copy, Default)]
pub struct MatchedRow {
    /// The cohort's place in [`MatchedRows::cohorts`].
    pub cohort: usize,
    pub runs: u64,
    /// 0 for a signal about the whole run.
    pub episode: u32,
    /// The start of its newest run, in microseconds.
    pub time: i64,
    /// The key of the runs that its run can be compared with.
    pub stratum: u64,
    /// The key of its task.
    pub task: Option<u64>,
    pub success: Option<bool>,
    /// Its own failure was not recovered from.
    pub unrecovered: bool,
    pub fatal: bool,
}

/// One run, with the episode of its first matching signal.
#[derive(Clone, Copy)]
pub struct MatchedRun {
    pub run: i64,
    /// Its start, in microseconds.
    pub time: i64,
    pub episode: u32,
}

#[derive(Default)]
pub struct MatchedRows {
    /// By cohort.
    pub all: Vec<MatchedRow>,
    pub cohorts: Arc<Cohorts>,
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
    /// How many signals there are.
    pub fn rows(&self) -> u64 {
        self.all.iter().map(|row| row.runs).sum()
    }

    /// How many runs have any.
    pub fn runs(&self) -> u64 {
        self.runs_where(|_| true)
    }

    pub fn runs_where(&self, holds: impl Fn(&MatchedRow) -> bool) -> u64 {
        self.by_cohort().filter(holds).map(|row| row.runs).sum()
    }

    /// The `count` runs that went worst, the newest first among equals.
    pub fn worst_runs(&self, count: usize) -> Vec<MatchedRun> {
        let badness = |row: &MatchedRow| (row.success == Some(false), row.fatal, row.unrecovered);
        let cohorts = self.by_cohort().k_largest_by_key(count, |row| (badness(row), row.time, Reverse(row.cohort)));
        let runs = cohorts.flat_map(|row| self.cohorts.newest(row.cohort, count).map(move |run| (row, run)));
        let runs = runs.sorted_by_key(|(_, run)| run.run_key);
        let worst = runs.k_largest_by_key(count, |(row, run)| (badness(row), run.time));
        worst.map(|(row, run)| MatchedRun { run: run.run_key, time: run.time, episode: row.episode }).collect()
    }

    /// One row for each cohort, with the worst that any of its signals says.
    pub fn by_cohort(&self) -> impl Iterator<Item = MatchedRow> {
        self.all.chunk_by(|one, next| one.cohort == next.cohort).map(|rows| MatchedRow {
            unrecovered: rows.iter().any(|row| row.unrecovered),
            fatal: rows.iter().any(|row| row.fatal),
            ..rows[0]
        })
    }

    /// How many tasks it shows in; `None` where no run names its task.
    pub fn tasks(&self) -> Option<u64> {
        Some(self.all.iter().filter_map(|row| row.task).unique().count() as u64).filter(|&tasks| tasks > 0)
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
