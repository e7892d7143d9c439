//! The detector: from sums by step to regressions, with false discoveries controlled over all series. It reads nothing.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::causes::{self, Causes};
use super::counts::{Counts, Place, Subject};
use super::measure::{Measure, share_matters};
use super::row::Regression;
use super::series::{self, Rise, Step, Strictness};
use super::totals::Totals;
use crate::changes::Change;

/// The level of the Benjamini–Hochberg procedure. The chances that it is given are upper bounds, so it errs less often.
const FALSE_DISCOVERY_RATE: f64 = 0.05;
/// A new tool that fails this often is broken, whatever it does.
const BROKEN: f64 = 0.5;
/// A tool is new, or gone, once it has missed this many calls that it would usually have had.
pub const MISSED_CALLS: f64 = 10.0;

/// What the detector is asked about.
pub struct History {
    pub places: BTreeMap<Place, Counts>,
    /// In order of time.
    pub changes: Vec<Change>,
    /// Rises in steps that start before this are left out.
    pub from: i64,
}

/// A rise that has yet to pass the correction for the number of tests.
struct Suspect {
    row: Regression,
    chance: f64,
    harm: f64,
    rise: Rise,
}

impl History {
    /// The most harmful first.
    pub fn regressions(&self) -> Vec<Regression> {
        let (mut candidates, mut tests) = (Vec::new(), 0);
        for (place, counts) in &self.places {
            for subject in counts.0.keys() {
                let (steps, is_new, causes) = self.series(place, counts, subject);
                if series::is_testable(subject.measure, &steps) {
                    tests += 1;
                    candidates.extend(self.candidate(place, subject, &steps, is_new, &causes));
                }
            }
        }
        let found = discoveries(candidates, |candidate| candidate.chance, tests);
        let of_tools = found.iter().filter(|found| found.row.subject.measure.adds_up_over_tools());
        let listed =
            of_tools.filter_map(|found| Some((&found.row.place, found.row.subject.tool.as_deref()?))).collect();
        let shown = found.iter().filter(|found| !self.is_explained(found, &listed));
        shown.sorted_by(|one, other| other.harm.total_cmp(&one.harm)).map(|found| found.row.clone()).collect()
    }

    /// Whether a regression that was found earlier still shows, by a lower threshold, in a rise at or after `from`.
    pub fn goes_on(&self, place: &Place, subject: &Subject, from: i64) -> bool {
        let Some(counts) = self.places.get(place) else { return false };
        let (steps, ..) = self.series(place, counts, subject);
        series::rises(subject.measure, &steps, Strictness::TO_GO_ON).iter().any(|rise| steps[rise.step].start >= from)
    }

    /// A subject's steps, whether they start with those of other tools, and the changes that bear on it.
    fn series(&self, place: &Place, counts: &Counts, subject: &Subject) -> (Vec<Step>, bool, Causes<'_>) {
        let own = counts.series(subject);
        let borrowed = baseline_of_new_tool(counts, subject, &own).unwrap_or_default();
        let is_new = !borrowed.is_empty();
        let step = |(start, totals)| Step { start, totals, follows_change: false };
        let mut steps = borrowed.into_iter().chain(own).map(step).collect_vec();
        let causes = Causes::of(&self.changes, place, subject.tool.as_deref());
        causes.mark(&mut steps);
        (steps, is_new, causes)
    }

    fn candidate(
        &self,
        place: &Place,
        subject: &Subject,
        steps: &[Step],
        is_new: bool,
        causes: &Causes<'_>,
    ) -> Option<Suspect> {
        let mut rises = series::rises(subject.measure, steps, Strictness::TO_BEGIN);
        rises.retain(|rise| steps[rise.step].start >= self.from && (steps[rise.step].follows_change || !rise.is_usual));
        let (rise, changes) = causes.explain(steps, &rises)?;
        let start = steps[rise.step].start;
        let row = Regression {
            since: Some(start),
            baseline_start: Some(steps[rise.baseline.start].start),
            cause: causes::name(&changes),
            ..Regression::new(place, subject, rise, is_new && rise.step == 1)
        };
        Some(Suspect {
            row,
            chance: rises.iter().map(|rise| rise.chance).fold(1.0, f64::min),
            harm: subject.measure.harm(&rise.before, &rise.since),
            rise: rise.clone(),
        })
    }

    /// Whether a rise of the whole agent comes only from tools that are `listed`, or from more calls to weak tools.
    fn is_explained(&self, found: &Suspect, listed: &BTreeSet<(&Place, &str)>) -> bool {
        let Suspect { row: Regression { place, subject, baseline_start, since, .. }, rise, .. } = found;
        let [baseline, since] = [*baseline_start, *since].map(Option::unwrap_or_default);
        if subject.tool.is_some() || !subject.measure.adds_up_over_tools() {
            return false;
        }
        let usual = rise.before.share();
        let explained = self.places[place].of_tools(subject.measure).map(|(tool, steps)| {
            let [before, after] = [baseline..since, since..i64::MAX]
                .map(|starts| steps.range(starts).map(|(_, totals)| *totals).sum::<Totals>());
            match listed.contains(&(place, tool)) {
                true => after.trials.excess(usual),
                false if before.runs() > 0.0 => (before.share() - usual) * after.trials.total(),
                false => 0.0,
            }
        });
        !share_matters(usual, rise.since.share() - explained.sum::<f64>() / rise.since.trials.total(), 1.0)
    }
}

/// A tool that is broken from its first call has no past to be held to. It takes that of the whole agent as one step.
fn baseline_of_new_tool(counts: &Counts, subject: &Subject, own: &[(i64, Totals)]) -> Option<Vec<(i64, Totals)>> {
    let &(first, _) = own.first().filter(|_| subject.measure == Measure::FailureRate && subject.tool.is_some())?;
    let all: Totals = own.iter().map(|(_, totals)| *totals).sum();
    let whole = counts.0.get(&Subject::new(None, Measure::FailureRate)).filter(|_| all.share() >= BROKEN)?;
    let [before, since] =
        [i64::MIN..first, first..i64::MAX].map(|starts| whole.range(starts).map(|(_, sums)| *sums).sum::<Totals>());
    let (&start, _) = whole.range(..first).next_back()?;
    // A tool that worked at first has a baseline of its own.
    let mut earliest = Totals::default();
    for (_, totals) in own {
        if earliest.runs() < MISSED_CALLS {
            earliest += *totals;
        }
    }
    let missed = before.runs() * all.runs() / since.runs();
    (missed >= MISSED_CALLS && earliest.share() >= BROKEN).then(|| vec![(start, before)])
}

/// The candidates that the Benjamini–Hochberg procedure accepts, out of this many tests.
pub fn discoveries<T>(mut candidates: Vec<T>, chance: impl Fn(&T) -> f64, tests: usize) -> Vec<T> {
    candidates.sort_by(|one, other| chance(one).total_cmp(&chance(other)));
    let passes = |rank: &usize| chance(&candidates[rank - 1]) <= FALSE_DISCOVERY_RATE * *rank as f64 / tests as f64;
    let accepted = (1..=candidates.len()).rev().find(passes).unwrap_or_default();
    candidates.truncate(accepted);
    candidates
}
