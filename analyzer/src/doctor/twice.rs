//! Finds the calls that a proxy recorded, and that something else recorded in another run.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::{Engine, Filter, Result};

/// The services that have such a call. It is one with the same tool and arguments as its neighbour in time, which is a
/// few seconds away and comes from another source: a model proxy, an MCP proxy or telemetry.
pub(super) async fn services_with_copies(engine: &Engine, filter: &Filter) -> Result<BTreeSet<Option<String>>> {
    #[derive(Deserialize)]
    struct Row {
        service: Option<String>,
    }
    // The copy may have come under another service's name.
    let period = Filter { since: filter.since, until: filter.until, ..Filter::default() }.on_calls();
    let is_copy = |neighbour: &str| {
        format!(
            "({neighbour}(source) OVER of_tool <> source
              AND abs({neighbour}(second) OVER of_tool - second) <= 10
              AND coalesce({neighbour}(arguments_hash) OVER of_tool = arguments_hash, true))"
        )
    };
    let sql = format!(
        "WITH relayed AS (SELECT trace_id, span_id, dialect FROM spans WHERE scope = 'callgauge.proxy'),
        sourced AS (
            SELECT service, arguments_hash, to_unixtime(time) AS second, time,
                regexp_replace(arrow_cast(tool, 'Utf8'), '^.*__', '') AS bare_tool,
                max(coalesce(arrow_cast(dialect, 'Utf8'), 'telemetry')) OVER (PARTITION BY run_key) AS source
            FROM (SELECT * FROM calls WHERE {period}) AS recent LEFT JOIN relayed USING (trace_id, span_id)
        )
        SELECT DISTINCT service FROM (
            SELECT service, {} OR {} AS is_copy FROM sourced WINDOW of_tool AS (PARTITION BY bare_tool ORDER BY time)
        ) WHERE is_copy",
        is_copy("lag"),
        is_copy("lead")
    );
    Ok(engine.rows::<Row>(&sql).await?.into_iter().map(|row| row.service).collect())
}
