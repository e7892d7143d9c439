//! The difference between two rates, with its 95% interval.
//!
//! It is Newcombe's: the two rates' own intervals are squared and added, less what their errors have in common. They have
//! something in common where both slices hold the same tasks, since a hard task pulls both down.

use itertools::{EitherOrBoth, Itertools};
use serde::Serialize;
use utoipa::ToSchema;

use crate::metrics::{Clusters, Rate};

/// The spread between fewer tasks than this says next to nothing.
pub const FEW_TASKS: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Better,
    Worse,
    /// The interval holds zero, or a slice has nothing to count.
    #[default]
    Unclear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Change {
    /// The rate in the baseline; null where its total is 0.
    pub baseline: Option<f64>,
    pub candidate: Option<f64>,
    /// `candidate - baseline`.
    pub change: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Verdict,
    pub baseline_hits: u64,
    pub baseline_total: u64,
    pub candidate_hits: u64,
    pub candidate_total: u64,
}

/// The trials of one rate in one slice: for each task, in order, its runs as clusters. Runs with no task come first.
pub type Observed<'a> = Vec<(Option<&'a str>, Clusters)>;

/// Whether both slices hold the same handful of tasks. The interval then speaks for those tasks alone.
pub fn has_few_tasks<'a>(tasks: [impl Iterator<Item = Option<&'a str>>; 2]) -> bool {
    let [baseline, candidate] = tasks.map(|tasks| tasks.flatten().take(FEW_TASKS).collect_vec());
    (1..FEW_TASKS).contains(&baseline.len()) && baseline == candidate
}

impl Change {
    /// For a rate that should be high.
    pub fn between(baseline: &Observed<'_>, candidate: &Observed<'_>) -> Self {
        let by_task = !has_few_tasks([baseline, candidate].map(|slice| slice.iter().map(|(task, _)| *task)));
        let clusters = [baseline, candidate].map(|slice| {
            let parts = slice.iter().map(|(task, runs)| if by_task && task.is_some() { runs.as_one() } else { *runs });
            parts.fold(Clusters::default(), |all, part| all + part)
        });
        let [before, after] = [0, 1].map(|slice| clusters[slice].rate_beside(&clusters[1 - slice]));
        let (Some(old), Some(new)) = (before.rate, after.rate) else { return Self::of_independent(before, after) };

        let pairs = baseline.iter().merge_join_by(candidate, |one, other| one.0.cmp(&other.0));
        let shared = pairs.filter_map(EitherOrBoth::both).filter(|((task, _), _)| by_task && task.is_some());
        let together: f64 = shared.map(|((_, one), (_, other))| one.excess(old) * other.excess(new)).sum();
        let apart = (clusters[0].spread() * clusters[1].spread()).sqrt();
        // Newcombe's correction: a few tasks that happen to agree do not show that all would.
        let together = if together > 0.0 { (together - 0.5).max(0.0) } else { together };
        Self::of_correlated(before, after, if apart > 0.0 { (together / apart).clamp(-1.0, 1.0) } else { 0.0 })
    }

    /// From two rates alone. Where they are over the same tasks, the interval is wider than it need be.
    pub fn of_independent(baseline: Rate, candidate: Rate) -> Self {
        Self::of_correlated(baseline, candidate, 0.0)
    }

    fn of_correlated(baseline: Rate, candidate: Rate, correlation: f64) -> Self {
        let counted = Self {
            baseline: baseline.rate,
            candidate: candidate.rate,
            baseline_hits: baseline.hits,
            baseline_total: baseline.total,
            candidate_hits: candidate.hits,
            candidate_total: candidate.total,
            ..Self::default()
        };
        let (Some(before), Some(after)) = (Estimate::of(baseline), Estimate::of(candidate)) else { return counted };
        let combined = |one: f64, other: f64| ((one - other).powi(2) + 2.0 * (1.0 - correlation) * one * other).sqrt();
        let change = after.rate - before.rate;
        let (low, high) = (change - combined(after.below, before.above), change + combined(after.above, before.below));
        let verdict = match () {
            () if low > 0.0 => Verdict::Better,
            () if high < 0.0 => Verdict::Worse,
            () => Verdict::Unclear,
        };
        Self { change: Some(change), low: Some(low), high: Some(high), verdict, ..counted }
    }

    /// The same for a rate that should be low.
    pub fn where_less_is_better(self) -> Self {
        let verdict = match self.verdict {
            Verdict::Better => Verdict::Worse,
            Verdict::Worse => Verdict::Better,
            Verdict::Unclear => Verdict::Unclear,
        };
        Self { verdict, ..self }
    }
}

/// A rate, and how far its interval reaches each way.
struct Estimate {
    rate: f64,
    below: f64,
    above: f64,
}

impl Estimate {
    fn of(Rate { rate, low, high, .. }: Rate) -> Option<Self> {
        Some(Self { rate: rate?, below: rate? - low?, above: high? - rate? })
    }
}
