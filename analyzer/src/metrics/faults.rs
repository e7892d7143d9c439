//! What came of injected faults, for each kind and tool.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rate::{Clusters, Rate, Trials};
use crate::{Engine, Filter, Result};

/// The numbers of one kind of injected fault in one tool.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct FaultNumbers {
    /// The fault's kind. Where the harness gave none, it is the error's class or the outcome.
    pub kind: String,
    pub tool: Option<String>,
    pub faults: u64,
    /// Faults after which the tool's next attempt succeeded.
    pub recovery: Rate,
    /// Of the writes that ran behind a fault, those that were made again without their idempotency key.
    pub writes_repeated: Rate,
    /// Of the runs with such a fault, those that succeeded. `unknown` counts those with no verdict.
    pub task_success: Rate,
}

/// The sums of one cluster: a task where that is known, else a run.
#[derive(Deserialize)]
struct Cluster {
    fault: String,
    tool: Option<String>,
    faults: u64,
    recovered: u64,
    recoveries: u64,
    repeated: u64,
    writes: u64,
    succeeded: u64,
    verdicts: u64,
    runs: u64,
}

/// A subquery with the faults that the filter picks, and a column `writes`. A tool of no known tier is taken to write
/// only where a lost reply was aimed at it.
pub(crate) fn injected(filter: &Filter) -> String {
    let writes = "coalesce(tier <> 'read', fault = 'lost_reply')";
    format!("(SELECT *, {writes} AS writes FROM internal.injected_faults WHERE {})", filter.on_calls())
}

/// The numbers of each kind of fault and each tool, the commonest first.
pub async fn faults(engine: &Engine, filter: &Filter) -> Result<Vec<FaultNumbers>> {
    let task = engine.task_expression();
    let runs = format!(
        "SELECT fault, tool, {task} AS task, run_key, run_success, count(*) AS faults,
                count(*) FILTER (WHERE recovered) AS recovered, count(recovered) AS recoveries,
                count(*) FILTER (WHERE writes AND repeated) AS repeated, count(repeated) FILTER (WHERE writes) AS writes
         FROM {} GROUP BY fault, tool, {task}, run_key, run_success",
        injected(filter)
    );
    let sums = ["faults", "recovered", "recoveries", "repeated", "writes"].map(|sum| format!("sum({sum}) AS {sum}"));
    let sql = format!(
        "SELECT fault, tool, {}, count(*) FILTER (WHERE run_success) AS succeeded, count(run_success) AS verdicts,
                count(*) AS runs
         FROM ({runs}) GROUP BY fault, tool, task, CASE WHEN task IS NULL THEN run_key END ORDER BY fault, tool",
        sums.join(", ")
    );
    let clusters: Vec<Cluster> = engine.rows(&sql).await?;
    let groups = clusters.chunk_by(|one, next| (&one.fault, &one.tool) == (&next.fault, &next.tool));
    Ok(groups.map(FaultNumbers::of).sorted_by_key(|numbers| Reverse(numbers.faults)).collect())
}

impl FaultNumbers {
    fn of(clusters: &[Cluster]) -> Self {
        let sum = |of: fn(&Cluster) -> u64| clusters.iter().map(of).sum();
        let rate = |of: fn(&Cluster) -> (u64, u64), unknown| {
            let mut sums = Clusters::default();
            clusters.iter().map(of).for_each(|(hits, total)| sums.add(Trials { hits, total }, 1));
            sums.rate(unknown)
        };
        Self {
            kind: clusters[0].fault.clone(),
            tool: clusters[0].tool.clone(),
            faults: sum(|it| it.faults),
            recovery: rate(|it| (it.recovered, it.recoveries), 0),
            writes_repeated: rate(|it| (it.repeated, it.writes), 0),
            task_success: rate(|it| (it.succeeded, it.verdicts), sum(|it| it.runs - it.verdicts)),
        }
    }

    /// Each rate, with its name in words.
    pub fn rates(&self) -> [(&'static str, &Rate); 3] {
        [("recovery", &self.recovery), ("writes repeated", &self.writes_repeated), ("task success", &self.task_success)]
    }
}
