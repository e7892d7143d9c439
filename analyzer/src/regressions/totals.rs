//! The sums that a measure is judged by, and how strongly two of them differ.
//!
//! The evidence is a log-likelihood ratio on effective sample sizes, so `exp(-evidence)` approximately bounds the chance
//! of so large a difference between two samples of the same traffic.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::metrics::Clusters;

/// A difference with less evidence than this can decide nothing, and is not worth correcting for clusters.
const NEGLIGIBLE: f64 = 1.0;
/// The least variance that logarithms are taken to have. Values that never vary would make any difference certain.
const LEAST_VARIANCE: f64 = 0.01;

/// What some runs add up to, for one measure.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    /// Each run is a cluster, and a hit is a bad outcome.
    #[serde(flatten)]
    pub trials: Clusters,
    /// The calls that a bad outcome touched, or whose amounts were measured.
    pub calls: f64,
    #[serde(default, skip_serializing_if = "Amounts::is_empty")]
    pub amounts: Amounts,
}

/// Sums over durations, sizes or token counts. A logarithm is that of one more than the amount.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Amounts {
    pub count: f64,
    pub sum: f64,
    pub logs: f64,
    pub squared_logs: f64,
}

impl Amounts {
    pub fn is_empty(&self) -> bool {
        self.count == 0.0
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count
    }

    pub fn geometric_mean(&self) -> f64 {
        self.mean_log().exp_m1()
    }

    fn mean_log(&self) -> f64 {
        self.logs / self.count
    }

    fn variance_of_logs(&self) -> f64 {
        (self.squared_logs / self.count - self.mean_log().powi(2)).max(LEAST_VARIANCE)
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (one, two) = (self.amounts, other.amounts);
        let amounts = Amounts {
            count: one.count + two.count,
            sum: one.sum + two.sum,
            logs: one.logs + two.logs,
            squared_logs: one.squared_logs + two.squared_logs,
        };
        Self { trials: self.trials + other.trials, calls: self.calls + other.calls, amounts }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

impl Totals {
    /// The runs that have something to count.
    pub fn runs(&self) -> f64 {
        if self.amounts.is_empty() { self.trials.count() } else { self.trials.count().min(self.amounts.count) }
    }

    /// The share of trials that went badly.
    pub fn share(&self) -> f64 {
        self.trials.hits() / self.trials.total()
    }

    /// The same runs, each counting `weight` times.
    pub fn weighted(&self, weight: f64) -> Self {
        let Amounts { count, sum, logs, squared_logs } = self.amounts;
        let [count, sum, logs, squared_logs] = [count, sum, logs, squared_logs].map(|sum| sum * weight);
        let amounts = Amounts { count, sum, logs, squared_logs };
        Self { trials: self.trials.weighted(weight), calls: self.calls * weight, amounts }
    }

    /// Whether real runs can have these sums. Those that come from a file may not.
    pub fn is_possible(&self) -> bool {
        let Amounts { count, sum, logs, squared_logs } = self.amounts;
        self.trials.is_possible() && [self.calls, count, sum, logs, squared_logs].iter().all(|sum| *sum >= 0.0)
    }

    /// The binomial ratio, with each side's trials divided by its design effect or by the pooled one, if that is larger.
    pub fn evidence_of_shares(&self, other: &Self) -> f64 {
        let ratio = |sizes: [f64; 2]| {
            let pooled = (sizes[0] * self.share() + sizes[1] * other.share()) / (sizes[0] + sizes[1]);
            sizes[0] * divergence(self.share(), pooled) + sizes[1] * divergence(other.share(), pooled)
        };
        if ratio([self.trials.total(), other.trials.total()]) < NEGLIGIBLE {
            return 0.0;
        }
        let both = self.trials + other.trials;
        let pooled_part = both.effective_total() / both.total();
        ratio([self, other].map(|side| side.trials.effective_total().min(side.trials.total() * pooled_part)))
    }

    /// The ratio of a t-test on logarithms, in which all the amounts of a run count as one observation.
    pub fn evidence_of_amounts(&self, other: &Self) -> f64 {
        let size = |side: &Self| (side.amounts.count / side.trials.size()).min(side.runs());
        let (few, many) = if size(self) < size(other) { (self, other) } else { (other, self) };
        // A small sample may have missed the tail that the larger one shows.
        let of_many = many.amounts.variance_of_logs();
        let variance = few.amounts.variance_of_logs().max(of_many) / size(few) + of_many / size(many);
        let t_squared = (few.amounts.mean_log() - many.amounts.mean_log()).powi(2) / variance;
        size(few) / 2.0 * (t_squared / size(few)).ln_1p()
    }
}

/// The Kullback–Leibler divergence between two shares.
fn divergence(share: f64, from: f64) -> f64 {
    let term = |part: f64, of: f64| if part > 0.0 { part * (part / of).ln() } else { 0.0 };
    term(share, from) + term(1.0 - share, 1.0 - from)
}
