//! The detector on two slices of runs, as a series of two steps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::counts::{Counts, Place, Subject};
use super::detect::History;
use super::read;
use super::renames::{Rename, renames};
use super::row::Regression;
use super::totals::Totals;
use crate::metrics::Dimension;
use crate::{Aliases, Engine, Filter, Result};

/// What a slice of runs adds up to, for each tool and measure. A saved baseline holds one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Slice(Vec<Entry>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    subject: Subject,
    #[serde(flatten)]
    totals: Totals,
}

impl Slice {
    pub async fn of(engine: &Engine, filter: &Filter) -> Result<Self> {
        let groups = read::counts(&engine.with_periods(|_| 0)?, filter, &[]).await?;
        Ok(Self::pooled(groups.into_values().map(|counts| (counts, 1.0))))
    }

    /// The same, where each run counts as often as `weight` says for its task. A task without one is left out.
    pub async fn weighted(
        engine: &Engine,
        filter: &Filter,
        weight: impl Fn(Option<&str>) -> Option<f64>,
    ) -> Result<Self> {
        let tasks = read::counts(&engine.with_periods(|_| 0)?, filter, &[Dimension::Task]).await?;
        Ok(Self::pooled(tasks.into_iter().filter_map(|(task, counts)| Some((counts, weight(task[0].as_deref())?)))))
    }

    fn pooled(parts: impl Iterator<Item = (Counts, f64)>) -> Self {
        let mut sums = BTreeMap::<Subject, Totals>::new();
        for (counts, weight) in parts {
            for (subject, steps) in counts.0 {
                *sums.entry(subject).or_default() += steps.into_values().sum::<Totals>().weighted(weight);
            }
        }
        Self(sums.into_iter().map(|(subject, totals)| Entry { subject, totals }).collect())
    }

    /// Whether real runs can have these sums. Those that come from a file may not.
    pub fn is_possible(&self) -> bool {
        self.0.iter().all(|entry| entry.totals.is_possible())
    }

    /// The same sums, under the names that the tools have now.
    pub fn renamed(&self, aliases: &Aliases) -> Self {
        let mut entries = self.0.clone();
        for tool in entries.iter_mut().filter_map(|entry| entry.subject.tool.as_mut()) {
            *tool = aliases.current(tool).to_owned();
        }
        Self(entries)
    }

    fn before(&self, later: &Self) -> Counts {
        let mut counts = Counts::default();
        for (step, slice) in (0..).zip([self, later]) {
            slice.0.iter().for_each(|entry| counts.add(entry.subject.clone(), step, entry.totals));
        }
        counts
    }

    /// What is worse here than in `baseline`, the most harmful first.
    pub fn regressions_from(&self, baseline: &Self) -> Vec<Regression> {
        let places = [(Place::default(), baseline.before(self))].into();
        let rows = History { places, changes: Vec::new(), from: 0 }.regressions();
        rows.into_iter().map(|row| Regression { since: None, ..row }).collect()
    }

    pub fn renames_from(&self, baseline: &Self) -> Vec<Rename> {
        renames(&baseline.before(self))
    }
}
