//! Two slices of runs, side by side: whether each number moved, overall, by tool and by finding.

mod change;
mod findings;
mod mix;
mod sample;
#[cfg(test)]
mod simulation;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(crate) use change::Observed;
pub use change::{Change, Verdict};
pub use findings::FindingChange;
use itertools::Itertools;
pub use mix::ToolChange;
pub use sample::{Four, Number, Runs, Sample};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::regressions::{Measure, Regression, Rename, Slice};
use crate::text::{count, counted};
use crate::{Engine, Error, Filter, Result, advice};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Comparison {
    pub baseline_runs: u64,
    pub candidate_runs: u64,
    /// The tasks that both slices hold. The intervals pair their runs.
    pub shared_tasks: u64,
    #[serde(flatten)]
    pub numbers: Four<Change>,
    /// What the reader must know before trusting the verdicts.
    pub warnings: Vec<String>,
    /// What is worse in the candidate, over all tools and measures, the most harmful first.
    pub regressions: Vec<Regression>,
    /// The most used first.
    pub tools: Vec<ToolChange>,
    pub findings: Vec<FindingChange>,
}

impl Four<Change> {
    /// The four numbers alone, without tools, findings and warnings.
    pub fn between(baseline: &Sample, candidate: &Sample) -> Self {
        Self::from_fn(|number| Change::between(&baseline.observed(number), &candidate.observed(number)))
    }
}

impl Comparison {
    /// A slice that holds no run is an [`Error::Parameter`] named `baseline` or `candidate`.
    pub async fn new(
        engine: &Engine,
        baseline: &Filter,
        candidate: &Filter,
        settings: &advice::Settings,
    ) -> Result<Self> {
        let samples = samples(engine, baseline, candidate).await?;
        let findings = async {
            let findings = findings::find(engine, [baseline, candidate], settings).await?;
            findings::compare(engine, findings, [(baseline, &samples[0]), (candidate, &samples[1])]).await
        };
        let (findings, tools_before, tools_after, before, after, overlap) = tokio::try_join!(
            findings,
            Sample::by_tool(engine, baseline),
            Sample::by_tool(engine, candidate),
            Box::pin(Slice::of(engine, baseline)),
            Box::pin(Slice::of(engine, candidate)),
            overlap(engine, baseline, candidate),
        )?;
        let (regressions, mut whole) = (after.regressions_from(&before), Self::of_samples(&samples));
        let moved = [(Verdict::Worse, &regressions[..]), (Verdict::Better, &before.regressions_from(&after)[..])];
        let tools = by_tool(tools_before, tools_after, moved);
        whole.warnings.extend((overlap > 0).then(|| {
            format!("The slices overlap: both hold the same {}, which hides differences.", counted(overlap, "run"))
        }));
        whole.warnings.extend(mix::of_tools(&tools, [whole.baseline_runs, whole.candidate_runs]));
        whole.warnings.extend(after.renames_from(&before).iter().map(Rename::sentence));
        Ok(Self { regressions, tools, findings, ..whole })
    }

    /// Only the four numbers, for much less work.
    pub async fn overall(engine: &Engine, baseline: &Filter, candidate: &Filter) -> Result<Self> {
        Ok(Self::of_samples(&samples(engine, baseline, candidate).await?))
    }

    fn of_samples([before, after]: &[Sample; 2]) -> Self {
        let shared_tasks = before.tasks.keys().filter(|task| after.tasks.contains_key(*task)).count() as u64;
        let has_few_tasks = change::has_few_tasks([before, after].map(|slice| slice.parts().map(|(task, _)| task)));
        let few_tasks = has_few_tasks
            .then(|| format!("With only {}, the intervals say nothing of other tasks.", counted(shared_tasks, "task")));
        Self {
            baseline_runs: before.runs(),
            candidate_runs: after.runs(),
            shared_tasks,
            numbers: Four::between(before, after),
            warnings: mix::of_tasks(before, after).into_iter().chain(few_tasks).collect(),
            regressions: Vec::new(),
            tools: Vec::new(),
            findings: Vec::new(),
        }
    }
}

impl From<Number> for Measure {
    fn from(number: Number) -> Self {
        match number {
            Number::ArgumentValidity => Self::ArgumentValidity,
            Number::Recovery => Self::Recovery,
            Number::SelectionAccuracy => Self::SelectionAccuracy,
            Number::TaskSuccess => Self::TaskSuccess,
        }
    }
}

async fn samples(engine: &Engine, baseline: &Filter, candidate: &Filter) -> Result<[Sample; 2]> {
    Ok([slice(engine, "baseline", baseline).await?, slice(engine, "candidate", candidate).await?])
}

impl Change {
    /// The change and its interval in percentage points: `+12.5` and `+3.0 to +21.9`.
    pub fn in_points(&self) -> Option<(String, String)> {
        let points = |share: f64| format!("{:+.1}", share * 100.0);
        Some((points(self.change?), format!("{} to {}", points(self.low?), points(self.high?))))
    }
}

/// The runs that `filter` picks, which must be some. Errors carry the slice's `name`.
async fn slice(engine: &Engine, name: &str, filter: &Filter) -> Result<Sample> {
    let sample = Sample::of(engine, filter).await.map_err(|error| match error {
        Error::Sql(problem) => Error::parameter(name, problem),
        other => other,
    })?;
    if sample.runs() > 0 {
        return Ok(sample);
    }
    Err(Error::parameter(name, why_empty(engine, filter).await?))
}

/// That `filter` picks no run, and what might have been meant.
pub(crate) async fn why_empty(engine: &Engine, filter: &Filter) -> Result<String> {
    let mut problem = vec!["no run matches".to_owned()];
    problem.extend(filter.misses(engine, false).await?);
    problem.extend(values_named_in(engine, filter.condition.as_deref().unwrap_or_default()).await?);
    Ok(problem.join(". "))
}

/// The values that runs have in each of the usual columns that a condition mentions.
async fn values_named_in(engine: &Engine, condition: &str) -> Result<Vec<String>> {
    const SHOWN: usize = 8;
    let mut sentences = Vec::new();
    for column in ["version", "model", "environment", "service", "agent"] {
        if condition.to_lowercase().contains(column) {
            let latest_first =
                format!("SELECT {column} FROM rolled.runs GROUP BY {column} ORDER BY max(_last) DESC, {column}");
            let values = engine.texts(&latest_first).await?;
            let more = values.len().saturating_sub(SHOWN) as u64;
            let more = if more > 0 { format!(" and {} more", count(more)) } else { String::new() };
            sentences.push(match values.iter().take(SHOWN).map(|value| crate::sql::quote(value)).join(", ") {
                none if none.is_empty() => format!("No run records its {column}"),
                values => format!("Runs have the {column} {values}{more}"),
            });
        }
    }
    Ok(sentences)
}

async fn overlap(engine: &Engine, baseline: &Filter, candidate: &Filter) -> Result<u64> {
    #[derive(Deserialize)]
    struct Row {
        runs: u64,
    }
    let sql = format!(
        "SELECT coalesce(sum(_rows), 0) AS runs FROM rolled.runs WHERE {} AND {}",
        baseline.on_runs(),
        candidate.on_runs()
    );
    Ok(engine.rows::<Row>(&sql).await?.pop().map_or(0, |row| row.runs))
}

/// Among many tools some intervals leave out zero by chance, so the verdicts are those of the detector, in `moved`.
fn by_tool(
    baseline: BTreeMap<String, Sample>,
    candidate: BTreeMap<String, Sample>,
    moved: [(Verdict, &[Regression]); 2],
) -> Vec<ToolChange> {
    let none = Sample::default();
    let compare = |tool: &String| {
        let [before, after] = [&baseline, &candidate].map(|samples| samples.get(tool).unwrap_or(&none));
        let (baseline_runs, candidate_runs) = (before.runs(), after.runs());
        let changes = Four::between(before, after);
        let numbers = Four::from_fn(|number| {
            let is_this =
                |row: &Regression| row.subject.tool.as_ref() == Some(tool) && row.subject.measure == number.into();
            let verdict = moved.iter().find(|(_, rows)| rows.iter().any(is_this)).map(|(verdict, _)| *verdict);
            Change { verdict: verdict.unwrap_or_default(), ..*changes.get(number) }
        });
        ToolChange { tool: tool.clone(), baseline_runs, candidate_runs, numbers }
    };
    let tools = baseline.keys().merge(candidate.keys()).dedup().map(compare);
    tools.sorted_by_key(|tool| Reverse(tool.baseline_runs + tool.candidate_runs)).collect()
}
