//! The commands that only read: `report`, `rejections`, `sql` and `export`.

mod numbers;
mod output;
mod roll_ups;
mod shortcuts;
mod sql;

use serde_json::json;

use crate::support::Scratch;
use crate::support::otlp::{Record, agent, tool};

/// A run in trace `trace` whose calls follow one another. Each is a tool and its error, or `""` for a success.
fn run(trace: u64, calls: &[(&str, &str)]) -> Vec<Record> {
    let call = |(id, &(name, error)): (u64, &(&str, &str))| match error {
        "" => tool(id, name).result(json!({"done": true})),
        error => tool(id, name).failing(error),
    };
    let records = [agent(1, "helper")].into_iter().chain((2..).zip(calls).map(call));
    records.map(|record| record.trace(trace)).collect()
}

const MISSING_REASON: &str = "missing required parameter 'reason'";

/// Three runs: a refund that is put right, one that is given up, and a plain look-up.
fn shop() -> Scratch {
    Scratch::holding(
        &[
            run(1, &[("get_order", ""), ("refund_order", MISSING_REASON), ("refund_order", "")]),
            run(2, &[("refund_order", MISSING_REASON)]),
            run(3, &[("get_order", "")]),
        ]
        .concat(),
    )
}
