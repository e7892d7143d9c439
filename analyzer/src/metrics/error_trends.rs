//! The commonest errors, each with its count over time.

use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;

use super::breakdown::{Share, failures};
use super::grouping::Keys;
use super::steps::stepping;
use crate::{Engine, Filter, Result};

const BY: [&str; 3] = ["tool", "error_class", "error_template"];

/// The failed calls that share a tool, a class and a template.
pub struct ErrorTrend {
    pub share: Share,
    /// The start of each step that has some, in epoch milliseconds, and how many it has. They are in order of time.
    pub steps: Vec<(i64, u64)>,
    /// When the last run with one started, in epoch milliseconds.
    pub last_seen: i64,
}

/// Every error, the commonest first. Injected faults are left out.
pub async fn error_trends(engine: &Engine, filter: &Filter, step: Duration) -> Result<Vec<ErrorTrend>> {
    #[derive(Deserialize)]
    struct Step {
        start: i64,
        last: i64,
        count: u64,
        #[serde(flatten)]
        keys: Keys,
    }
    let sql = format!(
        "SELECT {by}, _period AS start, max(_last) / 1000 AS last, sum(_rows) AS count
         FROM rolled.failures WHERE NOT fault_injected AND {} GROUP BY {by}, _period ORDER BY start",
        filter.on_calls(),
        by = BY.join(", "),
    );
    let stepping = stepping(engine, step)?;
    let (shares, steps) = tokio::try_join!(failures(engine, filter, &BY), stepping.rows::<Step>(&sql))?;
    let steps = steps.iter().into_group_map_by(|step| &step.keys);
    let with_steps = |share: Share| {
        let own = steps.get(&share.keys).map_or(&[][..], Vec::as_slice);
        let last_seen = own.last().map_or(0, |step| step.last);
        ErrorTrend { steps: own.iter().map(|step| (step.start, step.count)).collect(), last_seen, share }
    };
    Ok(shares.into_iter().map(with_steps).collect())
}
