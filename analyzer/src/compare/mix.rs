//! Whether two slices did the same work. Where they did not, a number can move though the agent is the same.

use itertools::Itertools;

use serde::Serialize;
use utoipa::ToSchema;

use super::change::Change;
use super::sample::{Four, Sample};
use crate::text::percent;

/// The numbers over one tool's calls, and over the runs that called it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ToolChange {
    pub tool: String,
    pub baseline_runs: u64,
    pub candidate_runs: u64,
    #[serde(flatten)]
    pub numbers: Four<Change>,
}

/// A smaller shift in the shares of runs is not worth a warning.
const NOTABLE: f64 = 0.1;
/// In standard errors. It is high because many shares are looked at.
const BEYOND_CHANCE: f64 = 3.5;
const NAMED: usize = 3;

/// The runs of one task, or with one tool, in each slice.
struct Part<'a> {
    name: &'a str,
    runs: [u64; 2],
    shares: [f64; 2],
}

impl<'a> Part<'a> {
    fn new(name: &'a str, runs: [u64; 2], of: [u64; 2]) -> Self {
        Self { name, runs, shares: [0, 1].map(|slice| runs[slice] as f64 / of[slice] as f64) }
    }

    fn shift(&self) -> f64 {
        (self.shares[1] - self.shares[0]).abs()
    }

    fn pooled(&self, of: [u64; 2]) -> f64 {
        (self.runs[0] + self.runs[1]) as f64 / (of[0] + of[1]) as f64
    }

    /// Its term of Pearson's statistic.
    fn chi_square(&self, of: [u64; 2]) -> f64 {
        self.shift().powi(2) / (self.pooled(of) * (1.0 / of[0] as f64 + 1.0 / of[1] as f64))
    }
}

fn greatest<'a>(parts: impl Iterator<Item = Part<'a>>) -> String {
    let say = |Part { name, shares: [before, after], .. }| {
        format!("{name} {} against {}", percent(before, 0), percent(after, 0))
    };
    parts.k_smallest_by(NAMED, |one, other| other.shift().total_cmp(&one.shift())).map(say).join(", ")
}

pub fn of_tasks(baseline: &Sample, candidate: &Sample) -> Option<String> {
    let of = [baseline.runs(), candidate.runs()];
    let pairs = baseline.parts().merge_join_by(candidate.parts(), |one, other| one.0.cmp(&other.0));
    let parts = pairs.map(|pair| {
        let task = pair.as_ref().map_any(|(task, _)| *task, |(task, _)| *task).reduce(|task, _| task);
        let runs = pair.map_any(|(_, part)| part.runs, |(_, part)| part.runs).or_default();
        Part::new(task.unwrap_or("no task"), runs.into(), of)
    });
    let parts = parts.filter(|part| part.runs != [0, 0]).collect_vec();

    let alone = |slice: usize| parts.iter().filter(|part| part.runs[1 - slice] == 0).map(|part| part.runs[slice]).sum();
    let alone: [u64; 2] = [0, 1].map(alone);
    let alone = [0, 1].map(|slice| alone[slice] as f64 / of[slice] as f64);
    if alone.iter().any(|&share| share > NOTABLE) {
        let [before, after] = alone.map(|share| percent(share, 0));
        return Some(format!(
            "The slices differ in their mix of tasks: {before} of the baseline's runs and {after} of the candidate's \
             are of tasks that the other lacks."
        ));
    }
    let freedom = (parts.len() - 1) as f64;
    let chi_square: f64 = parts.iter().map(|part| part.chi_square(of)).sum();
    // The square root of a chi-square is close to normal (Fisher).
    let is_real = (2.0 * chi_square).sqrt() - (2.0 * freedom - 1.0).sqrt() > BEYOND_CHANCE;
    let moved = parts.iter().map(Part::shift).sum::<f64>() / 2.0;
    (is_real && moved > NOTABLE)
        .then(|| format!("The slices differ in their mix of tasks. Share of runs: {}.", greatest(parts.into_iter())))
}

/// `of` holds the runs of each slice.
pub fn of_tools(tools: &[ToolChange], of: [u64; 2]) -> Option<String> {
    let parts = tools.iter().map(|tool| Part::new(&tool.tool, [tool.baseline_runs, tool.candidate_runs], of));
    let has_moved = |part: &Part<'_>| {
        part.shift() > NOTABLE && (part.chi_square(of) / (1.0 - part.pooled(of))).sqrt() > BEYOND_CHANCE
    };
    let moved = greatest(parts.filter(has_moved));
    (!moved.is_empty())
        .then(|| format!("The slices differ in their mix of tools. Share of runs that call one: {moved}."))
}
