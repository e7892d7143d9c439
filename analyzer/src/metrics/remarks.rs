//! What is said beside each of the four numbers, in a terminal and on the page.

use itertools::Itertools;

use super::{Numbers, Rate};
use crate::compare::Number;
use crate::text::percent;

/// A rate that a report leads with.
pub struct Headline<'a> {
    pub title: &'static str,
    pub rate: &'a Rate,
    pub remarks: Vec<String>,
}

impl Numbers {
    /// Whether no run has a verdict, and none says which tools were right.
    pub fn lacks_ground_truth(&self) -> bool {
        self.selection_accuracy.total + self.task_success.total + self.success_under_faults.total == 0
    }

    /// The four numbers. Without ground truth two of them are empty, and rates that need none take their place.
    pub fn headlines(&self) -> Vec<Headline<'_>> {
        let of = |&number: &Number| Headline {
            title: number.title(),
            rate: self.rate(number),
            remarks: self.remarks(number),
        };
        if !self.lacks_ground_truth() {
            return Number::ALL.iter().map(of).collect();
        }
        let known = [
            ("Failed calls", &self.failure_rate, say("% of calls name an offered tool", &self.names_an_offered_tool)),
            ("Completed runs", &self.completed, Some("ended without an error, which is not success".into())),
        ];
        let known = known.into_iter().filter(|(_, rate, _)| rate.total > 0);
        let known = known.map(|(title, rate, remark)| Headline { title, rate, remarks: Vec::from_iter(remark) });
        [Number::ArgumentValidity, Number::Recovery].iter().map(of).chain(known).collect()
    }

    pub fn rate(&self, number: Number) -> &Rate {
        match number {
            Number::ArgumentValidity => &self.argument_validity,
            Number::Recovery => &self.recovery,
            Number::SelectionAccuracy => &self.selection_accuracy,
            Number::TaskSuccess => &self.task_success,
        }
    }

    pub fn remarks(&self, number: Number) -> Vec<String> {
        let remarks = match number {
            Number::ArgumentValidity => beside_validity(self),
            Number::Recovery => beside_recovery(self),
            Number::SelectionAccuracy => beside_selection(self),
            Number::TaskSuccess => beside_success(self),
        };
        remarks.into_iter().flatten().collect()
    }
}

/// `sentence` with the rate in place of `%`, where there is one.
fn say(sentence: &str, rate: &Rate) -> Option<String> {
    rate.rate.map(|rate| sentence.replace('%', &percent(rate, 0)))
}

fn beside_validity(numbers: &Numbers) -> Vec<Option<String>> {
    vec![say("% decided by a schema", &numbers.schema_checked), say("% of calls failed", &numbers.failure_rate)]
}

fn beside_recovery(numbers: &Numbers) -> Vec<Option<String>> {
    let unrecovered = numbers.unrecovered_per_100_runs.filter(|_| numbers.recovery.total > 0);
    vec![
        say("% at any later turn", &numbers.eventual_recovery),
        unrecovered.map(|failures| format!("{failures:.1} unrecovered per 100 runs")),
        say("% of runs have no failed call", &numbers.runs_without_failure),
    ]
}

fn beside_selection(numbers: &Numbers) -> Vec<Option<String>> {
    if numbers.selection_accuracy.total == 0 {
        let bound = say("upper bound: % of calls name an offered tool", &numbers.names_an_offered_tool);
        return vec![Some("needs labels: `callgauge label --help`".into()), bound];
    }
    vec![
        say("precision %", &numbers.selection_precision),
        say("recall %", &numbers.selection_recall),
        say("% of runs make no mistake", &numbers.runs_without_selection_mistake),
        labelled(numbers),
    ]
}

fn labelled(numbers: &Numbers) -> Option<String> {
    let how = if numbers.randomly_labelled_runs == numbers.labelled_runs { ", at random" } else { "" };
    let share = numbers.labelled_runs as f64 / numbers.runs as f64;
    (numbers.labelled_runs > 0).then(|| format!("{} labelled{how}", percent(share, 0)))
}

fn beside_success(numbers: &Numbers) -> Vec<Option<String>> {
    let under_faults = say("% under injected faults", &numbers.success_under_faults).map(|said| {
        let last = numbers.pass_k_under_faults.iter().zip(1..).skip(1).last();
        said + &last.map(|(pass, k)| format!(", pass^{k} {}", percent(*pass, 0))).unwrap_or_default()
    });
    if numbers.task_success.total == 0 {
        let completed = say("% of runs completed, which is not success", &numbers.completed);
        return vec![under_faults.or(Some("needs labels or `callgauge.run.success`".into())), completed];
    }
    let with = say("% with an unrecovered failure", &numbers.success_with_unrecovered);
    let without = with.as_ref().and(say("% without", &numbers.success_without_unrecovered));
    let pass_k = numbers.pass_k.iter().zip(1..).filter(|(_, k)| [2, 4, 8].contains(k));
    let pass_k = pass_k.map(|(pass, k)| Some(format!("pass^{k} {}", percent(*pass, 0))));
    let compounding = Some(with.into_iter().chain(without).join(", ")).filter(|said| !said.is_empty());
    let labelled = labelled(numbers).filter(|_| numbers.selection_accuracy.total == 0);
    [compounding].into_iter().chain(pass_k).chain([labelled, under_faults]).collect()
}
