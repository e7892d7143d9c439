//! A rate with its 95% interval, from trials that come in clusters.
//!
//! Calls of one run, and runs of one task, fail together. The spread between clusters gives the design effect, that gives
//! the number of independent trials that would be as informative, and Wilson's interval is taken on that number.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The normal quantile of a two-sided 95% interval.
pub const Z: f64 = 1.959_963_984_540_054;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rate {
    /// `hits / total`; null where the total is 0.
    pub rate: Option<f64>,
    pub hits: u64,
    pub total: u64,
    /// What the telemetry could not decide. It is no part of the total.
    pub unknown: u64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The number of independent trials that would give an interval as wide.
    pub effective_total: f64,
}

/// The trials of one cluster, or of a part of one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Trials {
    pub hits: u64,
    pub total: u64,
}

impl Trials {
    pub fn add(&mut self, other: Self, times: u64) {
        self.hits += other.hits * times;
        self.total += other.total * times;
    }
}

/// Sums over clusters, from which a [`Rate`] follows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Clusters {
    hits: f64,
    total: f64,
    count: f64,
    hits_squared: f64,
    hits_by_total: f64,
    total_squared: f64,
}

impl std::ops::Add for Clusters {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            hits: self.hits + other.hits,
            total: self.total + other.total,
            count: self.count + other.count,
            hits_squared: self.hits_squared + other.hits_squared,
            hits_by_total: self.hits_by_total + other.hits_by_total,
            total_squared: self.total_squared + other.total_squared,
        }
    }
}

impl Clusters {
    /// The sums of `times` clusters that each have these trials.
    fn of(hits: f64, total: f64, times: f64) -> Self {
        Self {
            hits: times * hits,
            total: times * total,
            count: if total > 0.0 { times } else { 0.0 },
            hits_squared: times * hits * hits,
            hits_by_total: times * hits * total,
            total_squared: times * total * total,
        }
    }

    /// Adds `times` clusters that each have these trials.
    pub fn add(&mut self, cluster: Trials, times: u64) {
        *self = *self + Self::of(cluster.hits as f64, cluster.total as f64, times as f64);
    }

    /// The same clusters as `all`, which are one trial each, with this many hits among them.
    pub(crate) fn of_single_trials(hits: f64, all: &Self) -> Self {
        let hits = hits.min(all.total);
        Self { hits, hits_squared: hits * all.size(), hits_by_total: hits * all.size(), ..*all }
    }

    pub(crate) fn hits(&self) -> f64 {
        self.hits
    }

    pub(crate) fn total(&self) -> f64 {
        self.total
    }

    /// How many clusters have a trial.
    pub(crate) fn count(&self) -> f64 {
        self.count
    }

    /// The effective number of clusters that have a hit. It is lower than their count where some have far more hits
    /// than others.
    pub(crate) fn clusters_with_hits(&self) -> f64 {
        if self.hits > 0.0 { self.hits * self.hits / self.hits_squared } else { 0.0 }
    }

    /// Whether whole trials can have these sums. Those that come from a file may not.
    pub fn is_possible(&self) -> bool {
        let Self { hits, total, count, hits_squared, hits_by_total, total_squared } = *self;
        let chains =
            [[0.0, hits, hits_squared, hits_by_total, total_squared], [0.0, count, total, total_squared, 1e30]];
        chains.iter().all(|chain| chain.is_sorted()) && hits <= total && total * total <= count * total_squared * 1.001
    }

    /// The same trials as a single cluster.
    pub fn as_one(&self) -> Self {
        Self::of(self.hits, self.total, 1.0)
    }

    /// The same clusters, with each trial counting `weight` times.
    pub fn weighted(&self, weight: f64) -> Self {
        Self {
            hits: self.hits * weight,
            total: self.total * weight,
            count: self.count,
            hits_squared: self.hits_squared * weight * weight,
            hits_by_total: self.hits_by_total * weight * weight,
            total_squared: self.total_squared * weight * weight,
        }
    }

    /// The hits beyond those that `rate` would give.
    pub fn excess(&self, rate: f64) -> f64 {
        self.hits - rate * self.total
    }

    /// The sum over clusters of their squared [`excess`](Self::excess) at the common rate.
    pub fn spread(&self) -> f64 {
        let rate = self.hits / self.total;
        (self.hits_squared - 2.0 * rate * self.hits_by_total + rate * rate * self.total_squared).max(0.0)
    }

    pub fn rate(&self, unknown: u64) -> Rate {
        if self.total == 0.0 {
            return Rate { unknown, ..Rate::default() };
        }
        let (rate, effective_total) = (self.hits / self.total, self.effective_total());
        let (low, high) = wilson(rate, effective_total);
        let (hits, total) = (self.hits.round() as u64, self.total.round() as u64);
        Rate { rate: Some(rate), hits, total, unknown, low: Some(low), high: Some(high), effective_total }
    }

    /// The rate, with the effect of clustering borrowed from `like` if all trials agree. Such trials cannot show that
    /// effect themselves.
    pub fn rate_beside(&self, like: &Self) -> Rate {
        let rate = self.rate(0);
        let is_uniform = |clusters: &Self| clusters.hits <= 0.0 || clusters.hits >= clusters.total;
        let Some(share) = rate.rate.filter(|_| is_uniform(self) && !is_uniform(like) && like.size() > 1.0) else {
            return rate;
        };
        let agreement = (like.total / like.effective_total() - 1.0) / (like.size() - 1.0);
        let effective_total = self.total / (1.0 + (self.size() - 1.0) * agreement.clamp(0.0, 1.0));
        let (low, high) = wilson(share, effective_total);
        Rate { low: Some(low), high: Some(high), effective_total, ..rate }
    }

    /// The mean size of the cluster that a trial lies in.
    pub(crate) fn size(&self) -> f64 {
        self.total_squared / self.total
    }

    /// The number of independent trials that would be as informative.
    pub(crate) fn effective_total(&self) -> f64 {
        let Self { hits, total, count: clusters, .. } = *self;
        let rate = hits / total;
        // This is the effective total if the trials of a cluster always agree (Kish).
        let least = total * total / self.total_squared;
        if clusters < 2.0 {
            return least;
        }
        let variance = self.spread() * clusters / (clusters - 1.0) / (total * total);
        let rarer = hits.min(total - hits);
        let design_effect = if rarer > 0.0 { (variance * (total - 1.0) / (rate * (1.0 - rate))).max(1.0) } else { 1.0 };
        // Few clusters give a rough variance (Korn and Graubard).
        let roughness = (student(total - 1.0) / student(clusters - 1.0)).powi(2);
        let measured = total / (total / design_effect * roughness).clamp(least.min(total), total);
        // A few rare outcomes cannot show whether they come in bunches, so the estimate starts half way to the floor.
        // It moves from there so slowly that one more failure never raises the lower bound.
        let presumed = (total / least).sqrt();
        let doubt = 2.0 * presumed / (2.0 * presumed + rarer / design_effect);
        total / (measured + doubt * (presumed - measured).max(0.0))
    }
}

/// Wilson's 95% interval.
pub fn wilson(rate: f64, total: f64) -> (f64, f64) {
    let pull = Z * Z / total;
    let centre = (rate + pull / 2.0) / (1.0 + pull);
    let half = (pull * rate * (1.0 - rate) + pull * pull / 4.0).sqrt() / (1.0 + pull);
    let low = if rate > 0.0 { centre - half } else { 0.0 };
    (low, if rate < 1.0 { centre + half } else { 1.0 })
}

/// The 97.5% quantile of Student's t: from the table, then by Fisher's expansion.
pub fn student(freedom: f64) -> f64 {
    const FIRST: [f64; 4] = [12.706, 4.303, 3.182, 2.776];
    let expansion = || Z + 2.372_27 / freedom + 2.822_5 / freedom.powi(2) + 2.555_8 / freedom.powi(3);
    FIRST.get((freedom as usize).saturating_sub(1)).copied().unwrap_or_else(expansion)
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn rate_of(clusters: impl IntoIterator<Item = (u64, u64)>) -> Rate {
        let mut sums = Clusters::default();
        clusters.into_iter().for_each(|(hits, total)| sums.add(Trials { hits, total }, 1));
        sums.rate(0)
    }

    #[test]
    fn independent_trials_get_the_textbook_interval() {
        let rate = rate_of((0..23).map(|trial| (u64::from(trial < 18), 1)));
        assert!((rate.low.unwrap() - 0.5810).abs() < 1e-4 && (rate.high.unwrap() - 0.9034).abs() < 1e-4, "{rate:?}");
    }

    #[test]
    fn clusters_that_always_agree_count_as_one_trial_each() {
        assert_eq!(rate_of((0..40).map(|run| (if run < 30 { 10 } else { 0 }, 10))).effective_total, 40.0);
    }

    #[test]
    fn one_more_failure_never_raises_the_lower_bound() {
        for (clusters, size) in [(44, 50), (40, 6), (200, 20), (10, 200), (5, 4)] {
            let with = |failures: u64| {
                rate_of(
                    (0..clusters).map(|at| (size - failures / clusters - u64::from(at < failures % clusters), size)),
                )
            };
            let lows = Vec::from_iter((0..=10).rev().map(|failures| with(failures).low.unwrap()));
            assert!(lows.is_sorted(), "{clusters} clusters of {size}: {lows:?}");
            assert!(with(0).effective_total <= clusters as f64 * (size as f64).sqrt() + 1e-6);
        }
    }

    #[test]
    fn no_trials_give_no_rate() {
        assert_eq!(Clusters::default().rate(3), Rate { unknown: 3, ..Rate::default() });
    }

    /// A fifth of the runs are troubled, and fail `contrast` times as often as the others.
    fn coverage(runs: usize, failure: f64, contrast: f64) -> f64 {
        const SAMPLES: usize = 1000;
        let mut random = SmallRng::seed_from_u64(7);
        let calm = failure / (0.8 + 0.2 * contrast);
        let mut run = || {
            let (total, failure) =
                (random.random_range(1..=12), if random.random_bool(0.2) { calm * contrast } else { calm });
            ((0..total).filter(|_| random.random_bool(failure)).count() as u64, total)
        };
        let covers = |rate: Rate| (rate.low.unwrap()..=rate.high.unwrap()).contains(&failure);
        (0..SAMPLES).filter(|_| covers(rate_of((0..runs).map(|_| run())))).count() as f64 / SAMPLES as f64
    }

    #[test]
    fn intervals_cover_the_truth_when_failures_gather_in_runs() {
        for runs in [40, 120] {
            for (failure, contrast) in [(0.2, 1.0), (0.2, 8.0), (0.2, 60.0), (0.03, 1.0), (0.05, 60.0)] {
                let covered = coverage(runs, failure, contrast);
                assert!((0.92..0.995).contains(&covered), "{runs} runs, {failure}, {contrast}: {covered}");
            }
        }
    }
}
