//! The definition of every number, in terms of a run's counts.

use serde::Serialize;
use utoipa::ToSchema;

use super::rate::{Clusters, Rate, Trials};
use callgauge_derive::tally::{CallCounts, RunFacts};

/// pass^k is given up to this k, however often tasks repeat.
const GREATEST_K: u64 = 32;

macro_rules! numbers {
    (
        |$calls:ident, $run:ident|
        counts { $($(#[$count_doc:meta])* $count:ident = $value:expr,)* }
        rates { $($(#[$doc:meta])* $rate:ident = ($hits:expr, $total:expr, $unknown:expr),)* }
    ) => {
        /// The four numbers, and what goes beside them.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
        pub struct Numbers {
            $($(#[$count_doc])* pub $count: u64,)*
            $($(#[$doc])* pub $rate: Rate,)*
            /// The chance that k runs of one task all succeed, from k = 1; empty unless tasks repeat.
            pub pass_k: Vec<f64>,
            /// The same over the runs with an injected fault.
            pub pass_k_under_faults: Vec<f64>,
            pub unrecovered_per_100_runs: Option<f64>,
        }

        impl Numbers {
            /// Each rate, with its name.
            pub fn rates(&self) -> impl Iterator<Item = (&'static str, &Rate)> {
                [$((stringify!($rate), &self.$rate),)*].into_iter()
            }
        }

        #[derive(Clone, Copy, Default)]
        pub(crate) struct EachRate<T> {
            $(pub $rate: T,)*
        }

        impl EachRate<Trials> {
            /// The trials of one run.
            pub fn of($calls: &CallCounts, $run: &RunFacts) -> Self {
                Self { $($rate: Trials { hits: $hits, total: $total },)* }
            }
        }

        impl<'a> Adder<'a> for Sums<'a> {
            fn add(&mut self, task: Option<&'a str>, $calls: &CallCounts, $run: &RunFacts, times: u64) {
                $(self.numbers.$count += ($value) * times;)*
                $(self.numbers.$rate.unknown += ($unknown) * times;)*
                let trials = EachRate::of($calls, $run);
                if task != self.task {
                    self.finish_task();
                    self.task = task;
                }
                match task {
                    Some(_) => { $(self.of_task.$rate.add(trials.$rate, times);)* }
                    None => { $(self.clusters.$rate.add(trials.$rate, times);)* }
                }
            }
        }

        impl Sums<'_> {
            fn finish_task(&mut self) {
                let task = std::mem::take(&mut self.of_task);
                $(self.clusters.$rate.add(task.$rate, 1);)*
                self.verdicts.extend(Some(task.task_success).filter(|verdicts| verdicts.total > 0));
                self.verdicts_under_faults.extend(Some(task.success_under_faults).filter(|verdicts| verdicts.total > 0));
            }

            fn finish_rates(&mut self) {
                self.finish_task();
                $(self.numbers.$rate = self.clusters.$rate.rate(self.numbers.$rate.unknown);)*
            }
        }
    };
}

// A rate is (hits, total, unknown).
numbers! {
    |calls, run|
    counts {
        runs = 1,
        calls = calls.calls,
        /// Calls that failed, without injected faults.
        failures = calls.failures,
        empty_results = calls.empty,
        partial_results = calls.partial,
        paused_calls = calls.paused,
        /// Calls with an injected fault. Only `recovery_from_injected` covers them.
        injected_faults = calls.injected,
        /// Runs with an injected fault. Only `success_under_faults` and `pass_k_under_faults` have their verdicts.
        runs_with_faults = run.faulted,
        open_runs = run.open,
        labelled_runs = run.labelled,
        /// Labelled runs that were drawn at random.
        randomly_labelled_runs = run.drawn_at_random,
        runs_with_gaps = run.has_gaps,
        /// Runs whose traces say that they were sampled.
        sampled_runs = run.sampled,
    }
    rates {
        /// Calls with valid arguments.
        argument_validity = (judged(calls) - calls.invalid, judged(calls), calls.validity_unknown),
        /// First failures that the next attempt fixed.
        recovery = (calls.recovered, calls.recovered + calls.unrecovered, calls.recovery_unknown),
        /// Right choices of tool. `unknown` counts the runs with no ground truth.
        selection_accuracy = (run.right, run.right + run.mistakes, 1 - run.faulted - run.has_selection),
        /// Runs that succeeded. `unknown` counts those with no verdict.
        task_success = (run.succeeded, verdict(run), 1 - run.faulted - verdict(run)),
        /// The share of validity verdicts that a schema gave.
        schema_checked = (judged(calls) - calls.judged_by_outcome, judged(calls), 0),
        /// Calls that failed, of those that succeeded or failed.
        failure_rate = (calls.failures, calls.real() - calls.paused - calls.outcome_unknown, calls.outcome_unknown),
        /// First failures after which the tool succeeded at any later turn.
        eventual_recovery = (calls.recovered + calls.recovered_late, calls.recovered + calls.unrecovered, calls.recovery_unknown),
        recovery_from_injected = (calls.injected_recovered, calls.injected_recovered + calls.injected_unrecovered, 0),
        /// Task success over the runs with an injected fault.
        success_under_faults = (run.succeeded_under_faults, verdict_under_faults(run), run.faulted - verdict_under_faults(run)),
        /// Of the tools called that were expected or wrong, those expected.
        selection_precision = (labelled_right(run), labelled_right(run) + run.wrong, 0),
        /// Of the tools expected, those called.
        selection_recall = (labelled_right(run), run.expected, 0),
        runs_without_selection_mistake = (run.has_selection * u64::from(run.mistakes == 0), run.has_selection, 1 - run.faulted - run.has_selection),
        /// Selection accuracy over the runs that expect several tools.
        multi_tool_selection = (several(run) * run.right, several(run) * (run.right + run.mistakes), 0),
        /// Calls that name an offered tool: an upper bound on selection accuracy that needs no ground truth.
        names_an_offered_tool = (offer_known(calls) - calls.not_offered, offer_known(calls), calls.offer_unknown),
        /// Runs whose root span ended without an error, which says nothing of their success.
        completed = (1 - run.faulted - run.rootless - run.crashed, 1 - run.faulted - run.rootless, run.rootless),
        runs_without_failure = (1 - run.has_failure, 1, 0),
        /// Task success over the runs with an unrecovered failure.
        success_with_unrecovered = (run.has_unrecovered * run.succeeded, run.has_unrecovered * verdict(run), 0),
        /// Task success over the other runs.
        success_without_unrecovered = ((1 - run.has_unrecovered) * run.succeeded, (1 - run.has_unrecovered) * verdict(run), 0),
    }
}

fn judged(calls: &CallCounts) -> u64 {
    calls.real() - calls.validity_unknown
}

fn offer_known(calls: &CallCounts) -> u64 {
    calls.real() - calls.offer_unknown
}

fn verdict(run: &RunFacts) -> u64 {
    run.succeeded + run.failed
}

fn verdict_under_faults(run: &RunFacts) -> u64 {
    run.succeeded_under_faults + run.failed_under_faults
}

/// The right choices that a label confirms. Those of an evaluation are left out, since it expects no particular tool.
fn labelled_right(run: &RunFacts) -> u64 {
    run.right.min(run.expected)
}

fn several(run: &RunFacts) -> u64 {
    u64::from(run.expected > 1)
}

/// The running sums from which [`Numbers`] follow. A cluster is the task where that is known, and otherwise the run.
#[derive(Default)]
pub struct Sums<'a> {
    numbers: Numbers,
    clusters: EachRate<Clusters>,
    /// The task whose runs are being added.
    task: Option<&'a str>,
    of_task: EachRate<Trials>,
    /// The success of each earlier task.
    verdicts: Vec<Trials>,
    verdicts_under_faults: Vec<Trials>,
}

impl Sums<'_> {
    pub fn finish(mut self) -> Numbers {
        self.finish_rates();
        let Numbers { runs, recovery, .. } = self.numbers;
        Numbers {
            pass_k: pass_k(self.verdicts.into_iter()),
            pass_k_under_faults: pass_k(self.verdicts_under_faults.into_iter()),
            unrecovered_per_100_runs: (runs > 0).then(|| 100.0 * (recovery.total - recovery.hits) as f64 / runs as f64),
            ..self.numbers
        }
    }
}

/// The mean over tasks of C(successes, k) / C(trials, k), for each k that every task has the trials for.
fn pass_k(tasks: impl Iterator<Item = Trials>) -> Vec<f64> {
    let mut tasks: Vec<Trials> = tasks.filter(|task| task.total > 0).collect();
    // Sorting makes the result repeatable, since the order of a sum of floats shows in its last digits.
    tasks.sort_unstable_by_key(|task| (task.total, task.hits));
    let (Some(least), true) = (tasks.first(), tasks.iter().any(|task| task.total > 1)) else { return Vec::new() };
    let all_pass = |task: &Trials, k| -> f64 {
        (0..k).map(|drawn| task.hits.saturating_sub(drawn) as f64 / (task.total - drawn) as f64).product()
    };
    let mean = |k| tasks.iter().map(|task| all_pass(task, k)).sum::<f64>() / tasks.len() as f64;
    (1..=least.total.min(GREATEST_K)).map(mean).collect()
}

/// An accumulator of the runs that share one key of a grouping.
pub(crate) trait Adder<'a>: Default {
    /// Adds `times` runs with these counts. The runs of a task come one after another.
    fn add(&mut self, task: Option<&'a str>, calls: &CallCounts, run: &RunFacts, times: u64);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pass(tasks: &[(u64, u64)]) -> Vec<f64> {
        pass_k(tasks.iter().map(|&(hits, total)| Trials { hits, total }))
    }

    #[test]
    fn pass_k_goes_up_to_the_least_number_of_trials() {
        assert_eq!(pass(&[(2, 4), (2, 2), (0, 0)]), [0.75, (1.0 / 6.0 + 1.0) / 2.0]);
    }

    #[test]
    fn tasks_that_never_repeat_give_no_pass_k() {
        assert!(pass(&[(1, 1), (0, 1)]).is_empty());
    }
}
