//! Finds where one measure got worse and stayed so.
//!
//! Binary segmentation cuts the series into regimes, at splits that are both beyond chance and large enough to matter. A
//! rise is the start of a regime from which on every regime is worse than the one just before it.

use std::ops::Range;

use super::measure::Measure;
use super::totals::Totals;

/// Fewer runs than this neither make a baseline nor, by going badly, a regression.
pub const MIN_RUNS: f64 = 5.0;
/// A few stray runs that go well must not end a regression.
const MIN_RUNS_TO_END: f64 = 10.0;
/// The chance at or below which a split is taken.
const SPLIT_CHANCE: f64 = 0.005;
/// A split at a release is preferred to any that has less than this much more evidence.
const PREFERENCE_FOR_CHANGES: f64 = 4.5;
/// The evidence that each later regime needs, by itself, to count as still worse.
pub const STILL_WORSE: f64 = 2.5;

/// The runs of one step of time. A series leaves out the steps that have none.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// In epoch milliseconds.
    pub start: i64,
    pub totals: Totals,
    /// A version, model, prompt or definition changed between the step before and this one.
    pub follows_change: bool,
}

/// How clear a rise must be.
#[derive(Clone, Copy)]
pub struct Strictness {
    chance: f64,
    /// Multiplies the size that matters.
    scale: f64,
}

impl Strictness {
    pub const TO_BEGIN: Self = Self { chance: SPLIT_CHANCE, scale: 1.0 };
    /// It is lower, so that a regression near the limit is not announced and ended by turns.
    pub const TO_GO_ON: Self = Self { chance: 1.0, scale: 0.5 };
}

#[derive(Clone, Debug)]
pub struct Rise {
    /// The first step that is worse.
    pub step: usize,
    /// The steps of the regime before it, and their sums.
    pub baseline: Range<usize>,
    pub before: Totals,
    /// Everything from `step` on.
    pub since: Totals,
    /// The last regime.
    pub now: Totals,
    /// How far the level rose at this step alone.
    pub size: f64,
    /// A bound on the chance of such a rise anywhere in an unchanged series.
    pub chance: f64,
    /// The series has often been this bad, as when every afternoon is slow.
    pub is_usual: bool,
}

struct Regime {
    steps: Range<usize>,
    totals: Totals,
}

/// Whether any split could show a rise. The other series are no tests, and do not raise the bar for the rest.
pub fn is_testable(measure: Measure, steps: &[Step]) -> bool {
    let all = total(steps);
    steps.len() > 1 && all.runs() >= 2.0 * MIN_RUNS && (measure.is_amount() || all.trials.hits() >= MIN_RUNS)
}

/// The rises that have lasted to the end of the series, in order.
pub fn rises(measure: Measure, steps: &[Step], strictness: Strictness) -> Vec<Rise> {
    let regimes = regimes(measure, steps, strictness);
    let [_, .., last] = &regimes[..] else { return Vec::new() };
    let weights = Weights::of(steps);
    let rise = |place: usize| {
        let (Regime { steps: baseline, totals: before }, next) = (&regimes[place - 1], &regimes[place]);
        let is_worse = |later: &Regime| {
            measure.is_worse(before, &later.totals, strictness.scale)
                && measure.evidence(before, &later.totals) >= STILL_WORSE
        };
        let (step, earlier) = (next.steps.start, &regimes[..place]);
        let as_bad = earlier.iter().filter(|regime| !measure.is_worse(&regime.totals, &last.totals, 1.0));
        let (times, runs) = as_bad.fold((0, 0.0), |(times, runs), regime| (times + 1, runs + regime.totals.runs()));
        let (past, since) = (total(&steps[..step]), total(&steps[step..]));
        let is_old_error = measure == Measure::NewError && past.trials.hits() > 0.0;
        (!is_old_error && regimes[place..].iter().all(is_worse)).then(|| Rise {
            step,
            baseline: baseline.clone(),
            before: *before,
            since,
            now: last.totals,
            size: measure.level(&next.totals) - measure.level(before),
            chance: weights.chance(&steps[step], measure.evidence(before, &since)),
            is_usual: times >= 2 && runs >= past.runs() / 4.0,
        })
    };
    (1..regimes.len()).filter_map(rise).collect()
}

fn total(steps: &[Step]) -> Totals {
    steps.iter().map(|step| step.totals).sum()
}

fn regimes(measure: Measure, steps: &[Step], strictness: Strictness) -> Vec<Regime> {
    let (mut found, mut uncut) = (Vec::new(), Vec::from_iter(Some(0..steps.len())));
    while let Some(part) = uncut.pop() {
        match best_split(measure, &steps[part.clone()], strictness) {
            Some(at) => uncut.extend([part.start + at..part.end, part.start..part.start + at]),
            None => found.push(Regime { totals: total(&steps[part.clone()]), steps: part }),
        }
    }
    // The step that holds a rise is a mix of both sides. It starts the next regime, and is left out of its level.
    for place in (1..found.len().saturating_sub(1)).rev() {
        let levels = [place - 1, place, place + 1].map(|place| measure.level(&found[place].totals));
        if found[place].steps.len() == 1 && levels.is_sorted() && !steps[found[place].steps.end].follows_change {
            found[place].steps.start = found.remove(place).steps.start;
        }
    }
    found
}

/// The first step after the likeliest split, if any split is beyond chance.
fn best_split(measure: Measure, steps: &[Step], strictness: Strictness) -> Option<usize> {
    let (weights, mut tails) = (Weights::of(steps), vec![Totals::default(); steps.len() + 1]);
    for (at, step) in steps.iter().enumerate().rev() {
        tails[at] = tails[at + 1] + step.totals;
    }
    let has_enough = |worse: &Totals| match measure.is_amount() {
        true => worse.runs() >= MIN_RUNS,
        false => worse.trials.clusters_with_hits().round() >= MIN_RUNS,
    };
    let (mut head, mut best, mut is_beyond_chance) = (Totals::default(), None, false);
    for at in 1..steps.len() {
        head += steps[at - 1].totals;
        let tail = &tails[at];
        let limit = if measure.is_worse(&head, tail, strictness.scale) && has_enough(tail) && head.runs() >= MIN_RUNS {
            strictness.chance
        } else if measure.is_worse(tail, &head, 1.0) && has_enough(&head) && tail.runs() >= MIN_RUNS_TO_END {
            SPLIT_CHANCE
        } else {
            continue;
        };
        let evidence = measure.evidence(&head, tail);
        is_beyond_chance |= weights.chance(&steps[at], evidence) <= limit;
        let score = evidence + if steps[at].follows_change { PREFERENCE_FOR_CHANGES } else { 0.0 };
        if best.is_none_or(|(_, best)| score > best) {
            best = Some((at, score));
        }
    }
    best.filter(|_| is_beyond_chance).map(|(at, _)| at)
}

/// Shares out the chance of a false split: half among the changes, and half among the steps by their runs.
///
/// Each look brings a few new steps, and they hold few runs. So looking more often adds little chance of a false alarm.
struct Weights {
    runs: f64,
    changes: f64,
}

impl Weights {
    fn of(steps: &[Step]) -> Self {
        let later = || steps.iter().skip(1);
        let changes = later().filter(|step| step.follows_change).count() as f64;
        Self { runs: later().map(|step| step.totals.runs()).sum(), changes }
    }

    /// The chance of this much evidence at the split before `step`, corrected for all the splits that were tried.
    fn chance(&self, step: &Step, evidence: f64) -> f64 {
        let of_change = if step.follows_change { 1.0 / self.changes } else { 0.0 };
        (-evidence).exp() * 2.0 / (of_change + step.totals.runs() / self.runs)
    }
}
