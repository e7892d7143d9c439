//! How runs are spread over time.
//!
//! Time is counted back from the newest run, in ages that grow by a fifth each, so that the recent past is seen closely
//! whether the store holds an hour or a year.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Ages to each doubling of the time.
const STEPS: f64 = 4.0;

/// A count at each age.
pub type ByAge = BTreeMap<i64, u64>;

#[derive(Deserialize)]
pub struct RunsAtAge {
    pub service: Option<String>,
    pub version: Option<String>,
    pub model: Option<String>,
    pub age: i64,
    pub runs: u64,
}

pub struct Timeline {
    pub newest: i64,
    pub runs: Vec<RunsAtAge>,
}

/// The age of a run's start, where the newest run started at `newest`. Both are in microseconds.
pub fn age(newest: i64, time: i64) -> i64 {
    (((newest.saturating_sub(time).max(0) as f64) + 1.0).log2() * STEPS) as i64
}

/// The earliest time of an age, in microseconds.
pub fn start_of(newest: i64, age: i64) -> i64 {
    newest.saturating_sub(((age + 1) as f64 / STEPS).exp2() as i64)
}
