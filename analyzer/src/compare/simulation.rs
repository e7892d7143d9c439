//! Whether the intervals are honest: seeded agents with known rates, through the sums and formulas of the product.
//!
//! Some runs are troubled, and go wrong in every way at once. Some tasks have many such runs.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{Change, Four, Number, Observed, Sample, Verdict};
use crate::metrics::{Adder, Clusters, Numbers, Sums, Trials};
use callgauge_derive::tally::{CallCounts, RunFacts};

/// A task's share of troubled runs is one of these.
const TROUBLE: [f64; 4] = [0.05, 0.1, 0.3, 0.75];
/// A better agent keeps one of these parts of a task's trouble, so it helps some tasks and not others.
const KEPT: [f64; 2] = [0.2, 1.0];

/// Chances in a calm run, and in a troubled one.
const INVALID: [f64; 2] = [0.08, 0.45];
const RECOVERED: [f64; 2] = [0.85, 0.35];
const RIGHT: [f64; 2] = [0.95, 0.5];
const SUCCEEDED: [f64; 2] = [0.95, 0.2];

#[derive(Clone, Copy, Debug)]
enum Tasks {
    Unknown,
    /// Both slices run the same ones.
    Shared(usize),
    /// Each slice has this many of its own.
    Apart(usize),
}

fn truth(number: Number, troubled: f64) -> f64 {
    let mean = |[calm, bad]: [f64; 2]| (1.0 - troubled) * calm + troubled * bad;
    match number {
        Number::ArgumentValidity => 1.0 - mean(INVALID),
        Number::Recovery => mean([0, 1].map(|state| INVALID[state] * RECOVERED[state])) / mean(INVALID),
        Number::SelectionAccuracy => mean(RIGHT),
        Number::TaskSuccess => mean(SUCCEEDED),
    }
}

fn run(trouble: f64, random: &mut SmallRng) -> (CallCounts, RunFacts) {
    let state = usize::from(random.random_bool(trouble));
    let (calls, decisions) = (random.random_range(1..=8), random.random_range(1..=3));
    let mut draw =
        |trials: u64, chance: [f64; 2]| (0..trials).filter(|_| random.random_bool(chance[state])).count() as u64;
    let invalid = draw(calls, INVALID);
    let (recovered, right, succeeded) = (draw(invalid, RECOVERED), draw(decisions, RIGHT), draw(1, SUCCEEDED));
    let calls = CallCounts { calls, invalid, recovered, unrecovered: invalid - recovered, ..CallCounts::default() };
    let run = RunFacts { right, mistakes: decisions - right, succeeded, failed: 1 - succeeded, ..RunFacts::default() };
    (calls, run)
}

/// A baseline, another slice of the same agent and one of the better agent; and the baseline's report.
fn slices(runs: usize, tasks: Tasks, random: &mut SmallRng) -> ([Sample; 3], Numbers) {
    let (count, names) = match tasks {
        Tasks::Unknown => (runs, 0),
        Tasks::Shared(count) => (count, count),
        Tasks::Apart(count) => (count, 3 * count),
    };
    let names: Vec<String> = (0..names).map(|task| task.to_string()).collect();
    let (mut slices, mut report) = <([Sample; 3], Sums<'_>)>::default();
    for task in 0..count {
        let shared = *TROUBLE.choose(random).unwrap();
        for (place, slice) in slices.iter_mut().enumerate() {
            let (name, trouble) = match tasks {
                Tasks::Shared(_) => (names.get(task), shared),
                _ => (names.get(place * count + task), *TROUBLE.choose(random).unwrap()),
            };
            let (name, kept) = (name.map(String::as_str), if place == 2 { *KEPT.choose(random).unwrap() } else { 1.0 });
            for _ in 0..runs / count {
                let (calls, facts) = run(trouble * kept, random);
                slice.add(name, &calls, &facts, 1);
                if place == 0 {
                    report.add(name, &calls, &facts, 1);
                }
            }
        }
    }
    (slices, report.finish())
}

/// For each number, the shares of simulations that call an equal pair different, whose report covers the true rate, and
/// whose comparison covers the true change.
fn simulate(runs: usize, tasks: Tasks, times: usize) -> Four<[f64; 3]> {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let covers = |low: Option<f64>, high, truth| low <= Some(truth) && high >= Some(truth);
    let random = &mut SmallRng::seed_from_u64(1);
    let trials = (0..times).map(|_| {
        let ([baseline, equal, better], report) = slices(runs, tasks, random);
        let (equal, better) = (Four::between(&baseline, &equal), Four::between(&baseline, &better));
        Four::from_fn(|number| {
            let (before, after) = (truth(number, mean(&TROUBLE)), truth(number, mean(&TROUBLE) * mean(&KEPT)));
            let (_, rate) = report.rates().find(|(name, _)| *name == <&str>::from(number)).unwrap();
            let (differs, change) = (equal.get(number).verdict != Verdict::Unclear, better.get(number));
            [differs, covers(rate.low, rate.high, before), covers(change.low, change.high, after - before)]
        })
    });
    let trials: Vec<_> = trials.collect();
    let share = |number, at: usize| trials.iter().filter(|trial| trial.get(number)[at]).count() as f64 / times as f64;
    Four::from_fn(|number| [0, 1, 2].map(|at| share(number, at)))
}

/// Too few errors are a fault as well as too many: they mean that the intervals are wider than they need be.
#[track_caller]
fn assert_errs_one_time_in_twenty(runs: usize, tasks: Tasks, times: usize) {
    let figures = simulate(runs, tasks, times);
    let chance = 3.0 * (0.05 * 0.95 / times as f64).sqrt();
    let errors = Number::ALL.iter().flat_map(|&number| {
        let [different, rate_covered, change_covered] = *figures.get(number);
        [different, 1.0 - rate_covered, 1.0 - change_covered]
    });
    let errors: Vec<f64> = errors.collect();
    assert!(errors.iter().all(|error| (0.035 - chance..0.055 + chance).contains(error)), "{figures:?}");
    assert!((0.035..0.065).contains(&(errors.iter().sum::<f64>() / errors.len() as f64)), "{figures:?}");
}

#[test]
fn intervals_are_honest_for_few_runs() {
    assert_errs_one_time_in_twenty(30, Tasks::Unknown, 1500);
}

#[test]
fn intervals_are_honest_for_many_runs() {
    assert_errs_one_time_in_twenty(500, Tasks::Unknown, 500);
}

#[test]
fn intervals_are_honest_for_one_run_of_each_task() {
    assert_errs_one_time_in_twenty(30, Tasks::Shared(30), 1000);
}

#[test]
fn intervals_are_honest_for_tasks_that_repeat() {
    assert_errs_one_time_in_twenty(300, Tasks::Shared(50), 600);
}

#[test]
fn intervals_are_honest_where_the_slices_share_no_task() {
    assert_errs_one_time_in_twenty(100, Tasks::Apart(20), 800);
}

#[test]
fn a_handful_of_tasks_does_not_make_equal_slices_differ() {
    let figures = simulate(90, Tasks::Shared(3), 800);
    assert!(Number::ALL.iter().all(|&number| (0.015..0.07).contains(&figures.get(number)[0])), "{figures:?}");
}

/// Of 1,000 comparisons of a rare defect that gathers in a few tasks, the share that calls it changed, and the share that
/// covers the true change. The candidate keeps the defect in the share `kept` of the tasks.
fn rare_defect(chances: [f64; 4], kept: f64) -> [f64; 2] {
    const TIMES: usize = 1000;
    let random = &mut SmallRng::seed_from_u64(1);
    let names: Vec<String> = (10..60).map(|task| task.to_string()).collect();
    let changes = (0..TIMES).map(|_| {
        let mut slices: [Observed<'_>; 2] = Default::default();
        for name in &names {
            let chance = *chances.choose(random).unwrap();
            for (slice, chance) in slices.iter_mut().zip([chance, if random.random_bool(kept) { chance } else { 0.0 }])
            {
                let mut runs = Clusters::default();
                (0..6).for_each(|_| runs.add(Trials { hits: random.random_bool(chance).into(), total: 1 }, 1));
                slice.push((Some(name), runs));
            }
        }
        Change::between(&slices[0], &slices[1])
    });
    let (changes, truth) = (Vec::from_iter(changes), Some((kept - 1.0) * chances.iter().sum::<f64>() / 4.0));
    let changed = changes.iter().filter(|change| change.verdict != Verdict::Unclear).count();
    let covered = changes.iter().filter(|change| change.low <= truth && truth <= change.high).count();
    [changed, covered].map(|count| count as f64 / TIMES as f64)
}

#[test]
fn a_rare_defect_that_goes_away_is_seen_to_go_and_one_that_stays_is_not() {
    let chances = [0.0, 0.0, 0.05, 0.25];
    let [gone, nearly_gone, same] = [0.0, 0.2, 1.0].map(|kept| rare_defect(chances, kept));
    assert!(gone[0] > 0.7 && same[0] < 0.06, "{gone:?} {same:?}");
    assert!(gone[1] > 0.93 && nearly_gone[1] > 0.93, "{gone:?} {nearly_gone:?}");
}

#[test]
#[ignore = "prints the table of docs/compare.md, in about two minutes"]
fn the_figures_for_the_manual() {
    use Tasks::*;
    let sizes = [(15, Unknown), (30, Unknown), (100, Unknown), (1000, Unknown), (30, Shared(30)), (100, Shared(5))];
    for (runs, tasks) in
        sizes.into_iter().chain([(200, Shared(10)), (300, Shared(50)), (1000, Shared(50)), (100, Apart(20))])
    {
        let figures = simulate(runs, tasks, 3000);
        let cell = |at: usize| {
            itertools::join(Number::ALL.iter().map(|&n| format!("{:.1}", 100.0 * figures.get(n)[at])), ", ")
        };
        println!("| {runs} | {tasks:?} | {} | {} | {} |", cell(0), cell(1), cell(2));
        assert!(Number::ALL.iter().all(|&number| figures.get(number)[0] < 0.07), "{figures:?}");
    }
}
