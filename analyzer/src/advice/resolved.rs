//! Whether a finding has stopped occurring: it has had many chances since, and has not taken them.

use std::time::Duration;

use foldhash::HashSet;
use itertools::Itertools;

use super::ages::{ByAge, Timeline, added_up};
use super::candidate::Candidate;
use super::matched::MatchedRows;
use super::survey::ToolTotals;
use super::threshold::ratio;

/// The most that chance may have to do with a clean stretch.
const CHANCE: f64 = 0.001;
/// A stretch with a few stray rows counts where this many were due, and at most a fifth came.
const DUE: f64 = 20.0;
/// A service has only stray slips if its runs with a finding are under this share of another's.
const STRAY: f64 = 0.1;
/// Without a new version, a tool must go uncalled this long before its silence means anything.
pub const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

impl Timeline {
    /// `tool` is the candidate's. Its calls are chances only in the services that show the finding, since a tool of that
    /// name elsewhere may be another tool.
    pub fn has_stopped(&self, candidate: &Candidate, matched: &MatchedRows, tool: &ToolTotals) -> bool {
        let has_one_service = self.runs.iter().map(|runs| &runs.service).all_equal();
        let services = (!has_one_service).then(|| services_showing(matched));
        let shows = |service: Option<&str>| services.as_ref().is_none_or(|services| services.contains(&service));
        let calls = &tool.by_age(shows);
        let quiet = Duration::from_micros(self.newest.abs_diff(matched.latest.time));
        let affected = matched.cohorts.by_age(matched.by_cohort().map(|row| row.cohort), self.newest);
        let showing = || self.runs.iter().filter(|runs| shows(runs.service.as_deref()));
        let runs = || added_up(showing().map(|runs| (runs.age, runs.runs)));
        let of_service = || showing().filter(|runs| runs.service == matched.latest.service);
        let last_age = affected.keys().next().copied().unwrap_or_default();
        let moved_on =
            quiet >= WEEK || of_service().any(|runs| runs.age < last_age && runs.version != matched.latest.version);
        // A tool that is no longer called may have been replaced, or may merely not have been needed.
        let by_runs = candidate.base.is_runs() || candidate.tool.is_none() || moved_on;
        let bearable = candidate.threshold.share / candidate.share();
        quiet >= candidate.lull
            && (dies_down(&affected, calls, bearable) || by_runs && dies_down(&affected, &runs(), bearable))
    }
}

/// The services that have more than stray slips of a finding.
fn services_showing(matched: &MatchedRows) -> HashSet<Option<&str>> {
    let runs = matched.by_cohort().map(|row| (matched.cohorts.names(row.cohort)[0], row.runs));
    let runs = runs.into_grouping_map().sum();
    let most = runs.values().copied().max().unwrap_or_default();
    runs.into_iter().filter(|&(_, runs)| ratio(runs, most) >= STRAY).map(|(service, _)| service).collect()
}

/// Whether there is an age since which the `affected` runs are none, or so few that their rate is at most `bearable`
/// of what it was.
fn dies_down(affected: &ByAge, chances: &ByAge, bearable: f64) -> bool {
    let (all_affected, all_chances): (u64, u64) = (affected.values().sum(), chances.values().sum());
    let mut stretches = Vec::new();
    for &age in chances.keys() {
        let since = |counts: &ByAge| counts.range(..=age).map(|(_, count)| count).sum::<u64>();
        let (seen, recent) = (since(affected), since(chances));
        let (before, earlier) = (all_affected - seen, all_chances - recent);
        if before == 0 || earlier == 0 {
            break;
        }
        stretches.push((seen as f64, recent as f64));
        let rate = before as f64 / earlier as f64;
        let due = rate * recent as f64;
        let clean = seen == 0 && ratio(earlier, all_chances).powf(before as f64) < CHANCE;
        let faint = due >= DUE && seen as f64 <= due * bearable.min(0.2);
        let came_back = stretches.iter().any(|(seen, recent)| *seen > 3.0 + rate * recent / 3.0);
        if clean || faint && !came_back {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Newest first, with a hundred chances at each age.
    fn stopped(affected: &[u64], bearable: f64) -> bool {
        let chances = (0..).zip(affected).map(|(age, _)| (age, 100)).collect();
        dies_down(&(0..).zip(affected.iter().copied()).collect(), &chances, bearable)
    }

    #[test]
    fn a_long_clean_stretch_resolves_a_finding_and_a_short_one_does_not() {
        assert!(stopped(&[0, 30, 30], 0.0));
        assert!(!stopped(&[0, 0, 1, 1], 0.0));
        assert!(!stopped(&[25, 30, 30], 0.2));
    }

    #[test]
    fn stray_slips_do_not_keep_a_rate_open_but_do_keep_a_safety_finding_open() {
        assert!(stopped(&[1, 2, 40, 40], 0.125));
        assert!(!stopped(&[1, 2, 40, 40], 0.0));
    }

    #[test]
    fn a_finding_that_came_back_is_not_resolved() {
        assert!(!stopped(&[40, 0, 0, 0, 0, 0, 0, 0, 0, 0, 40, 40, 40], 0.125));
    }
}
