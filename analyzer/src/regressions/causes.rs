//! Sets a service's changes of version, model, prompt and definition beside the steps of its series.

use itertools::Itertools;

use super::counts::Place;
use super::series::{MIN_RUNS, Rise, Step};
use crate::changes::{Change, Kind};

/// A definition is first seen in the middle of a run, which belongs to the step of its start.
const START_OF_A_RUN: i64 = 60_000;
/// A short step follows each change, so that an outage which begins soon after it is not laid to it.
const FIRST_STEP: i64 = 15 * 60_000;
/// Only the newest changes start steps of their own.
const MOST_CHANGES: usize = 200;

/// A stray run of another version causes nothing.
pub fn is_substantial(change: &Change) -> bool {
    change.kind == Kind::Definition || change.runs as f64 >= MIN_RUNS
}

/// When a change may take effect: as it comes into use, and as it replaces the last of the old.
fn moments(change: &Change) -> impl Iterator<Item = i64> {
    [change.time].into_iter().chain(change.completed)
}

fn slack(change: &Change) -> i64 {
    if change.kind == Kind::Definition { START_OF_A_RUN } else { 0 }
}

/// The times at which steps must start. `changes` are in order.
pub fn step_starts(changes: &[Change]) -> impl Iterator<Item = i64> {
    let around = |change| moments(change).chain([change.time - slack(change), change.time + FIRST_STEP]);
    changes.iter().rev().take(MOST_CHANGES).flat_map(around)
}

/// The changes that can affect one tool, or the whole agent, in one place.
pub struct Causes<'a>(Vec<&'a Change>);

impl<'a> Causes<'a> {
    pub fn of(changes: &'a [Change], place: &Place, tool: Option<&str>) -> Self {
        let applies = |change: &&Change| {
            place.has(change) && change.tool.as_deref().zip(tool).is_none_or(|(changed, tool)| changed == tool)
        };
        Self(changes.iter().filter(applies).collect())
    }

    /// Each change with a step that follows it.
    fn followed(&self, steps: &[Step]) -> Vec<(&'a Change, usize)> {
        let mut found = Vec::new();
        for (change, moment) in self.0.iter().flat_map(|change| moments(change).map(|moment| (*change, moment))) {
            let [first, last] =
                [moment - slack(change), moment].map(|time| steps.partition_point(|step| step.start < time));
            found.extend((first.max(1)..steps.len().min(last + 1)).map(|step| (change, step)));
        }
        found
    }

    pub fn mark(&self, steps: &mut [Step]) {
        self.followed(steps).into_iter().for_each(|(_, step)| steps[step].follows_change = true);
    }

    /// The largest of the rises, with its cause. The rises of a gradual roll-out count as one, from the first of them.
    pub fn explain<'r>(&self, steps: &[Step], rises: &'r [Rise]) -> Option<(&'r Rise, Vec<&'a Change>)> {
        let largest = rises.iter().max_by(|one, other| one.size.total_cmp(&other.size))?;
        let followed = self.followed(steps);
        let at = |rise: &Rise| {
            followed.iter().filter(|(_, step)| *step == rise.step).map(|(change, _)| *change).collect_vec()
        };
        let is_during = |change: &Change, rise: &Rise| {
            change.completed.is_some_and(|completed| (change.time..=completed).contains(&steps[rise.step].start))
        };
        let roll_outs = rises.iter().flat_map(at).filter(|change| is_during(change, largest)).collect_vec();
        let first = rises.iter().find(|rise| roll_outs.iter().any(|change| is_during(change, rise))).unwrap_or(largest);
        Some((first, [roll_outs, at(largest)].concat()))
    }
}

/// The newest change of each kind, in words.
pub fn name(changes: &[&Change]) -> Option<String> {
    let newest_first = changes.iter().sorted_by_key(|change| (change.kind, -change.time));
    let words = newest_first.dedup_by(|one, other| one.kind == other.kind).map(|change| match change.kind {
        Kind::Version => format!("version {}", change.value),
        Kind::Model => format!("model {}", change.value),
        Kind::Prompt => format!("system prompt {}", change.value),
        Kind::Definition => format!("definition {} of {}", change.value, change.tool.as_deref().unwrap_or_default()),
    });
    Some(words.collect_vec().join(" and ")).filter(|words| !words.is_empty())
}
