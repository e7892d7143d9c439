//! The detector on made-up sums.

mod simulation;

use itertools::Itertools;

use super::counts::{Counts, Place, Subject};
use super::detect::History;
use super::measure::Measure;
use super::renames::renames;
use super::totals::{Amounts, Totals};
use crate::changes::{Change, Kind};
use crate::metrics::Trials;

const HOUR: i64 = 3_600_000;

/// Runs of one call each.
fn calls(failed: u64, of: u64) -> Totals {
    let mut totals = Totals { calls: failed as f64, ..Totals::default() };
    totals.trials.add(Trials { hits: 1, total: 1 }, failed);
    totals.trials.add(Trials { hits: 0, total: 1 }, of - failed);
    totals
}

/// Runs of one call each, for each amount with how often it comes.
fn amounts(values: &[(f64, u64)]) -> Totals {
    let one = |&(value, times): &(f64, u64)| {
        let (count, log) = (times as f64, value.ln_1p());
        let amounts = Amounts { count, sum: count * value, logs: count * log, squared_logs: count * log * log };
        Totals { amounts, ..calls(0, times) }
    };
    values.iter().map(one).sum()
}

fn release(version: &str, time: i64) -> Change {
    let (environment, service, agent, tool, previous, text, completed) = Default::default();
    let (kind, value) = (Kind::Version, version.into());
    Change { time, kind, team: None, environment, service, agent, tool, previous, value, text, runs: 100, completed }
}

/// Each tool has a step for each hour, from hour 0.
fn history(measure: Measure, tools: &[(&str, Vec<Totals>)], changes: Vec<Change>) -> History {
    let mut counts = Counts::default();
    for (tool, steps) in tools {
        for (hour, totals) in (0..).zip(steps) {
            counts.add(Subject::new(Some(tool), measure), hour * HOUR, *totals);
            if measure.adds_up_over_tools() {
                counts.add(Subject::new(None, measure), hour * HOUR, *totals);
            }
        }
    }
    History { places: [(Place::default(), counts)].into(), changes, from: 0 }
}

/// Stretches of hours, each with its failures in 100 calls an hour.
fn hours(stretches: &[(usize, u64)]) -> Vec<Totals> {
    stretches.iter().flat_map(|&(hours, failed)| vec![calls(failed, 100); hours]).collect()
}

fn told(history: &History) -> Vec<String> {
    let line = |row: super::Regression| {
        let cause = row.cause.map(|cause| format!(" with {cause}")).unwrap_or_default();
        format!("{} at {}{cause}", row.text, row.since.unwrap() / HOUR)
    };
    history.regressions().into_iter().map(line).collect()
}

fn of_one_tool(stretches: &[(usize, u64)], changes: Vec<Change>) -> Vec<String> {
    told(&history(Measure::FailureRate, &[("pay", hours(stretches))], changes))
}

#[test]
fn only_the_change_at_the_start_of_a_rise_is_its_cause() {
    let releases = || vec![release("2", 10 * HOUR), release("3", 22 * HOUR)];
    let rows = of_one_tool(&[(10, 2), (20, 80)], releases());
    assert_eq!(rows, ["80% of calls to pay fail, up from 2.0% at 10 with version 2"]);
    assert_eq!(of_one_tool(&[(15, 2), (15, 80)], releases()), ["80% of calls to pay fail, up from 2.0% at 15"]);
}

#[test]
fn what_has_ended_or_got_better_or_began_before_the_range_is_not_listed() {
    assert!(of_one_tool(&[(10, 2), (10, 90), (1, 2)], vec![]).is_empty());
    assert!(of_one_tool(&[(10, 60), (10, 2)], vec![]).is_empty());
    let old = history(Measure::FailureRate, &[("pay", hours(&[(10, 2), (10, 90)]))], vec![]);
    assert!(History { from: 11 * HOUR, ..old }.regressions().is_empty());
}

#[test]
fn neither_an_earlier_outage_nor_a_partial_recovery_nor_two_good_runs_hide_a_rise() {
    let rows = of_one_tool(&[(5, 2), (10, 90), (10, 2), (5, 20)], vec![]);
    assert_eq!(rows, ["20% of calls to pay fail, up from 2.0% at 25"]);
    assert_eq!(of_one_tool(&[(10, 2), (5, 90), (5, 30)], vec![]), ["30% of calls to pay fail, up from 2.0% at 10"]);
    let steps = [hours(&[(10, 0), (5, 100)]), vec![calls(0, 2)]].concat();
    assert_eq!(history(Measure::FailureRate, &[("pay", steps)], vec![]).regressions().len(), 1);
}

#[test]
fn a_step_that_holds_the_rise_is_no_baseline() {
    assert_eq!(of_one_tool(&[(10, 2), (1, 35), (10, 90)], vec![]), ["90% of calls to pay fail, up from 2.0% at 10"]);
}

#[test]
fn a_gradual_roll_out_is_one_regression_but_a_later_outage_is_not_laid_to_a_release() {
    let (stretches, first) = ([(10, 2), (5, 12), (5, 80)], release("2", 10 * HOUR));
    let gradual = Change { completed: Some(18 * HOUR), ..first.clone() };
    assert_eq!(of_one_tool(&stretches, vec![gradual]), ["80% of calls to pay fail, up from 2.0% at 10 with version 2"]);
    assert_eq!(of_one_tool(&stretches, vec![first]), ["80% of calls to pay fail, up from 12% at 15"]);
}

#[test]
fn a_rise_that_is_certain_but_small_or_that_comes_every_day_is_not_listed() {
    let steps = [vec![calls(100_000, 1_000_000); 5], vec![calls(120_000, 1_000_000); 5]].concat();
    assert!(told(&history(Measure::FailureRate, &[("pay", steps)], vec![])).is_empty());
    assert!(of_one_tool(&[(12, 2), (12, 30)].repeat(4), vec![]).is_empty());
}

#[test]
fn a_few_runs_that_fail_many_times_are_no_regression() {
    let mut stuck = calls(0, 50);
    stuck.trials.add(Trials { hits: 40, total: 40 }, 3);
    let steps = [hours(&[(10, 1)]), vec![stuck]].concat();
    assert!(told(&history(Measure::FailureRate, &[("pay", steps)], vec![])).is_empty());
}

#[test]
fn more_calls_to_a_weak_tool_are_no_regression_but_a_small_rise_in_every_tool_is() {
    let shifting =
        [("weak", [vec![calls(6, 20); 10], vec![calls(60, 200); 10]].concat()), ("sound", hours(&[(20, 0)]))];
    assert!(told(&history(Measure::FailureRate, &shifting, vec![])).is_empty());
    let names = (0..100).map(|tool| tool.to_string()).collect_vec();
    let tools = names.iter().map(|name| (&**name, vec![calls(0, 10), calls(2, 10)])).collect_vec();
    assert_eq!(told(&history(Measure::FailureRate, &tools, vec![])), ["20% of calls fail, up from 0% at 1"]);
}

#[test]
fn a_new_tool_is_listed_only_if_it_is_broken() {
    let with_new = |failed| {
        let new = [vec![Totals::default(); 10], vec![calls(failed, 10); 3]].concat();
        told(&history(Measure::FailureRate, &[("old", hours(&[(13, 2)])), ("new", new)], vec![]))
    };
    assert_eq!(with_new(10), ["new is new and fails in 100% of calls, where other tools failed in 2.0% at 10"]);
    assert!(with_new(2).is_empty());
}

#[test]
fn an_error_is_not_new_because_it_was_rare_and_came_late() {
    let rows =
        |stretches: &[(usize, u64)]| history(Measure::NewError, &[("pay", hours(stretches))], vec![]).regressions();
    assert_eq!([rows(&[(10, 0), (10, 3)]).len(), rows(&[(1, 0), (9, 2), (10, 80)]).len()], [1, 0]);
}

#[test]
fn latency_counts_when_most_calls_or_a_tail_slow_down_and_not_for_one_hang() {
    let usual = amounts(&[(80.0, 50), (125.0, 50)]);
    let after = |now: &[(f64, u64)]| {
        let steps = [vec![usual + amounts(&[(600_000.0, 1)])], vec![usual; 9], vec![amounts(now); 5]].concat();
        told(&history(Measure::Latency, &[("pay", steps)], vec![]))
    };
    assert_eq!(after(&[(400.0, 100)]), ["pay takes 400 ms a call, up from 101 ms at 10"]);
    assert_eq!(after(&[(100.0, 92), (20_000.0, 8)]).len(), 1);
    assert!(after(&[(100.0, 100), (600_000.0, 1)]).is_empty() && after(&[(130.0, 100)]).is_empty());
}

#[test]
fn a_regression_near_the_limit_goes_on_until_it_is_gone() {
    let subject = Subject::new(Some("pay"), Measure::FailureRate);
    let state = |stretches: &[(usize, u64)]| {
        let history = history(Measure::FailureRate, &[("pay", hours(stretches))], vec![]);
        (history.regressions().len(), history.goes_on(&Place::default(), &subject, 0))
    };
    assert_eq!([state(&[(30, 10), (30, 14)]), state(&[(30, 10), (5, 40), (5, 10)])], [(0, true), (0, false)]);
}

#[test]
fn a_tool_that_takes_over_from_another_is_a_likely_rename() {
    let (none, some) = (vec![Totals::default(); 5], hours(&[(5, 0)]));
    let (gone, new) = ([some.clone(), none.clone()].concat(), [none, some].concat());
    let found = |tools: &[(&str, Vec<Totals>)]| {
        let history = history(Measure::FailureRate, tools, vec![]);
        history.places.values().flat_map(renames).map(|rename| format!("{}>{}", rename.old, rename.new)).collect_vec()
    };
    assert_eq!(found(&[("find", gone.clone()), ("search", new.clone()), ("pay", hours(&[(10, 0)]))]), ["find>search"]);
    assert_eq!(
        found(&[("get_cart", gone), ("get_basket", new.clone()), ("mail", new.clone())]),
        ["get_cart>get_basket"]
    );
    assert!(found(&[("find", hours(&[(10, 0)])), ("search", new)]).is_empty());
}
