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
        Self::of(engine, baseline, candidate, Some(settings)).await
    }

    /// The same for much less work.
    pub async fn without_findings(engine: &Engine, baseline: &Filter, candidate: &Filter) -> Result<Self> {
        Self::of(engine, baseline, candidate, None).await
    }

    async fn of(
        engine: &Engine,
        baseline: &Filter,
        candidate: &Filter,
        settings: Option<&advice::Settings>,
    ) -> Result<Self> {
        let (before, after) =
            (slice(engine, "baseline", baseline).await?, slice(engine, "candidate", candidate).await?);
        let findings = async {
            let Some(settings) = settings else { return Ok(Vec::new()) };
            let findings = findings::find(engine, [baseline, candidate], settings).await?;
            findings::compare(engine, findings, [(baseline, &before), (candidate, &after)]).await
        };
        let (findings, tools_before, tools_after, overlap) = tokio::try_join!(
            findings,
            Sample::by_tool(engine, baseline),
            Sample::by_tool(engine, candidate),
            overlap(engine, baseline, candidate),
        )?;
        let (runs, tools) = ([before.runs(), after.runs()], by_tool(tools_before, tools_after));
        let shared_tasks = before.tasks.keys().filter(|task| after.tasks.contains_key(*task)).count() as u64;
        let has_few_tasks = change::has_few_tasks([&before, &after].map(|slice| slice.parts().map(|(task, _)| task)));
        let warnings = [
            (overlap > 0).then(|| {
                format!("The slices overlap: both hold the same {}, which hides differences.", counted(overlap, "run"))
            }),
            mix::of_tasks(&before, &after),
            mix::of_tools(&tools, runs),
            has_few_tasks.then(|| {
                format!("With only {}, the intervals say nothing of other tasks.", counted(shared_tasks, "task"))
            }),
        ];
        Ok(Self {
            baseline_runs: runs[0],
            candidate_runs: runs[1],
            shared_tasks,
            numbers: Four::between(&before, &after),
            warnings: warnings.into_iter().flatten().collect(),
            tools,
            findings,
        })
    }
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
                format!("SELECT {column} FROM merged.runs GROUP BY {column} ORDER BY max(_last) DESC, {column}");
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
        "SELECT coalesce(sum(_rows), 0) AS runs FROM merged.runs WHERE {} AND {}",
        baseline.on_runs(),
        candidate.on_runs()
    );
    Ok(engine.rows::<Row>(&sql).await?.pop().map_or(0, |row| row.runs))
}

fn by_tool(baseline: BTreeMap<String, Sample>, candidate: BTreeMap<String, Sample>) -> Vec<ToolChange> {
    let none = Sample::default();
    let compare = |tool: &String| {
        let [before, after] = [&baseline, &candidate].map(|samples| samples.get(tool).unwrap_or(&none));
        let (baseline_runs, candidate_runs) = (before.runs(), after.runs());
        ToolChange { tool: tool.clone(), baseline_runs, candidate_runs, numbers: Four::between(before, after) }
    };
    let tools = baseline.keys().merge(candidate.keys()).dedup().map(compare);
    tools.sorted_by_key(|tool| Reverse(tool.baseline_runs + tool.candidate_runs)).collect()
}
