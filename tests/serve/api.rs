//! The HTTP API, and the limits on its SQL.

use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::json;

use super::senders::*;
use super::{Ask, Server, eventually};
use crate::support::Scratch;

/// 2,000 to the fourth power: it never ends.
const ENDLESS: &str = "SELECT sum(a.seq + b.seq * c.seq + d.seq) FROM calls a, calls b, calls c, calls d";

#[test]
fn a_span_can_be_queried_as_soon_as_it_is_acknowledged() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let query = || server.sql("SELECT tool, count(*) AS n FROM calls GROUP BY tool").reply().json();
    assert_eq!(query(), json!([]));
    for number in 1..4 {
        server.export(&calls(number..number + 1));
        assert_eq!(query(), json!([{ "tool": "search", "n": number }]));
    }
}

#[test]
fn the_summary_is_one_flat_row_with_the_reports_numbers() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let invalid = tool_span_with(9, text("error.type", "invalid_arguments"));
    let other = Span {
        attributes: vec![text("gen_ai.operation.name", "execute_tool"), text("gen_ai.tool.name", "shop/look-up")],
        ..tool_span(8)
    };
    server.export(&traces((1..4).map(tool_span).chain([invalid, other])));
    let filters: [(&str, &[&str], u64); 5] = [
        ("", &[], 5),
        ("tool=search&from=1700000000000&to=2023-11-15T00:00:00Z", &["--tool", "search"], 4),
        ("tool=shop%2Flook-up&service=", &["--tool", "shop/look-up"], 1),
        ("tool=%27+OR+%27%27%3D%27", &["--tool", "' OR ''='"], 0),
        ("to=2020-01-01", &["--until", "2020-01-01"], 0),
    ];
    for (parameters, flags, calls) in filters {
        let rows = server.get(&format!("/api/v1/summary?{parameters}")).reply().json();
        let [row] = &rows.as_array().unwrap()[..] else { panic!("{rows}") };
        assert!(row.as_object().unwrap().values().all(|value| value.is_number() || value.is_null()), "{row}");
        assert_eq!((&row["calls"], row["argument_validity_rate"].is_null()), (&calls.into(), calls == 0));
        for (part, value) in scratch.json(&[&["report"], flags].concat())["argument_validity"].as_object().unwrap() {
            assert_eq!(&row[format!("argument_validity_{part}")], value, "{parameters}: {part}");
        }
    }
}

#[test]
fn labels_are_stored_whole_or_not_at_all() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    server.export(&calls(1..3));
    let verdicts = || server.sql("SELECT success FROM runs ORDER BY run_id").reply().json();
    let sheet = |second| format!("run_id,success,remark\n{:032x},yes,\n{:032x},{second},slow\n", 1, 2);
    server.label(&sheet("perhaps")).reply().assert_refused(400, "line 3");
    server.label("").reply().assert_refused(400, "no label");
    assert_eq!(verdicts(), json!([{ "success": null }, { "success": null }]));

    let stored = server.label(&sheet("no")).reply().json();
    assert!(stored["labels"] == 2 && stored["notes"].to_string().contains("remark"), "{stored}");
    assert_eq!(verdicts(), json!([{ "success": true }, { "success": false }]));
}

#[test]
fn a_later_label_clears_the_field_that_it_gives_as_null_and_keeps_the_rest() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    server.export(&calls(1..2));
    let run_id = format!("{:032x}", 1);
    server.label(&json!({"run_id": run_id, "success": true, "task_id": "refund"}).to_string()).reply().json();
    server.label(&json!({"run_id": run_id, "success": null}).to_string()).reply().json();
    let runs = server.sql("SELECT success, task_id FROM runs").reply().json();
    assert_eq!(runs, json!([{ "success": null, "task_id": "refund" }]));
}

#[test]
fn a_bad_parameter_gets_a_400_that_names_it() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    for (parameters, named) in [("from=yesterday-ish", "from: "), ("from=2d&to=3d", "to: "), ("tol=search", "`tool`")] {
        server.get(&format!("/api/v1/summary?{parameters}")).reply().assert_refused(400, named);
    }
    for body in ["", "SELECT 1", r#"{"query": "SELECT 1"}"#] {
        server.sql("").body(body).reply().assert_refused(400, "sql: ");
    }
    let filtered = server.client.post(format!("{}/api/v1/sql?from=24h", server.api)).body(r#"{"sql": "SELECT 1"}"#);
    filtered.reply().assert_refused(400, "from: ");
    server.sql("SELECT tol FROM calls").reply().assert_refused(400, "`tool`");
}

#[test]
fn sql_reaches_no_file_url_setting_or_key() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    server.export(&calls(1..2));
    let (file, copy) = (scratch.write("private.csv", "a\nclassified\n"), scratch.path("copy.csv"));
    let queries = [
        format!("SELECT * FROM '{file}'"),
        format!("SELECT * FROM '{}/healthz'", server.api),
        format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{file}'"),
        format!("COPY calls TO '{}'", copy.display()),
        format!("EXPLAIN ANALYZE COPY calls TO '{}'", copy.display()),
    ];
    let more = [
        "INSERT INTO calls SELECT * FROM calls",
        "DROP TABLE calls",
        "SELECT 1 AS a INTO other",
        "SET datafusion.execution.batch_size = 1",
        "SHOW ALL",
        "SELECT * FROM information_schema.df_settings",
        "SELECT hash_of('guess')",
        "SELECT 1; SELECT 2",
    ];
    for query in queries.iter().map(String::as_str).chain(more) {
        let reply = server.sql(query).reply();
        assert!(reply.status == 400 && !reply.text().contains("classified"), "{query}: {}", reply.text());
    }
    assert!(!copy.exists());
    assert_eq!(server.sql("SELECT count(*) AS n FROM calls").reply().json(), json!([{ "n": 1 }]));
}

#[test]
fn a_query_past_a_limit_fails_and_the_server_goes_on() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "api = { sql_rows = 100, sql_mib = 4 }");
    server.export(&calls(1..2001));
    server.sql("SELECT seq FROM calls LIMIT 101").reply().assert_refused(400, "more than 100 rows");
    let pairs = "SELECT count(DISTINCT a.run_id || b.run_id) FROM calls a, calls b";
    server.sql(pairs).reply().assert_refused(400, "memory");
    server.sql(&format!("SELECT '{}'", "a".repeat(1 << 20))).reply().assert_refused(413, "limit");
    assert_eq!(server.sql("SELECT seq FROM calls LIMIT 100").reply().json().as_array().unwrap().len(), 100);
}

#[test]
fn a_query_that_inflates_a_value_is_stopped_and_modest_uses_of_the_same_functions_are_not() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "api.sql_mib = 16");
    server.export(&calls(1..2));
    for query in [
        "SELECT length(repeat(tool, 200000000)) FROM calls",
        "WITH RECURSIVE t AS (SELECT 'a' AS a UNION ALL SELECT a || a FROM t) SELECT max(length(a)) FROM t",
    ] {
        server.sql(query).reply().assert_refused(400, "memory");
    }
    server.sql("SELECT repeat(tool, 3000000) FROM calls").reply().assert_refused(400, "more data");
    let modest = "SELECT string_agg(repeat(tool, 2), ',') AS names FROM calls";
    assert_eq!(server.sql(modest).reply().json(), json!([{ "names": "searchsearch" }]));
}

#[test]
fn a_query_that_is_costly_to_plan_is_stopped() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "api = { queries = 1, sql_planning_seconds = 2 }");
    server.export(&calls(1..2));
    // Each step names the last one's column three times, so the plan triples with each.
    let step = |n| format!(", c{n} AS (SELECT CASE WHEN a > {n} THEN a - 1 ELSE a END AS a FROM c{})", n - 1);
    let steps: String = (1..=20).map(step).collect();
    let tripling = format!("WITH c0 AS (SELECT seq AS a FROM calls){steps} SELECT count(*) FROM c20 WHERE a > 3");
    let deep = format!("SELECT 0{} AS n", "+1".repeat(300_000));
    for query in [tripling, deep] {
        server.sql(&query).reply().assert_refused(400, "the query ");
    }
    assert_eq!(server.sql(&format!("SELECT {}1", "(".repeat(999))).reply().status, 400);
    eventually(|| server.sql("SELECT 1").reply().status == 200);
}

#[test]
fn two_columns_of_one_name_both_reach_a_reader_of_json() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    server.export(&calls(1..2));
    let query = "SELECT a.tool, b.tool, 1 AS tool_1 FROM calls a JOIN calls b ON a.run_id = b.run_id";
    let rows = json!([{ "tool": "search", "tool_2": "search", "tool_1": 1 }]);
    assert_eq!(server.sql(query).reply().json(), rows);
    assert_eq!(scratch.json(&["sql", query]), rows);
}

#[test]
fn heavy_queries_do_not_stall_ingest_and_end_when_their_client_leaves() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "api.query_seconds = 3600");
    server.export(&calls(1..2001));
    let body = json!({ "sql": ENDLESS }).to_string();
    let request =
        format!("POST /api/v1/sql HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let clients = [(); 4].map(|()| {
        let mut stream = connect(&server.api);
        std::io::Write::write_all(&mut stream, request.as_bytes()).unwrap();
        stream
    });
    // Every turn is taken once a trivial query has to wait.
    eventually(|| server.sql("SELECT 1").timeout(std::time::Duration::from_secs(2)).send().is_err());
    (3000..3020).for_each(|number| server.export(&calls(number..number + 1)));
    drop(clients);
    assert_eq!(server.sql("SELECT count(*) AS n FROM calls").reply().json(), json!([{ "n": 2020 }]));
}

#[test]
fn a_query_is_stopped_when_its_time_is_up() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "api = { queries = 1, query_seconds = 2 }");
    server.export(&calls(1..2001));
    server.sql(ENDLESS).reply().assert_refused(400, "took longer");
    eventually(|| server.sql("SELECT 1").reply().status == 200);
}

#[test]
fn the_description_lists_the_endpoints_and_their_filters() {
    let scratch = Scratch::new();
    let paths = Server::start(&scratch).get("/api/v1/openapi.json").reply().json()["paths"].take();
    assert_eq!(paths["/api/v1/summary"]["get"]["parameters"][0]["name"], "from");
    assert!(paths["/api/v1/sql"]["post"]["requestBody"].is_object());
    assert_eq!(paths["/api/v1/labels"]["post"]["security"][1], json!({ "ingest_token": [] }));
}
