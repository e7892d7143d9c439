//! Links into the trace store that has the content, by the setting `trace_url`.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;

use crate::sql::{instant, one_of};
use crate::{Engine, Result};

const FIELD: &str = "{trace_id}";

/// The setting `trace_url`, filled in for one trace.
pub fn trace_link(trace_url: Option<&str>, trace_id: Option<&str>) -> Option<String> {
    Some(trace_url?.replace(FIELD, trace_id?))
}

/// Says why a `trace_url` would give links that lead nowhere.
pub fn check_trace_url(trace_url: &str) -> Result<(), String> {
    let filled = trace_url.replace(FIELD, "0");
    // Other braces may be JSON, as in Grafana's addresses.
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-. ".contains(c));
    let mut fields = trace_url.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).filter(is_name);
    let has_scheme = ["http://", "https://"].iter().any(|scheme| filled.to_lowercase().starts_with(scheme));
    if !has_scheme || url::Url::parse(&filled).is_err() {
        Err("trace_url must be a whole address that starts with http or https".into())
    } else if let Some(other) = fields.find(|name| *name != "trace_id") {
        Err(format!("trace_url has the field {{{other}}}, and the only one is {FIELD}"))
    } else if !trace_url.contains(FIELD) || trace_url.contains("{{trace_id}}") || trace_url.contains("${trace_id}") {
        Err(format!("trace_url must have {FIELD}, written just so, where the trace's id goes"))
    } else {
        Ok(())
    }
}

/// A call that has a trace.
#[derive(Deserialize)]
pub(crate) struct TracedCall {
    run_key: i64,
    pub seq: u32,
    pub trace_id: String,
    pub failed: bool,
    pub recovered: Option<bool>,
}

/// The calls of some runs, in order, by the run's key. A run is given by its key and its start in microseconds.
pub(crate) async fn traced_calls(engine: &Engine, runs: &[(i64, i64)]) -> Result<HashMap<i64, Vec<TracedCall>>> {
    if runs.is_empty() {
        return Ok(HashMap::new());
    }
    // The times spare the scan all other files.
    let times = runs.iter().map(|(_, start)| instant(*start)).collect_vec();
    let sql = format!(
        "SELECT run_key, seq, trace_id, outcome = 'error' AS failed, recovered FROM calls
         WHERE trace_id IS NOT NULL AND run_key IN ({}) AND {} ORDER BY seq",
        runs.iter().map(|(key, _)| key).join(", "),
        one_of("run_time", times.iter().map(String::as_str))
    );
    Ok(engine.rows::<TracedCall>(&sql).await?.into_iter().into_group_map_by(|call| call.run_key))
}

/// The call to read first in a run: the first failure that was not fixed, else the first failure.
pub(crate) fn first_to_read<T>(calls: &[T], failure: impl Fn(&T) -> (bool, Option<bool>)) -> Option<&T> {
    calls.iter().filter(|call| failure(call).0).min_by_key(|call| failure(call).1 != Some(false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_would_lead_nowhere_is_refused() {
        for good in ["https://a.example/trace/{trace_id}", r#"http://g:3000/explore?left={"query":"{trace_id}"}"#] {
            assert_eq!(check_trace_url(good), Ok(()));
        }
        let paths = ["{traceid}", "{trace_id}/{span}", "{{trace_id}}", "${trace_id}", "trace_id"];
        let starts = ["a.example", "localhost:16686", "", "javascript:a", "https://a b"];
        let starts = starts.map(|start| format!("{start}/{FIELD}"));
        for bad in paths.map(|path| format!("https://a.example/{path}")).iter().chain(&starts) {
            assert!(check_trace_url(bad).is_err(), "{bad}");
        }
    }
}
