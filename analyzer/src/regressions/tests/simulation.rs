//! The figures of `docs/regressions.md`, from seeded traffic in which failures cluster in runs.
//!
//! A run calls three tools, one to four times each. Four fifths of the failures come from troubled runs, in which 80% of
//! calls fail.

use std::collections::BTreeMap;

use itertools::Itertools;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::super::counts::{Counts, Place, Subject};
use super::super::detect::{History, discoveries};
use super::super::measure::Measure::FailureRate;
use super::super::series::{Step, Strictness, is_testable, rises};
use super::super::steps::{self, WEEK};
use super::super::totals::Totals;
use super::release;
use crate::metrics::Trials;

const MINUTE: i64 = 60_000;
const DAY: i64 = WEEK / 7;
const LOOK: i64 = 5 * MINUTE;
/// The tools fail at these rates, in turn.
const RATES: [f64; 5] = [0.01, 0.02, 0.02, 0.05, 0.1];

/// One run's calls to a tool that fails at `rate`. The run is troubled if its `luck`, from 0 to 1, is below that.
fn calls(rate: f64, luck: f64, random: &mut SmallRng) -> Trials {
    let (total, chance) = (random.random_range(1..=4), if luck < rate { 0.8 } else { 0.2 * rate / (1.0 - rate) });
    Trials { hits: (0..total).filter(|_| random.random::<f64>() < chance).count() as u64, total }
}

/// The calls of one healthy run, by tool.
fn run(tools: usize, random: &mut SmallRng) -> [(usize, Trials); 3] {
    let (luck, first) = (random.random(), random.random_range(0..tools));
    [0, 1, 2].map(|next| (first + next) % tools).map(|tool| (tool, calls(RATES[tool % RATES.len()], luck, random)))
}

/// How many healthy releases get any row, with `runs` runs in the day before each and in the day after.
fn releases_with_a_row(releases: usize, tools: usize, runs: i64) -> usize {
    let random = &mut SmallRng::seed_from_u64(1);
    let starts = steps::starts(0, 2 * DAY, WEEK).into_iter().chain([DAY]).sorted().collect_vec();
    let has_a_row = |_: &usize| {
        // The last is the whole agent.
        let mut sums = vec![vec![Totals::default(); starts.len()]; tools + 1];
        for time in (0..2 * runs).map(|run| run * DAY / runs) {
            let (step, mut whole) = (starts.partition_point(|start| *start <= time) - 1, Trials::default());
            for (tool, trials) in run(tools, random) {
                sums[tool][step].trials.add(trials, 1);
                whole.add(trials, 1);
            }
            sums[tools][step].trials.add(whole, 1);
        }
        let series = sums.into_iter().enumerate().map(|(tool, sums)| {
            let steps = starts.iter().copied().zip(sums).filter(|(_, totals)| totals.runs() > 0.0);
            (Subject::new((tool < tools).then(|| tool.to_string()).as_deref(), FailureRate), steps.collect())
        });
        let places = [(Place::default(), Counts(series.collect()))].into();
        !History { places, changes: vec![release("2", DAY)], from: 0 }.regressions().is_empty()
    };
    (0..releases).filter(has_a_row).count()
}

#[test]
fn at_most_one_healthy_release_in_fifty_gets_a_row() {
    for (releases, tools, runs) in [(300, 10, 300), (100, 300, 3000)] {
        let with_a_row = releases_with_a_row(releases, tools, runs);
        println!("{tools} tools: {with_a_row} of {releases} healthy releases get a row");
        assert!(with_a_row * 50 <= releases);
    }
}

/// One tool's last two weeks, as a server sees them from look to look.
#[derive(Clone, Default)]
struct Watched(Vec<Step>);

impl Watched {
    fn add(&mut self, start: i64, trials: Trials) {
        let mut totals = Totals::default();
        totals.trials.add(trials, 1);
        self.0.push(Step { start, totals, follows_change: false });
    }

    /// Joins the steps into those of a look at `now`, and gives the chance of the likeliest rise.
    fn look(&mut self, now: i64, starts: &[i64], releases: &[i64]) -> Option<f64> {
        self.0.retain(|step| step.start >= starts[0]);
        let mut next = 0;
        self.0.iter_mut().for_each(|step| {
            next += starts[next..].iter().take_while(|start| **start <= step.start).count();
            step.start = starts[next - 1];
        });
        self.0.dedup_by(|step, earlier| (step.start == earlier.start).then(|| earlier.totals += step.totals).is_some());
        for release in releases.iter().filter(|release| **release > starts[0]) {
            let first = self.0.partition_point(|step| step.start < *release);
            self.0.iter_mut().skip(first).take(1).for_each(|step| step.follows_change = true);
        }
        let rises = rises(FailureRate, &self.0, Strictness::TO_BEGIN);
        rises.iter().filter(|rise| self.0[rise.step].start >= now - WEEK).map(|rise| rise.chance).reduce(f64::min)
    }
}

fn starts_at(now: i64, releases: &[i64]) -> Vec<i64> {
    let first = (now - 2 * WEEK).max(0);
    let releases = releases.iter().copied().filter(|release| (first..=now).contains(release));
    steps::starts(first, now, WEEK).into_iter().merge(releases).dedup().collect()
}

/// How often some tool comes to be listed in 30 days of looks, with a run a minute and a harmless release a day.
///
/// Only a failure can make a rise, so a tool is judged again when it has failed or already has one.
fn false_alarms_in_a_month(tools: usize) -> usize {
    let random = &mut SmallRng::seed_from_u64(1);
    let releases = (1..37).map(|day| day * DAY).collect_vec();
    let (mut watched, mut is_test) = (vec![Watched::default(); tools], vec![false; tools]);
    let (mut chances, mut due, mut listed, mut alarms) = (BTreeMap::new(), Vec::new(), Vec::new(), 0);
    for now in (0..WEEK + 30 * DAY).step_by(MINUTE as usize) {
        for (tool, trials) in run(tools, random) {
            watched[tool].add(now, trials);
            due.extend((trials.hits > 0).then_some(tool));
        }
        if now < WEEK || now % LOOK != 0 || (due.is_empty() && chances.is_empty()) {
            continue;
        }
        let starts = starts_at(now, &releases);
        for tool in due.drain(..).chain(std::mem::take(&mut chances).into_keys()).unique() {
            chances.extend(watched[tool].look(now, &starts, &releases).map(|chance| (tool, chance)));
            is_test[tool] = is_test[tool] || is_testable(FailureRate, &watched[tool].0);
        }
        let tests = is_test.iter().filter(|is_test| **is_test).count();
        let found = discoveries(chances.clone().into_iter().collect(), |(_, chance)| *chance, tests);
        let found = found.into_iter().map(|(tool, _)| tool).collect_vec();
        alarms += found.iter().filter(|tool| !listed.contains(*tool)).count();
        listed = found;
    }
    alarms
}

#[test]
fn a_month_of_looks_every_five_minutes_raises_at_most_one_false_alarm() {
    for tools in [10, 300] {
        let alarms = false_alarms_in_a_month(tools);
        println!("{tools} tools: {alarms} false alarms in a month");
        assert!(alarms <= 1);
    }
}

/// The calls until a tool is listed that goes from 2% to 20% failures after a week, with a run every five minutes. Each
/// tool counts as three tests: its failures, its latency and its size.
fn calls_to_notice(tools: usize, releases: &[i64], random: &mut SmallRng) -> u64 {
    let (mut watched, mut since) = (Watched::default(), 0);
    for now in (0..).step_by(LOOK as usize) {
        let trials = calls(if now < WEEK { 0.02 } else { 0.2 }, random.random(), random);
        watched.add(now, trials);
        since += if now < WEEK { 0 } else { trials.total };
        let chance = (since > 0 && trials.hits > 0).then(|| watched.look(now, &starts_at(now, releases), releases));
        if !discoveries(Vec::from_iter(chance.flatten()), |chance| *chance, 3 * tools).is_empty() {
            break;
        }
    }
    since
}

#[test]
fn a_rise_from_2_to_20_percent_is_noticed_within_a_few_hundred_calls() {
    let random = &mut SmallRng::seed_from_u64(1);
    for (tools, releases) in [10, 300].into_iter().cartesian_product([&[WEEK][..], &[]]) {
        let calls = (0..41).map(|_| calls_to_notice(tools, releases, random)).sorted().collect_vec();
        println!(
            "{tools} tools, {} releases: median {} calls, nine in ten within {}",
            releases.len(),
            calls[20],
            calls[36]
        );
        assert!(calls[20] <= 300 && calls[36] <= 600);
    }
}
