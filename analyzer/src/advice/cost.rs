//! How many runs a finding is estimated to cost: the excess failures of its runs over comparable ones.

use foldhash::HashMap;
use serde::Deserialize;

use super::matched::{MatchedRow, Release};

/// With fewer verdicts than this, findings are ranked as if there were none.
const MIN_VERDICTS: u64 = 10;
/// An estimate from this many runs is halved.
const SHRINKAGE: f64 = 10.0;

#[derive(Deserialize)]
pub struct Stratum {
    service: Option<String>,
    version: Option<String>,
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

/// Runs that can be compared, closest first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Peers {
    Task(Release, u32),
    Length(Release, u32),
    Release(Release),
    All,
}

fn peers(release: Release, task: Option<u32>, calls: u64) -> impl Iterator<Item = Peers> {
    let wider = [Peers::Length(release, (calls / 2 + 1).ilog2()), Peers::Release(release), Peers::All];
    task.map(|task| Peers::Task(release, task)).into_iter().chain(wider)
}

#[derive(Default)]
struct Counts(HashMap<Peers, Verdicts>);

impl Counts {
    fn add(&mut self, release: Release, task: Option<u32>, calls: u64, success: bool, runs: u64) {
        for peers in peers(release, task, calls) {
            let verdicts = self.0.entry(peers).or_default();
            verdicts.runs += runs;
            verdicts.failed += if success { 0 } else { runs };
        }
    }

    fn of(&self, peers: Peers) -> Verdicts {
        self.0.get(&peers).copied().unwrap_or_default()
    }
}

/// The verdicts of all runs in the slice.
#[derive(Default)]
pub struct Strata {
    tasks: HashMap<String, u32>,
    releases: HashMap<(Option<String>, Option<String>), Release>,
    counts: Counts,
}

/// How the runs of one finding fared.
pub struct Cost {
    /// The share of its runs with a verdict that failed.
    pub failed: f64,
    /// The share of comparable runs that failed.
    pub peers_failed: f64,
    pub runs_lost: f64,
}

impl Strata {
    pub fn new(rows: Vec<Stratum>) -> Self {
        let mut strata = Self::default();
        for row in rows {
            let next = strata.tasks.len() as u32;
            let task = row.task_id.map(|task| *strata.tasks.entry(task).or_insert(next));
            let next = strata.releases.len() as Release;
            let release = *strata.releases.entry((row.service, row.version)).or_insert(next);
            strata.counts.add(release, task, row.calls, row.success, row.runs);
        }
        strata
    }

    pub fn has_verdicts(&self) -> bool {
        self.counts.of(Peers::All).runs >= MIN_VERDICTS
    }

    pub fn task(&self, id: &str) -> Option<u32> {
        self.tasks.get(id).copied()
    }

    /// One with no verdict at all has no peers of its own.
    pub fn release(&self, service: Option<&str>, version: Option<&str>) -> Release {
        self.releases
            .get(&(service.map(str::to_owned), version.map(str::to_owned)))
            .map_or(Release::MAX, |known| *known)
    }

    /// `runs` holds one row for each affected run. `None` where none of them has a verdict and a peer.
    pub fn cost(&self, runs: &[&MatchedRow]) -> Option<Cost> {
        let judged = || runs.iter().filter_map(|run| Some((run, run.success?)));
        let mut affected = Counts::default();
        judged().for_each(|(run, success)| affected.add(run.release, run.task, run.calls, success, 1));
        let unaffected_rate = |peers| {
            let (all, affected) = (self.counts.of(peers), affected.of(peers));
            let others = all.runs.saturating_sub(affected.runs);
            (others > 0).then(|| all.failed.saturating_sub(affected.failed) as f64 / others as f64)
        };
        // Whole millionths, so that the sum does not depend on the order that rows came in.
        let (mut compared, mut failed, mut expected) = (0.0, 0.0, 0.0);
        for (run, success) in judged() {
            let Some(rate) = peers(run.release, run.task, run.calls).find_map(unaffected_rate) else { continue };
            compared += 1.0;
            failed += f64::from(!success);
            expected += (rate * 1e6).round();
        }
        (self.has_verdicts() && compared > 0.0).then(|| {
            let (failed, peers_failed) = (failed / compared, expected / 1e6 / compared);
            let excess = (failed - peers_failed).max(0.0) * compared / (compared + SHRINKAGE);
            Cost { failed, peers_failed, runs_lost: excess * runs.len() as f64 }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stratum(task: Option<&str>, calls: u64, success: bool, runs: u64) -> Stratum {
        Stratum { service: None, version: None, task_id: task.map(str::to_owned), calls, success, runs }
    }

    fn runs_lost(strata: &Strata, task: Option<&str>, calls: u64, failed: usize, succeeded: usize) -> f64 {
        let row =
            |success| MatchedRow { task: task.and_then(|id| strata.task(id)), calls, success, ..MatchedRow::default() };
        let matched = [vec![row(Some(false)); failed], vec![row(Some(true)); succeeded]].concat();
        strata.cost(&matched.iter().collect::<Vec<_>>()).unwrap().runs_lost
    }

    #[test]
    fn a_defect_is_not_blamed_for_a_hard_task() {
        let hard = |success, runs| stratum(Some("hard"), 3, success, runs);
        let strata = Strata::new(vec![hard(false, 80), hard(true, 20), stratum(Some("easy"), 3, true, 100)]);
        assert_eq!(runs_lost(&strata, Some("hard"), 3, 40, 10), 0.0);
    }

    #[test]
    fn without_tasks_a_defect_is_not_blamed_for_long_runs() {
        let long = |success, runs| stratum(None, 30, success, runs);
        let strata = Strata::new(vec![long(false, 80), long(true, 20), stratum(None, 2, true, 100)]);
        assert_eq!(runs_lost(&strata, None, 30, 40, 10), 0.0);
    }

    #[test]
    fn a_defect_is_not_blamed_for_the_rest_of_a_bad_release() {
        let mended = Stratum { version: Some("2".into()), ..stratum(Some("a"), 3, true, 100) };
        let strata = Strata::new(vec![stratum(Some("a"), 3, false, 80), stratum(Some("a"), 3, true, 20), mended]);
        assert_eq!(runs_lost(&strata, Some("a"), 3, 40, 10), 0.0);
    }

    #[test]
    fn an_estimate_from_few_runs_is_shrunk() {
        let strata = Strata::new(vec![stratum(None, 3, false, 10), stratum(None, 3, true, 100)]);
        assert_eq!(runs_lost(&strata, None, 3, 10, 0), 5.0);
    }
}
