//! A candidate with its rows, and the harm that it is ranked by.

use super::candidate::{Candidate, Check};
use super::cost::Cost;
use super::matched::{MatchedRow, MatchedRows};
use super::pattern::Pattern;
use super::problem::Problem;
use super::survey::Survey;
use super::threshold::ratio;

/// How much of a failed run is put down to a defect that ended it, that it did not recover from, or that it only shows.
const BLAME: [f64; 3] = [1.0, 0.5, 0.25];
/// The same for a run with no verdict, which may well have succeeded.
const BLAME_WITHOUT_VERDICT: [f64; 3] = [1.0, 0.5, 0.05];
/// A comparison with controls counts as much as that blame once its standard error is this small.
const EVEN_ERROR: f64 = 0.1;
/// What wasting one run's tokens is worth, in lost runs.
const TOKENS_OF_A_RUN: f64 = 0.15;

/// Commands read whatever a task brings with it, so a secret that they show in fewer tasks may be a fixture.
pub const FIXTURE_TASKS: u64 = 5;
const MIN_TASKS: u64 = 3;
/// What shows in this share of all runs matters, however few the tasks.
const WIDESPREAD: f64 = 0.25;
/// A model is free of a defect if it shows it this many times less often than the one that shows it most.
const RARER: f64 = 5.0;
/// The models that are free of it must have had the chances for this many.
const DUE: f64 = 10.0;

pub struct Scored {
    pub pattern: &'static Pattern,
    pub candidate: Candidate,
    pub matched: MatchedRows,
    pub resolved: bool,
    pub symptoms: Vec<String>,
}

impl Scored {
    /// `None` where the candidate's own rows fall short of its threshold or its checks.
    pub fn new(
        survey: &Survey<'_>,
        pattern: &'static Pattern,
        mut candidate: Candidate,
        matched: MatchedRows,
    ) -> Option<Self> {
        let runs = matched.runs();
        candidate.count = if candidate.base.is_runs() { runs } else { matched.rows() };
        let resolved = survey.timeline.has_stopped(&candidate, &matched, survey.totals(candidate.tool.as_deref()));
        if pattern.problem == Some(Problem::SecretExposed) && may_be_a_fixture(survey, &matched) {
            candidate.leads = false;
            candidate.facts.push("So few tasks show it that it may be their fixture.".to_owned());
        }
        let stands = candidate.threshold.is_met(candidate.count, candidate.base.total, runs);
        let scored = Self { pattern, candidate, matched, resolved, symptoms: Vec::new() };
        (stands && scored.candidate.checks.iter().all(|&check| scored.passes(check, survey, runs))).then_some(scored)
    }

    fn passes(&self, check: Check, survey: &Survey<'_>, runs: u64) -> bool {
        match check {
            Check::OfRuns(threshold, among) => threshold.admits(runs, among),
            Check::ManyTasks => {
                self.matched.tasks().is_none_or(|tasks| tasks >= MIN_TASKS)
                    || ratio(runs, survey.runs.count) >= WIDESPREAD
            }
            Check::MostlyFail => survey.strata.mostly_fail(self.matched.by_cohort()),
            Check::SomeModels => !self.models(survey).is_empty(),
            Check::OftenOrSomeModels(share) => self.candidate.share() >= share || !self.models(survey).is_empty(),
        }
    }

    pub fn subject(&self) -> Option<String> {
        match (&self.candidate.tool, &self.candidate.parameter) {
            (None, None) => None,
            (tool, Some(parameter)) => Some(format!("{}.{parameter}", tool.as_deref().unwrap_or("*"))),
            (tool, None) => tool.clone(),
        }
    }

    pub fn id(&self) -> String {
        let kind = self.candidate.kind.as_ref().map(|kind| format!("/{kind}")).unwrap_or_default();
        format!("{}{kind}{}", self.pattern.id, self.subject().map(|subject| format!(":{subject}")).unwrap_or_default())
    }

    /// All the tools that it covers, with its own first and then those that show it most.
    pub fn tools(&self) -> Vec<&str> {
        let own = self.candidate.tool.as_deref();
        own.into_iter()
            .chain(self.matched.tools.ranked().map(|(tool, _)| tool).filter(|&tool| Some(tool) != own))
            .collect()
    }

    /// The models that show it, if others had their chances and do not.
    pub fn models(&self, survey: &Survey<'_>) -> Vec<&str> {
        let shown = &self.matched.models;
        let chances = survey.chances_by_model(&self.candidate.select.tools, self.candidate.base.is_runs());
        let rate = |model| shown.of(model) as f64 / chances.of(model).max(1) as f64;
        let highest = shown.ranked().filter(|(_, count)| count * 10 >= shown.total()).map(|(model, _)| rate(model));
        let highest = highest.fold(0.0, f64::max);
        let shows = |model| rate(model) * RARER > highest;
        // Events of one run are not independent, so they count as one.
        let runs_per_row = ratio(self.matched.runs(), self.matched.rows());
        let due = chances.ranked().filter(|(model, _)| !shows(model)).map(|(_, chances)| chances as f64 * highest);
        match due.sum::<f64>() * runs_per_row >= DUE {
            true => shown.ranked().map(|(model, _)| model).filter(|model| shows(model)).collect(),
            false => Vec::new(),
        }
    }

    pub fn cost(&self, survey: &Survey<'_>) -> Option<Cost> {
        survey.strata.cost(&self.matched.by_cohort().collect::<Vec<_>>()).filter(|_| !self.candidate.standing)
    }

    /// What it costs, counted in runs: the blame for its runs, corrected by their controls, and its wasted tokens.
    pub fn harm(&self, survey: &Survey<'_>) -> f64 {
        // No run fails because it saw a secret.
        if self.pattern.problem == Some(Problem::SecretExposed) && !self.candidate.leads {
            return 0.0;
        }
        // A run that makes many calls meets every rare fault, so one that takes more of a tool's calls is more to blame.
        let weight = if self.candidate.base.noun == "calls" { 0.5 + self.candidate.share() } else { 1.0 };
        let blame_for = |run: MatchedRow| {
            let [fatal, unrecovered, shown] = match run.success {
                Some(true) => [0.0; 3],
                Some(false) => BLAME,
                None => BLAME_WITHOUT_VERDICT,
            };
            let blame = if run.fatal { fatal } else { weight * if run.unrecovered { unrecovered } else { shown } };
            // Whole thousandths, so that the sum does not depend on the order of the runs.
            (blame * 1e3).round() as u64 * run.runs
        };
        let blame = self.matched.by_cohort().map(blame_for).sum::<u64>() as f64 / 1e3;
        let lost = self.cost(survey).map_or(blame, |cost| {
            let trust = EVEN_ERROR.powi(2) / (EVEN_ERROR.powi(2) + cost.error.powi(2));
            trust * cost.runs_lost() + (1.0 - trust) * blame
        });
        lost + TOKENS_OF_A_RUN
            * survey.share_of_tokens(self.matched.waste.sum().wasted_tokens)
            * survey.runs.count as f64
    }
}

fn may_be_a_fixture(survey: &Survey<'_>, secrets: &MatchedRows) -> bool {
    let is_in_a_workspace = secrets.tools.ranked().any(|(tool, _)| survey.runs_code(tool));
    secrets.tasks().is_some_and(|tasks| tasks == 1 || is_in_a_workspace && tasks < FIXTURE_TASKS)
}
