//! What the runs of one service, or of one slice, add up to: for each tool and measure, step by step.

use std::collections::BTreeMap;

use callgauge_store::NO_TEAM;
use serde::{Deserialize, Serialize};

use super::measure::Measure;
use super::totals::Totals;
use crate::Filter;
use crate::changes::Change;
use crate::metrics::Clusters;

/// Where runs come from. Each place is judged against its own past.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Place {
    /// The team, or `-` for none. It is absent in a store with no teams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    pub service: Option<String>,
    pub environment: Option<String>,
}

impl Place {
    /// `payments / production / shop`, or as much of that as is known.
    pub fn name(&self) -> String {
        let team = self.team.iter().filter(|team| *team != NO_TEAM);
        itertools::join(team.chain(&self.environment).chain(&self.service), " / ")
    }

    /// Whether the change was made here.
    pub(super) fn has(&self, change: &Change) -> bool {
        (&change.team, &change.service, &change.environment) == (&self.team, &self.service, &self.environment)
    }

    /// Those of the filter's runs that come from here.
    pub fn narrow(&self, filter: &Filter) -> Filter {
        let [service, environment] =
            [&self.service, &self.environment].map(|name| Vec::from_iter(name.as_deref().map(crate::exactly)));
        let mut filter = Filter { team: Vec::from_iter(self.team.clone()), service, environment, ..filter.clone() };
        for (column, value) in [("service", &self.service), ("environment", &self.environment)] {
            if value.is_none() {
                filter = filter.and(&format!("{column} IS NULL"));
            }
        }
        filter
    }
}

/// What one series is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Subject {
    /// Null for the whole agent.
    pub tool: Option<String>,
    #[schema(inline)]
    pub measure: Measure,
    /// Which ending, or the new error's template. Null for the other measures.
    pub detail: Option<String>,
}

impl Subject {
    pub fn new(tool: Option<&str>, measure: Measure) -> Self {
        Self { tool: tool.map(str::to_owned), measure, detail: None }
    }
}

/// Sums by the start of their step.
pub type ByStep = BTreeMap<i64, Totals>;

/// A subject with a `detail` holds only the runs that show it. The same subject without one holds all that could have.
#[derive(Clone, Debug, Default)]
pub struct Counts(pub BTreeMap<Subject, ByStep>);

impl Counts {
    pub fn add(&mut self, subject: Subject, step: i64, totals: Totals) {
        if totals.trials.count() > 0.0 || !totals.amounts.is_empty() {
            *self.0.entry(subject).or_default().entry(step).or_default() += totals;
        }
    }

    /// The steps in which the subject has something to count, in order.
    pub fn series(&self, subject: &Subject) -> Vec<(i64, Totals)> {
        let none = ByStep::new();
        let own = self.0.get(subject).unwrap_or(&none);
        if subject.detail.is_none() {
            let is_measured = |totals: &Totals| !(subject.measure.is_amount() && totals.amounts.is_empty());
            let steps = own.iter().filter(|(_, totals)| is_measured(totals) && totals.runs() > 0.0);
            return steps.map(|(start, totals)| (*start, *totals)).collect();
        }
        let all = self.0.get(&Subject { detail: None, ..subject.clone() }).into_iter().flatten();
        let among = |(start, all): (&i64, &Totals)| {
            let own = own.get(start).copied().unwrap_or_default();
            (*start, Totals { trials: Clusters::of_single_trials(own.trials.hits(), &all.trials), ..own })
        };
        all.map(among).collect()
    }

    /// Each tool with its series of `measure`.
    pub fn of_tools(&self, measure: Measure) -> impl Iterator<Item = (&str, &ByStep)> {
        let wanted = self.0.iter().filter(move |(subject, _)| subject.measure == measure && subject.detail.is_none());
        wanted.filter_map(|(subject, steps)| Some((subject.tool.as_deref()?, steps)))
    }
}
