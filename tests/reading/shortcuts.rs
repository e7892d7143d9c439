//! Pruned files, kept results and look-ups in the index give what a plain scan gives.

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use serde_json::json;

use super::MISSING_REASON;
use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{Record, agent, json_lines, tool};

/// It starts `trace` minutes after the first.
fn run(trace: u64) -> Vec<Record> {
    let start = 60.0 * trace as f64;
    let root = agent(1, "clerk").with(json!({"callgauge.task.id": format!("task-{}", trace % 2)}));
    let call = |id| match (trace + id) % 5 {
        0 => tool(id, "refund").failing(MISSING_REASON),
        _ => tool(id, "search"),
    };
    [root, call(2), call(3)].map(|record| record.trace(trace).during(start, start + 1.0)).into()
}

/// A segment for each half hour, and a later call that moves a run out of the first two.
fn store() -> Scratch {
    let scratch = Scratch::new();
    let late = [7, 40].map(|trace| tool(4, "late").trace(trace).during(60.0 * trace as f64, 5000.0));
    for records in [(1..30).flat_map(run).collect(), (30..60).flat_map(run).collect(), Vec::from(late)] {
        scratch.run(&["import", &scratch.write("runs.jsonl", json_lines(&records))]);
    }
    scratch
}

fn start_of(scratch: &Scratch, trace: u64) -> String {
    let rows = scratch.sql(&format!("SELECT run_time FROM runs WHERE run_id = '{trace:032x}'"));
    rows[0]["run_time"].as_str().unwrap().into()
}

#[test]
fn pruned_rows_count_as_the_plain_ones_do() {
    let (scratch, mut random) = (store(), SmallRng::seed_from_u64(1));
    let starts = scratch.sql("SELECT run_time FROM runs ORDER BY 1");
    let (mut pruned, mut plain) = (Vec::new(), Vec::new());
    for case in 0..40 {
        let [one, other] = [(); 2].map(|()| starts.choose(&mut random).unwrap()["run_time"].as_str().unwrap());
        let [is, and] = [(); 2].map(|()| ["<", "<=", "=", ">=", ">", "<>"].choose(&mut random).unwrap());
        let condition = match case % 5 {
            0 => format!("TIME {is} '{one}'"),
            1 => format!("TIME {is} '{one}' AND TIME {and} '{other}' AND seq > 1"),
            2 => format!("TIME {is} '{one}' OR TIME {and} '{other}'"),
            3 => format!("TIME IN ('{one}', '{other}', '2001-01-01T00:00:00Z', '2002-01-01T00:00:00Z')"),
            _ => format!("TIME {is} '{one}' OR cardinality(attributes) > 9"),
        };
        let grouped = |time: &str| {
            let (keys, condition) = ("tool, task_id, error_class, recovered", condition.replace("TIME", time));
            format!(
                "SELECT {case} AS test, {keys}, count(*) AS n FROM calls WHERE {condition} GROUP BY {keys} ORDER BY {keys};"
            )
        };
        pruned.push(grouped("run_time"));
        // No shortcut sees through the function.
        plain.push(grouped("greatest(run_time, run_time)"));
    }
    let [pruned, plain] = [pruned, plain].map(|script| scratch.run(&["sql", "--format=ndjson", &script.concat()]));
    assert!(plain.lines().count() > 100);
    assert_eq!(pruned, plain);
}

#[test]
fn a_server_that_was_asked_before_answers_for_new_ranges_steps_and_spans() {
    let scratch = store();
    let server = Server::start(&scratch);
    let check = |step: u64, from: u64| {
        let from = start_of(&scratch, from);
        let points = server.get(&format!("/api/v1/timeseries?step={step}&from={from}")).reply().json();
        let found = points.as_array().unwrap().iter().map(|row| json!({"time": row["time"], "calls": row["calls"]}));
        let time = format!("CAST(run_time AS BIGINT) / 1000 / {step} * {step}");
        let plain =
            format!("SELECT {time} AS time, count(*) AS calls FROM calls WHERE run_time >= '{from}' GROUP BY 1");
        assert_eq!(Vec::from_iter(found), scratch.sql(&format!("{plain} ORDER BY 1")), "{step} from {from}");
    };
    for (step, from) in [(86_400_000, 1), (86_400_000, 20), (420_000, 1), (604_800_000, 1)] {
        check(step, from);
    }
    let later = json_lines(&[tool(5, "later").trace(50).during(3000.0, 3001.0)]);
    let traces = later.lines().next().unwrap().to_owned();
    assert_eq!(server.post_as("application/json", "/v1/traces", traces).reply().status, 200);
    check(86_400_000, 1);
}

#[test]
fn a_trace_found_by_the_index_has_all_its_rows_once() {
    let scratch = store();
    for (table, key) in [("spans", "span_id"), ("calls", "seq"), ("runs", "calls")] {
        for trace in [1, 7, 59, 99] {
            let rows = |column: &str| {
                scratch.sql(&format!("SELECT {key} FROM {table} WHERE {column} = '{trace:032x}' ORDER BY 1"))
            };
            let found = rows("trace_id");
            assert_eq!((found.is_empty(), &found), (trace == 99, &rows("lower(trace_id)")), "{table} {trace}");
        }
    }
}
