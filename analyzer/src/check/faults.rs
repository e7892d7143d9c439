//! The gate on injected faults: which runs mishandle one, and the numbers of each kind and tool.

use callgauge_derive::tables::assertions::Kind;
use callgauge_derive::tables::name;
use itertools::Itertools;
use serde::de::DeserializeOwned;

use crate::metrics::{self, FaultNumbers};
use crate::sql::one_of;
use crate::text::{counted, interval, percent};
use crate::{Engine, Filter, Result};

/// The runs with each result and with each mistake, by task. The columns are those of the other gates on sequences.
pub(super) async fn violations<Row: DeserializeOwned>(engine: &Engine, filter: &Filter) -> Result<Vec<Row>> {
    let mistakes = format!(
        "(SELECT DISTINCT run_key, run_id, task_id, tool, fault AS other,
                 CASE WHEN writes THEN mistake_if_write ELSE mistake_if_read END AS kind FROM {})",
        metrics::injected(filter)
    );
    let is_undecided = one_of("kind", Kind::UNDECIDED.into_iter().map(name));
    let results = format!(
        "(SELECT run_id, task_id, CASE WHEN count(kind) = 0 THEN 'held'
                 WHEN count(kind) = count(*) FILTER (WHERE {is_undecided}) THEN 'unknown' ELSE 'broken' END AS result
          FROM {mistakes} GROUP BY run_key, run_id, task_id)"
    );
    let count = |keys: &str, rows: &str| {
        format!(
            "SELECT 'injected_faults' AS assertion, {keys}, count(*) AS runs, min(run_id) AS example
             FROM {rows} GROUP BY {keys}"
        )
    };
    let mut rows = engine.rows(&count("task_id, result", &results)).await?;
    let mistakes = format!("{mistakes} WHERE kind IS NOT NULL");
    rows.extend(engine.rows(&count("task_id, kind, tool, other", &mistakes)).await?);
    Ok(rows)
}

/// A sentence for each kind and tool.
pub(super) async fn numbers(engine: &Engine, filter: &Filter) -> Result<Vec<String>> {
    Ok(metrics::faults(engine, filter).await?.iter().map(sentence).collect())
}

fn sentence(numbers: &FaultNumbers) -> String {
    let rates = (numbers.rates().into_iter())
        .filter_map(|(name, rate)| Some(format!("{name} {} ({})", percent(rate.rate?, 0), interval(rate)?)));
    let tool = numbers.tool.as_deref().unwrap_or("a tool with no name");
    let said = [counted(numbers.faults, "fault")].into_iter().chain(rates).join(", ");
    format!("{} in {tool}: {said}", numbers.kind)
}
