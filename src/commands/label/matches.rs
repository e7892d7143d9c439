//! Finds the labels that match no run and the tools that were never seen, each with what was probably meant.

use std::collections::{BTreeSet, HashSet};

use callgauge_analyzer::sql::{one_of, quote};
use callgauge_analyzer::text::counted;
use callgauge_analyzer::timeline::nearest_id;
use callgauge_analyzer::{Engine, Result, did_you_mean};
use callgauge_collector::labels::Stated;
use callgauge_model::{Label, Redacted};
use callgauge_store::StoredIds;
use itertools::Itertools;

/// How many labels, and how many tools, get a note of their own.
const NOTED: usize = 10;
/// With more ids than this, reading them all is quicker than planning a query that lists them.
const LISTED_IDS: usize = 1000;

/// What the store has of the names that some labels use.
pub struct Known {
    forms: StoredIds,
    runs: HashSet<String>,
    tasks: HashSet<String>,
    tools: HashSet<String>,
}

impl Known {
    pub async fn of(labels: &[Stated], engine: &Engine) -> Result<Self> {
        let forms = engine.stored_ids().await;
        let catalog = engine.snapshot().catalog();
        let offered = catalog.toolsets.values().flat_map(|set| &set.tools).map(|(name, _)| name);
        let defined = catalog.definitions.values().map(|definition| &definition.tool);
        let mut tools: HashSet<_> = offered.chain(defined).map(Redacted::to_string).collect();
        let (runs, tasks, called) = tokio::try_join!(
            stored_ids(engine, "run_id", labels.iter().flat_map(|label| &label.run_id).collect(), &forms),
            stored_ids(engine, "task_id", labels.iter().flat_map(|label| &label.task_id).collect(), &forms),
            values(engine, "SELECT DISTINCT tool AS value FROM calls".into()),
        )?;
        tools.extend(called);
        Ok(Self { forms, runs, tasks, tools })
    }

    /// The form in which a stored run has `id`, as its own or as its task's.
    pub fn stored_id(&self, id: &str, of_task: bool) -> Option<String> {
        let stored = if of_task { &self.tasks } else { &self.runs };
        if stored.contains(id) { Some(id.into()) } else { self.forms.of(id).into_iter().find(|id| stored.contains(id)) }
    }

    /// Spells each tool as the traces do, where only one tool has its name in another letter case.
    pub fn mend_letter_case(&self, labels: &mut [Stated]) -> Vec<String> {
        let spellings = self.tools.iter().into_group_map_by(|tool| tool.to_lowercase());
        let mut mended = BTreeSet::new();
        for Stated { expected_tools, allowed_tools, forbidden_tools, expected_calls, .. } in labels {
            let listed = expected_tools.iter_mut().chain([allowed_tools, forbidden_tools]).flatten();
            for tool in listed.chain(expected_calls.iter_mut().map(|call| &mut call.tool)) {
                if let Some([only]) = spellings.get(&tool.to_lowercase()).map(Vec::as_slice)
                    && *only != tool
                {
                    mended.insert(format!("Read the tool `{tool}` as `{only}`."));
                    tool.clone_from(only);
                }
            }
        }
        mended.into_iter().take(NOTED).collect()
    }

    /// `labels` come with their lines.
    pub async fn notes_on(&self, labels: &[(usize, Label)], engine: &Engine) -> Result<Vec<String>> {
        let of_runs = labels.iter().map(|(_, label)| label).filter(|label| label.run_id.is_some());
        let assigned: HashSet<_> = of_runs.flat_map(|label| &label.task_id).collect();
        let miss = |label: &Label| match (&label.run_id, &label.task_id) {
            (Some(run), _) if !self.runs.contains(run.as_str()) => Some(("run_id", run.clone())),
            (None, Some(task)) if !self.tasks.contains(task.as_str()) && !assigned.contains(task) => {
                Some(("task_id", task.clone()))
            }
            _ => None,
        };
        let unmatched: Vec<_> = labels.iter().filter_map(|(line, label)| Some((line, miss(label)?))).collect();
        let mut notes = Vec::new();
        for (line, (column, id)) in unmatched.iter().take(NOTED) {
            notes.push(format!("line {line}: no run has the {column} `{id}`{}", suggestion(engine, column, id).await?));
        }
        if !unmatched.is_empty() {
            notes.push(format!("Kept {} for runs that may still arrive.", counted(unmatched.len() as u64, "label")));
        }

        let named = labels.iter().flat_map(|(line, label)| tools_of(label).map(move |tool| (line, tool)));
        let unseen: Vec<_> =
            named.filter(|(_, tool)| !self.tools.contains(*tool)).unique_by(|(_, tool)| *tool).collect();
        notes.extend(unseen.iter().take(NOTED).map(|(line, tool)| {
            let suggestion = did_you_mean(tool, self.tools.iter().map(String::as_str));
            format!("line {line}: the tool `{tool}` was never called or offered{suggestion}")
        }));
        if unseen.len() > NOTED {
            notes.push(format!("{} were never called or offered.", counted(unseen.len() as u64, "tool")));
        }
        Ok(notes)
    }
}

fn tools_of(label: &Label) -> impl Iterator<Item = &str> {
    let listed = label.expected_tools.iter().chain([&label.allowed_tools, &label.forbidden_tools]).flatten();
    listed.chain(label.expected_calls.iter().map(|call| &call.tool)).map(Redacted::as_str)
}

/// Those of `ids` that a run has, in whichever form it is stored. Other ids may be among them.
async fn stored_ids(engine: &Engine, column: &str, ids: Vec<&String>, forms: &StoredIds) -> Result<HashSet<String>> {
    let spellings = ids.iter().flat_map(|id| forms.of(id));
    let spellings = spellings.unique().take(LISTED_IDS + 1).collect_vec();
    let condition = match spellings.len() {
        0 => return Ok(HashSet::new()),
        1..=LISTED_IDS => one_of(column, spellings.iter().map(String::as_str)),
        _ => "true".into(),
    };
    values(engine, format!("SELECT DISTINCT {column} AS value FROM runs WHERE {condition}")).await
}

async fn suggestion(engine: &Engine, column: &str, id: &str) -> Result<String> {
    let literal = quote(id);
    if column == "run_id" {
        let of_trace = values(engine, format!("SELECT run_id AS value FROM runs WHERE trace_id = {literal} LIMIT 1"));
        if let Some(run) = of_trace.await?.iter().next() {
            return Ok(format!("; that is a trace of the run `{run}`"));
        }
    }
    nearest_id(engine, column, id).await
}

async fn values(engine: &Engine, sql: String) -> Result<HashSet<String>> {
    Ok(engine.texts(&sql).await?.into_iter().collect())
}
