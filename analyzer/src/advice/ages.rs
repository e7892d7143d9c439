//! How runs are spread over time.
//!
//! Time is counted back from the newest run, in ages that grow by a fifth each, so that the recent past is seen closely
//! whether the store holds an hour or a year.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::roll_ups::{DAY, HOUR};

/// Ages to each doubling of the time.
const STEPS: f64 = 4.0;
/// Times more than so many hours back are rounded down to the hour, and likewise for days.
const WIDE: i64 = 6;

/// A count at each age.
pub type ByAge = BTreeMap<i64, u64>;

/// Adds up the counts of each age.
pub fn added_up(counts: impl Iterator<Item = (i64, u64)>) -> ByAge {
    // No age is greater than that of the earliest possible time.
    let mut sums = [0; 64 * STEPS as usize];
    counts.for_each(|(age, count)| sums[age as usize] += count);
    (0..).zip(sums).filter(|(_, sum)| *sum > 0).collect()
}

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
///
/// Long ages start at whole hours or days, so that they do not cut the groups of a roll-up.
pub fn age(newest: i64, time: i64) -> i64 {
    let rounded = |grain: i64| {
        let floor = |time: i64| time.saturating_sub(time.rem_euclid(grain));
        (time < floor(newest.saturating_sub(WIDE * grain))).then(|| floor(time))
    };
    let time = rounded(DAY).or_else(|| rounded(HOUR)).unwrap_or(time);
    (((newest.saturating_sub(time).max(0) as f64) + 1.0).log2() * STEPS) as i64
}

/// A time in microseconds that no run of this age started before.
pub fn start_of(newest: i64, age: i64) -> i64 {
    newest.saturating_sub(((age + 1) as f64 / STEPS).exp2() as i64)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn ages_never_fall_and_the_long_ones_hold_whole_hours() {
        let (newest, minute) = (20_000 * DAY + 123_456_789, HOUR / 60);
        let times = (0..20 * DAY / minute).map(|minutes| newest - minutes * minute).chain([i64::MIN]);
        for (later, earlier) in times.tuple_windows() {
            let (younger, older) = (age(newest, later), age(newest, earlier));
            assert!(younger <= older && start_of(newest, younger) <= later);
            assert!(younger == older || later > newest - 7 * HOUR || later / HOUR != earlier / HOUR);
        }
    }
}
