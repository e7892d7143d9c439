//! Stored roll-ups, and those that a query folds for itself, give what plain SQL over the tables gives.

use serde_json::{Value, json};

use super::MISSING_REASON;
use crate::support::Scratch;
use crate::support::otlp::{Record, agent, json_lines, tool};

/// Enough to have the day sealed.
const RUNS: u64 = 7000;
/// No roll-up has this column, so a query with this condition folds the tables.
const UNSTORED: &str = "--where=trace_id IS NOT NULL";

fn run(trace: u64, task: u64) -> Vec<Record> {
    let start = 4.0 * trace as f64;
    let root = json!({"callgauge.task.id": format!("task-{task}"), "callgauge.run.success": !trace.is_multiple_of(3)});
    let call = |id| match (trace + id) % 7 {
        0 | 1 => tool(id, "refund").failing(MISSING_REASON),
        2 => tool(id, "refund"),
        _ => tool(id, "search"),
    };
    let records = [agent(1, "clerk").with(root), call(2), call(3)].into_iter().zip(0..);
    let timed = |(record, at): (Record, u8)| {
        let start = start + f64::from(at);
        record.trace(trace).during(start, start + 0.1 * (1 + trace % 5) as f64)
    };
    records.map(timed).collect()
}

fn sealed(task: fn(u64) -> u64) -> Scratch {
    let scratch = Scratch::holding(&Vec::from_iter((1..=RUNS).flat_map(|trace| run(trace, task(trace)))));
    scratch.run(&["compact"]);
    let mut files = scratch.data().join("sealed").read_dir().unwrap().map(|file| file.unwrap().file_name());
    assert!(files.any(|name| name.to_string_lossy().contains("run_shapes")));
    scratch
}

/// Holds a report on a range of time to plain SQL.
fn check(scratch: &Scratch, [since, until]: [&str; 2]) {
    let range = ["--since", since, "--until", until];
    let plain = |query: &str| scratch.json(&[&["sql", query], &range[..]].concat());
    let [stored, folded] = [&[][..], &[UNSTORED]].map(|more| {
        let mut report = scratch.json(&[&["report"], &range[..], more].concat());
        let findings = report["advice"]["findings"].as_array_mut().unwrap();
        let queries = Vec::from_iter(findings.iter_mut().map(|finding| finding["sql"].take()));
        (report, queries)
    });
    assert_eq!(stored.0, folded.0);
    let (report, queries) = stored;

    let tools = report["groups"].as_array().unwrap().iter().map(|row| {
        let (calls, slowest) = (&row["calls"], &row["latency_ms"]["p99"]);
        json!({"tool": row["tool"], "runs": row["runs"], "calls": calls, "failures": row["failures"], "p99": slowest})
    });
    let by_tool = "SELECT tool, count(DISTINCT run_id) AS runs, count(*) AS calls, count(error_class) AS failures,
                     max(duration_ms) AS p99 FROM calls GROUP BY tool ORDER BY calls DESC";
    assert_eq!(Value::from_iter(tools), plain(by_tool));
    let runs = plain("SELECT count(*) AS total, count(*) FILTER (WHERE success) AS hits FROM runs");
    assert_eq!(runs[0], json!({"total": report["task_success"]["total"], "hits": report["task_success"]["hits"]}));

    assert!(!queries.is_empty());
    for (finding, query) in report["advice"]["findings"].as_array().unwrap().iter().zip(queries) {
        let own =
            json!({"count": finding["count"], "total": finding["total"], "runs_affected": finding["runs_affected"]});
        assert_eq!(scratch.sql(query.as_str().unwrap()), [own]);
    }

    let checkup = &scratch.json(&[&["doctor"], &range[..]].concat())["services"][0];
    let spans = scratch.sql(&format!("SELECT count(*) AS n FROM spans WHERE time >= '{since}' AND time < '{until}'"));
    assert_eq!((&checkup["calls"], &checkup["records"]["total"]), (&report["calls"], &spans[0]["n"]));
}

const WHOLE: [&str; 2] = ["2026-09-21T00:00:00Z", "2026-09-22T00:00:00Z"];
const CUT: [&str; 2] = ["2026-09-21T15:21:07Z", "2026-09-21T19:43:00Z"];

#[test]
fn whole_days_cut_days_and_days_with_late_spans_count_as_their_tables_do() {
    let scratch = sealed(|trace| trace % 4);
    check(&scratch, WHOLE);
    check(&scratch, CUT);
    let late = tool(4, "late").trace(2000).during(8003.0, 8003.5);
    scratch.run(&["import", &scratch.write("late.jsonl", json_lines(&[late]))]);
    check(&scratch, CUT);
}

#[test]
fn so_they_do_where_each_run_has_its_own_task() {
    check(&sealed(|trace| trace), WHOLE);
}

#[test]
fn no_sql_of_a_user_reaches_a_roll_up() {
    let scratch = super::shop();
    assert!(scratch.refuse(&["sql", "SELECT count(*) FROM rolled.calls"]).contains("there is no table"));
    let condition = "--where=calls < (SELECT count(*) FROM datafusion.ROLLED.calls)";
    assert!(scratch.refuse(&["report", condition]).contains("expected a SQL condition"));
}
