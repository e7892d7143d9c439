//! When a count is large and sure enough to report.

use std::fmt;

use crate::metrics::wilson;

/// Every tool is tested for every pattern, so a 95% interval would let noise through. Wilson's 99% interval is the 95%
/// one of a sample this much smaller.
const TO_99: f64 = (1.96 / 2.576) * (1.96 / 2.576);

/// What a rate is a share of.
#[derive(Clone)]
pub struct Base {
    pub noun: &'static str,
    pub total: u64,
    /// What follows `SELECT count(*) FROM`.
    pub rows: String,
}

impl Base {
    pub const RUNS: &str = "runs";

    /// A run then counts once, however many signals it has.
    pub fn is_runs(&self) -> bool {
        self.noun == Self::RUNS
    }
}

/// What it takes to fire.
#[derive(Clone, Copy)]
pub struct Threshold {
    /// The rate must reach this.
    pub share: f64,
    /// The lower bound of the rate must reach this.
    pub sure: f64,
    /// The least number of affected runs.
    pub runs: u64,
}

impl Threshold {
    pub const fn share(share: f64) -> Self {
        Self { share, sure: share, runs: 5 }
    }

    /// For what is wrong however seldom it happens.
    pub const fn runs(runs: u64) -> Self {
        Self { share: 0.0, sure: 0.0, runs }
    }

    /// Where the same thing is surely rarer elsewhere, at `count` of `total`, a small sample need only stand clear of
    /// that, and of half the share.
    pub fn beside(self, (count, total): (u64, u64)) -> Self {
        let noise = wilson(ratio(count, total), total.max(1) as f64).1;
        Self { sure: noise.clamp(self.share / 2.0, self.share), ..self }
    }

    /// `count` events of `total` fell in `runs` runs. Events of one run are not independent, so they count as one.
    pub fn is_met(self, count: u64, total: u64, runs: u64) -> bool {
        let size = total as f64 * runs as f64 / count.max(1) as f64;
        let rate = ratio(count, total);
        runs >= self.runs && (self.share == 0.0 || rate >= self.share && wilson(rate, size * TO_99).0 >= self.sure)
    }

    /// For a second condition beside a candidate's own, where the runs are not known.
    pub fn admits(self, count: u64, total: u64) -> bool {
        self.is_met(count, total, count)
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.share > 0.0, self.runs) {
            (true, _) => write!(f, "{}", percent(self.share)),
            (false, 1) => write!(f, "1 run"),
            (false, runs) => write!(f, "{runs} runs"),
        }
    }
}

pub fn ratio(count: u64, total: u64) -> f64 {
    (count as f64 / total.max(1) as f64).min(1.0)
}

/// With a decimal where it is small.
pub fn percent(share: f64) -> String {
    crate::text::percent(share, usize::from(share > 0.0 && share < 0.0095))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_met_by_a_sure_rate_and_not_by_a_lucky_one() {
        let threshold = Threshold::share(0.05);
        assert!(threshold.admits(20, 100));
        assert!(!threshold.admits(7, 100));
        assert!(!threshold.admits(4_500, 100_000));
        assert!(!threshold.admits(4, 4), "too few runs");
        assert!(!threshold.is_met(50, 500, 5), "five loops are five events");
    }

    #[test]
    fn a_quiet_background_lets_a_small_sample_meet_a_threshold_but_never_lowers_its_share() {
        let [quiet, noisy] = [2, 20].map(|slips| Threshold::share(0.05).beside((slips, 400)));
        assert!(quiet.admits(8, 100) && !noisy.admits(8, 100));
        assert!(!quiet.admits(4_500, 100_000));
    }
}
