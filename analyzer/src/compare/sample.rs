//! What a slice's runs add up to, task by task: all that a comparison needs of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::change::Observed;
use crate::metrics::{self, Adder, Clusters, Dimension, EachRate};
use crate::{Engine, Filter, Result};
use callgauge_derive::tally::{CallCounts, RunFacts};

/// Something for each of the four numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Four<T> {
    pub argument_validity: T,
    pub recovery: T,
    pub selection_accuracy: T,
    pub task_success: T,
}

/// One of the four numbers.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Number {
    ArgumentValidity,
    Recovery,
    SelectionAccuracy,
    TaskSuccess,
}

impl Number {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn title(self) -> &'static str {
        match self {
            Self::ArgumentValidity => "Argument validity",
            Self::Recovery => "Recovery",
            Self::SelectionAccuracy => "Selection accuracy",
            Self::TaskSuccess => "Task success",
        }
    }
}

impl<T> Four<T> {
    pub fn from_fn(mut each: impl FnMut(Number) -> T) -> Self {
        Self {
            argument_validity: each(Number::ArgumentValidity),
            recovery: each(Number::Recovery),
            selection_accuracy: each(Number::SelectionAccuracy),
            task_success: each(Number::TaskSuccess),
        }
    }

    pub fn get(&self, number: Number) -> &T {
        match number {
            Number::ArgumentValidity => &self.argument_validity,
            Number::Recovery => &self.recovery,
            Number::SelectionAccuracy => &self.selection_accuracy,
            Number::TaskSuccess => &self.task_success,
        }
    }
}

/// Some runs, each as a cluster of its own.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Runs {
    pub runs: u64,
    #[serde(flatten)]
    pub trials: Four<Clusters>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    pub tasks: BTreeMap<String, Runs>,
    pub without_task: Runs,
}

impl Sample {
    pub async fn of(engine: &Engine, filter: &Filter) -> Result<Self> {
        Ok(Self::each(engine, filter, &[]).await?.into_values().next().unwrap_or_default())
    }

    /// Calls whose tool has no name are left out.
    pub async fn by_tool(engine: &Engine, filter: &Filter) -> Result<BTreeMap<String, Self>> {
        let samples = Self::each(engine, filter, &[Dimension::Tool]).await?;
        Ok(samples.into_iter().filter_map(|(tool, sample)| Some((tool?, sample))).collect())
    }

    async fn each(engine: &Engine, filter: &Filter, by: &[Dimension]) -> Result<BTreeMap<Option<String>, Self>> {
        let counted = metrics::Counted::by_task_id(engine, filter, by).await?;
        Ok(counted.add_up()?.map(|(key, sample)| (key.first().copied().flatten().map(str::to_owned), sample)).collect())
    }

    /// Runs with no task first, then each task's.
    pub fn parts(&self) -> impl Iterator<Item = (Option<&str>, &Runs)> {
        [(None, &self.without_task)].into_iter().chain(self.tasks.iter().map(|(task, runs)| (Some(&**task), runs)))
    }

    /// Counts every run as one with no task.
    pub fn forget_tasks(&mut self) {
        for part in std::mem::take(&mut self.tasks).into_values() {
            let Runs { runs, trials } = self.without_task;
            let trials = Four::from_fn(|number| *trials.get(number) + *part.trials.get(number));
            self.without_task = Runs { runs: runs + part.runs, trials };
        }
    }

    pub fn runs(&self) -> u64 {
        self.parts().map(|(_, part)| part.runs).sum()
    }

    pub fn observed(&self, number: Number) -> Observed<'_> {
        self.parts().map(|(task, part)| (task, *part.trials.get(number))).collect()
    }
}

impl Adder<'_> for Sample {
    fn add(&mut self, task: Option<&str>, calls: &CallCounts, run: &RunFacts, times: u64) {
        let part = task.map_or(&mut self.without_task, |task| self.tasks.entry(task.to_owned()).or_default());
        let (trials, sums) = (EachRate::of(calls, run), &mut part.trials);
        sums.argument_validity.add(trials.argument_validity, times);
        sums.recovery.add(trials.recovery, times);
        sums.selection_accuracy.add(trials.selection_accuracy, times);
        sums.task_success.add(trials.task_success, times);
        part.runs += times;
    }
}
