//! Finds the labels that match no run and the tools that were never seen, each with what was probably meant.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::sql::one_of;
use crate::text::counted;
use crate::timeline::nearest_id;
use crate::{Engine, Result, did_you_mean};
use callgauge_model::{Label, Redacted, RunIndex, SpanId, TraceId};
use callgauge_store::StoredIds;
use itertools::Itertools;

/// How many labels, and how many tools, get a note of their own.
const NOTED: usize = 10;
/// With more ids than this, reading them all is quicker than planning a query that lists them.
const LISTED_IDS: usize = 1000;

/// What the store has of the names that some labels use.
pub struct Known {
    forms: StoredIds,
    /// Each with the record that its labels hang from, if it has one.
    runs: HashMap<String, Option<(TraceId, SpanId)>>,
    tasks: HashSet<String>,
    tools: HashSet<String>,
}

impl Known {
    pub async fn of(run_ids: &[&String], task_ids: &[&String], engine: &Engine) -> Result<Self> {
        let forms = engine.stored_ids().await;
        let catalog = engine.snapshot().catalog();
        let offered = catalog.toolsets.values().flat_map(|set| &set.tools).map(|(name, _)| name);
        let defined = catalog.definitions.values().map(|definition| &definition.tool);
        let mut tools: HashSet<_> = offered.chain(defined).map(Redacted::to_string).collect();
        let spellings = |id: &String| forms.of(id);
        let of_runs = among("run_id", run_ids.iter().copied().flat_map(spellings));
        let of_tasks = among("task_id", task_ids.iter().copied().flat_map(spellings));
        let (runs, tasks, called) = tokio::try_join!(
            values(
                engine,
                format!("SELECT concat(_labelled_record, ' ', run_id) AS value FROM internal.runs WHERE {of_runs}")
            ),
            values(engine, format!("SELECT DISTINCT task_id AS value FROM runs WHERE {of_tasks}")),
            values(engine, "SELECT DISTINCT tool AS value FROM calls".into()),
        )?;
        tools.extend(called);
        let record = |ids: &str| Some((ids.get(..32)?.parse().ok()?, ids.get(32..)?.parse().ok()?));
        let runs = runs.iter().filter_map(|run| run.split_once(' ')).map(|(ids, run)| (run.to_owned(), record(ids)));
        Ok(Self { forms, runs: runs.collect(), tasks, tools })
    }

    /// Spells each tool as the traces do, where only one tool has its name in another letter case.
    pub fn mend_letter_case<'a>(&self, tools: impl Iterator<Item = &'a mut String>) -> Vec<String> {
        let spellings = self.tools.iter().into_group_map_by(|tool| tool.to_lowercase());
        let mut mended = BTreeSet::new();
        for tool in tools {
            if let Some([only]) = spellings.get(&tool.to_lowercase()).map(Vec::as_slice)
                && *only != tool
            {
                mended.insert(format!("Read the tool `{tool}` as `{only}`."));
                tool.clone_from(only);
            }
        }
        mended.into_iter().take(NOTED).collect()
    }

    /// `labels` come with their lines.
    pub async fn notes_on(&self, labels: &[(usize, Label)], engine: &Engine) -> Result<Vec<String>> {
        let of_runs = labels.iter().map(|(_, label)| label).filter(|label| label.run_id.is_some());
        let assigned: HashSet<_> = of_runs.flat_map(|label| &label.task_id).collect();
        let miss = |label: &Label| match (&label.run_id, &label.task_id) {
            (Some(run), _) if !self.runs.contains_key(run.as_str()) => Some(("run_id", run.clone())),
            (None, Some(task)) if !self.tasks.contains(task.as_str()) && !assigned.contains(task) => {
                Some(("task_id", task.clone()))
            }
            _ => None,
        };
        let mut unmatched: Vec<_> = labels.iter().filter_map(|(line, label)| Some((line, miss(label)?))).collect();
        // The id of any of its traces names a run too.
        let ids = unmatched.iter().map(|(_, (_, id))| id.to_string());
        let wanted = among("trace_id", ids.filter(|id| id.parse::<TraceId>().is_ok()));
        let of = |table| format!("SELECT trace_id AS value FROM {table} WHERE {wanted}");
        let traces = values(engine, format!("{} UNION {}", of("runs"), of("calls"))).await?;
        unmatched.retain(|(_, (column, id))| *column != "run_id" || !traces.contains(id.as_str()));
        let mut notes = Vec::new();
        for (line, (column, id)) in unmatched.iter().take(NOTED) {
            notes.push(format!("line {line}: no run has the {column} `{id}`{}", nearest_id(engine, column, id).await?));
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

impl RunIndex for Known {
    fn stored_id(&self, id: &str, of_task: bool) -> Option<String> {
        let is_stored = |id: &str| if of_task { self.tasks.contains(id) } else { self.runs.contains_key(id) };
        if is_stored(id) { Some(id.into()) } else { self.forms.of(id).into_iter().find(|id| is_stored(id)) }
    }

    fn record_of(&self, run_id: &str) -> Option<(TraceId, SpanId)> {
        *self.runs.get(run_id)?
    }
}

fn tools_of(label: &Label) -> impl Iterator<Item = &str> {
    let listed = label.expected_tools.iter().chain([&label.allowed_tools, &label.forbidden_tools]).flatten();
    listed.chain(label.expected_calls.iter().map(|call| &call.tool)).map(Redacted::as_str)
}

/// A condition that holds where `column` is one of `ids`, and maybe elsewhere.
fn among(column: &str, ids: impl Iterator<Item = String>) -> String {
    let ids = ids.unique().take(LISTED_IDS + 1).collect_vec();
    match ids.len() {
        0 => "false".into(),
        1..=LISTED_IDS => one_of(column, ids.iter().map(String::as_str)),
        _ => "true".into(),
    }
}

async fn values(engine: &Engine, sql: String) -> Result<HashSet<String>> {
    Ok(engine.texts(&sql).await?.into_iter().collect())
}
