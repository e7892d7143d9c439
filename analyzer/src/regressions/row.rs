//! A regression as plain data. The terminal, the gate, the API, the page and notifications all show this.

use serde::Serialize;
use utoipa::ToSchema;

use super::counts::{Place, Subject};
use super::measure::Measure;
use super::series::Rise;
use crate::text::{count, counted, duration, minute, percent};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Regression {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub subject: Subject,
    /// The value until it changed: a share from 0 to 1, milliseconds, bytes or tokens.
    pub before: f64,
    /// The value now.
    pub after: f64,
    /// When it began, in epoch milliseconds. Null where two slices are compared.
    pub since: Option<i64>,
    /// The version, model, prompt or definition that changed then. Null if none did.
    pub cause: Option<String>,
    /// How many calls it has affected since then: the bad ones for a rate, and all of them for a latency or a size. For a
    /// measure of runs, it counts the calls of the affected runs.
    pub calls_affected: u64,
    /// The calls, first failures, choices or runs that were counted since then.
    pub total: u64,
    /// What got worse, in a sentence.
    pub text: String,
    /// When the runs that give `before` start, in epoch milliseconds.
    #[serde(skip)]
    pub(super) baseline_start: Option<i64>,
}

impl Regression {
    /// `is_new` says that the tool has no past of its own, so that `before` is that of the other tools.
    pub(super) fn new(place: &Place, subject: &Subject, rise: &Rise, is_new: bool) -> Self {
        let [before, after] = subject.measure.values(&rise.before, &rise.now);
        let mut row = Self {
            place: place.clone(),
            subject: subject.clone(),
            before,
            after,
            since: None,
            cause: None,
            calls_affected: rise.since.calls.round() as u64,
            total: rise.since.trials.total().round() as u64,
            text: String::new(),
            baseline_start: None,
        };
        row.text = row.sentence(is_new);
        row
    }

    fn sentence(&self, is_new: bool) -> String {
        let Subject { tool, measure, detail } = &self.subject;
        let shown = |value: f64| match measure {
            Measure::Latency => duration(value),
            Measure::ResultSize | Measure::Tokens => count(value.round() as u64),
            _ => percent(value, usize::from(value > 0.0 && value < 1.0 && !(0.1..=0.9).contains(&value))),
        };
        let (before, after, detail) = (shown(self.before), shown(self.after), detail.as_deref().unwrap_or_default());
        let (name, to) = tool.as_ref().map_or(("", String::new()), |tool| (tool, format!(" to {tool}")));
        match measure {
            Measure::FailureRate if is_new => {
                format!("{name} is new and fails in {after} of calls, where other tools failed in {before}")
            }
            Measure::FailureRate => format!("{after} of calls{to} fail, up from {before}"),
            Measure::ArgumentValidity => format!("{after} of calls{to} have valid arguments, down from {before}"),
            Measure::Recovery => format!("{after} of failed calls{to} are fixed by the next try, down from {before}"),
            Measure::TaskSuccess => format!("{after} of runs succeed, down from {before}"),
            Measure::SelectionAccuracy => format!("{after} of choices of tool are right, down from {before}"),
            Measure::Latency => format!("{name} takes {after} a call, up from {before}"),
            Measure::ResultSize => format!("{name} returns {after} bytes a call, up from {before}"),
            Measure::Tokens => format!("A run uses {after} tokens, up from {before}"),
            Measure::Ending => format!("{after} of runs end in {detail}, up from {before}"),
            Measure::NewError => format!("{name} has a new error in {after} of the runs that call it: \"{detail}\""),
        }
    }

    /// When it began, with which change, and how many calls it has affected.
    pub fn details(&self) -> String {
        let (since, calls) = (minute(self.since.unwrap_or_default()), counted(self.calls_affected, "call"));
        match &self.cause {
            Some(cause) => format!("It began at {since} with {cause}, and has affected {calls}."),
            None => format!("It began around {since}, when no release was seen, and has affected {calls}."),
        }
    }
}
