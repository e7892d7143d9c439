//! How many runs a finding is estimated to cost: the excess failures of its runs over comparable ones.
//!
//! Runs are comparable if they have the same service, version, model and task. Without a task they must be of about the
//! same length, since long runs both fail more and touch more tools. The differences within these strata are pooled by
//! the method of Mantel and Haenszel.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Deserialize;

use super::cohorts::stratum;
use super::matched::MatchedRow;
use super::threshold::ratio;
use crate::metrics::Z;

/// With fewer verdicts than this, findings are ranked as if there were none.
const MIN_VERDICTS: u64 = 10;
/// An estimate needs this many affected runs that have a control, and as many controls.
const MIN_COMPARED: u64 = 10;

#[derive(Deserialize)]
pub struct Stratum {
    service: Option<String>,
    version: Option<String>,
    model: Option<String>,
    task_id: Option<String>,
    calls: u64,
    success: bool,
    runs: u64,
}

#[derive(Clone, Copy, Default)]
struct Verdicts {
    runs: u64,
    failed: u64,
}

impl Verdicts {
    fn add(&mut self, success: bool, runs: u64) {
        self.runs += runs;
        self.failed += if success { 0 } else { runs };
    }

    fn without(self, part: Self) -> Self {
        Self { runs: self.runs.saturating_sub(part.runs), failed: self.failed.saturating_sub(part.failed) }
    }

    fn failure_rate(self) -> f64 {
        ratio(self.failed, self.runs)
    }
}

/// The verdicts of all runs in the slice.
#[derive(Default)]
pub struct Strata {
    each: HashMap<u64, Verdicts>,
    all: Verdicts,
}

/// How the runs of one finding fared beside their controls.
#[derive(Clone, Copy)]
pub struct Cost {
    /// The share of its compared runs that failed.
    pub failed: f64,
    /// The share of their controls that failed.
    pub controls_failed: f64,
    /// The standard error of the difference.
    pub error: f64,
    runs: f64,
}

impl Cost {
    pub fn runs_lost(self) -> f64 {
        self.bound(0.0)
    }

    /// The 95% interval of the runs lost.
    pub fn interval(self) -> (f64, f64) {
        (self.bound(-Z), self.bound(Z))
    }

    fn bound(self, errors: f64) -> f64 {
        (self.failed - self.controls_failed + errors * self.error).clamp(0.0, 1.0) * self.runs
    }
}

impl Strata {
    pub fn new(rows: Vec<Stratum>) -> Self {
        let mut strata = Self::default();
        for row in rows {
            let names = [&row.service, &row.version, &row.model, &row.task_id].map(Option::as_deref);
            strata.each.entry(stratum(names, row.calls)).or_default().add(row.success, row.runs);
            strata.all.add(row.success, row.runs);
        }
        strata
    }

    pub fn has_verdicts(&self) -> bool {
        self.all.runs >= MIN_VERDICTS
    }

    /// Whether most of these runs failed, and more of them than of all the others.
    pub fn mostly_fail(&self, runs: impl Iterator<Item = MatchedRow>) -> bool {
        let mut own = Verdicts::default();
        runs.filter_map(|row| Some((row.success?, row.runs))).for_each(|(success, runs)| own.add(success, runs));
        own.runs >= 3 && own.failure_rate() > self.all.without(own).failure_rate().max(0.5)
    }

    /// `runs` holds one row for each affected cohort. `None` where the controls are too few.
    pub fn cost(&self, runs: &[MatchedRow]) -> Option<Cost> {
        let mut affected = BTreeMap::<u64, Verdicts>::new();
        for (run, success) in runs.iter().filter_map(|run| Some((run, run.success?))) {
            affected.entry(run.stratum).or_default().add(success, run.runs);
        }
        let judged: u64 = affected.values().map(|own| own.runs).sum();
        let (mut compared, mut controls) = (0, 0);
        let (mut weights, mut failed, mut controls_failed, mut variance) = (0.0, 0.0, 0.0, 0.0);
        for (stratum, own) in affected {
            let all = self.each.get(&stratum).copied().unwrap_or_default();
            let others = all.without(own);
            if others.runs == 0 {
                continue;
            }
            (compared, controls) = (compared + own.runs, controls + others.runs);
            let weight = own.runs as f64 * others.runs as f64 / all.runs as f64;
            // A few runs that all end alike do not show that no run could end otherwise.
            let rate = (all.failed as f64 + 0.5) / (all.runs as f64 + 1.0);
            weights += weight;
            failed += weight * own.failure_rate();
            controls_failed += weight * others.failure_rate();
            variance += weight * rate * (1.0 - rate);
        }
        (compared.min(controls) >= MIN_COMPARED && compared * 2 >= judged).then(|| Cost {
            failed: failed / weights,
            controls_failed: controls_failed / weights,
            error: variance.sqrt() / weights,
            runs: runs.iter().map(|row| row.runs).sum::<u64>() as f64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Names = [Option<&'static str>; 4];
    const USUAL: Names = [None, Some("1.0"), Some("small"), Some("hard")];

    fn runs(names: Names, calls: u64, failed: u64, succeeded: u64) -> [Stratum; 2] {
        [(false, failed), (true, succeeded)].map(|(success, runs)| {
            let [service, version, model, task_id] = names.map(|name| name.map(str::to_owned));
            Stratum { service, version, model, task_id, calls, success, runs }
        })
    }

    /// The cost of a defect that shows in 40 failed runs and 10 successful ones.
    fn cost(names: Names, calls: u64, all: [[Stratum; 2]; 2]) -> Option<Cost> {
        let row = |success, runs| MatchedRow {
            runs,
            stratum: stratum(names, calls),
            success: Some(success),
            ..Default::default()
        };
        Strata::new(all.into_iter().flatten().collect()).cost(&[row(false, 40), row(true, 10)])
    }

    #[test]
    fn a_defect_is_not_blamed_for_a_bad_release_a_weak_model_or_a_hard_task() {
        for differs in 1..4 {
            let mut other = USUAL;
            other[differs] = Some("better");
            assert_eq!(cost(USUAL, 3, [runs(USUAL, 3, 80, 20), runs(other, 3, 0, 100)]).unwrap().runs_lost(), 0.0);
        }
    }

    #[test]
    fn without_tasks_a_defect_is_not_blamed_for_long_runs() {
        let names = [None; 4];
        assert_eq!(cost(names, 30, [runs(names, 30, 80, 20), runs(names, 2, 0, 100)]).unwrap().runs_lost(), 0.0);
    }

    #[test]
    fn an_estimate_has_an_interval_and_needs_enough_controls() {
        let with_controls = |controls| cost(USUAL, 3, [runs(USUAL, 3, 40, 10), runs(USUAL, 3, 0, controls)]);
        assert!(with_controls(6).is_none());
        let (cost, (low, high)) = with_controls(100).map(|cost| (cost.runs_lost(), cost.interval())).unwrap();
        assert!((cost - 40.0).abs() < 1e-9 && 30.0 < low && low < cost && cost < high);
    }
}
