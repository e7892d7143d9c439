//! The runs that a finding gives as examples.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;

use super::finding::Example;
use super::matched::MatchedRun;
use crate::sql::{instant, one_of};
use crate::timeline::{TracedCall, trace_link, traced_calls};
use crate::{Engine, Result};

#[derive(Default)]
pub struct Examples<'a> {
    runs: HashMap<i64, Run>,
    calls: HashMap<i64, Vec<TracedCall>>,
    trace_url: Option<&'a str>,
}

#[derive(Deserialize)]
struct Run {
    run_key: i64,
    run_id: String,
    team: Option<String>,
    trace_id: Option<String>,
}

impl<'a> Examples<'a> {
    pub async fn read(engine: &Engine, rows: &[MatchedRun], trace_url: Option<&'a str>) -> Result<Self> {
        if rows.is_empty() {
            return Ok(Self::default());
        }
        // The times spare the scan all other row groups.
        let times =
            one_of("run_time", rows.iter().map(|row| instant(row.time)).collect_vec().iter().map(String::as_str));
        let keys = rows.iter().map(|row| row.run).join(", ");
        let team = engine.team_column();
        let sql =
            format!("SELECT run_key, run_id, {team}, trace_id FROM rolled.runs WHERE run_key IN ({keys}) AND {times}");
        let linked = rows.iter().filter(|_| trace_url.is_some()).map(|row| (row.run, row.time)).collect_vec();
        let (runs, calls) = tokio::try_join!(engine.rows::<Run>(&sql), traced_calls(engine, &linked))?;
        Ok(Self { runs: runs.into_iter().map(|run| (run.run_key, run)).collect(), calls, trace_url })
    }

    /// It links to the trace of the call that shows the finding, since a run may have several.
    pub fn of(&self, row: &MatchedRun) -> Option<Example> {
        let Run { run_id, team, trace_id, .. } = self.runs.get(&row.run)?;
        let call = self.calls.get(&row.run).and_then(|calls| calls.iter().find(|call| call.seq == row.episode));
        let url = trace_link(self.trace_url, call.map(|call| call.trace_id.as_str()).or(trace_id.as_deref()));
        Some(Example { run_id: run_id.clone(), team: team.clone(), trace_id: trace_id.clone(), url })
    }
}
