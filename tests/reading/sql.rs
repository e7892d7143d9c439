//! The tables, and what SQL may not do.

use serde_json::json;

use super::shop;
use crate::support::otlp::{agent, chat, tool};
use crate::support::{Scratch, project_path};

fn manual() -> String {
    std::fs::read_to_string(project_path("docs/sql.md")).unwrap()
}

#[test]
fn the_table_reference_is_current() {
    crate::support::generated::assert_current("sql.md", "## Tables\n\n", &callgauge_analyzer::tables::reference());
}

#[test]
fn the_queries_of_the_manual_run() {
    let manual = manual();
    let queries: Vec<_> = manual.split("```sql\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    assert!(!queries.is_empty());
    let store = shop();
    store.run(&["sql", "-f", &store.write("manual.sql", queries.join("\n")), "--format", "ndjson"]);
}

#[test]
fn attributes_are_a_map_whose_hashed_values_can_be_looked_up() {
    let turn = chat(2).with(json!({"gen_ai.usage.input_tokens": 12}));
    let call = tool(3, "get_order").with(json!({"tenant": "acme"}));
    let store = Scratch::holding(&[agent(1, "helper"), turn, call]);
    let spans = store.sql(
        "SELECT span_id, parent_span_id, duration_ms, attributes['gen_ai.request.model'] AS model, \
         attributes['gen_ai.usage.input_tokens'] AS tokens FROM spans WHERE attributes['gen_ai.operation.name'] = 'chat'",
    );
    let (span_id, parent) = ("0000000000000002", "0000000000000001");
    let expected =
        json!({"span_id": span_id, "parent_span_id": parent, "duration_ms": 500.0, "model": "a-model", "tokens": "12"});
    assert_eq!(spans, [expected]);
    let calls = "SELECT tool FROM calls JOIN spans USING (trace_id, span_id) WHERE calls.attributes['tenant'] = hash_of('acme')";
    assert_eq!(store.sql(calls), [json!({"tool": "get_order"})]);
}

#[test]
fn the_tiers_setting_applies_to_what_is_already_stored() {
    let store = shop();
    let settings = store.write("settings.toml", "[tiers]\nrefund_order = \"admin\"");
    let tiers = "SELECT DISTINCT tool, tier, tier_basis FROM calls ORDER BY tool";
    assert_eq!(
        store.run(&["sql", tiers, "--format", "csv", "--config", &settings]),
        "tool,tier,tier_basis\nget_order,read,guess\nrefund_order,admin,setting\n"
    );
}

#[test]
fn sql_changes_nothing_and_opens_no_file() {
    let store = shop();
    let (private, copy) = (store.write("private.csv", "a\n1\n"), store.path("copy.csv"));
    for statement in [
        format!("CREATE EXTERNAL TABLE private STORED AS CSV LOCATION '{private}'"),
        format!("SELECT * FROM '{private}'"),
        format!("COPY calls TO '{}'", copy.display()),
        format!("EXPLAIN ANALYZE COPY calls TO '{}'", copy.display()),
        "DROP TABLE calls".into(),
        "DELETE FROM calls".into(),
        "SET datafusion.execution.batch_size = 1".into(),
    ] {
        let message = store.refuse(&["sql", &statement]);
        assert!(message.contains("only reads") || message.contains("there is no table"), "{message}");
    }
    assert!(!copy.exists());
}

#[test]
fn a_mistake_gets_one_line() {
    let store = shop();
    for (query, says) in [
        ("SELECT outcom FROM calls", "there is no column `outcom`; did you mean `outcome`?"),
        ("SELECT * FROM call", "the tables are calls, runs, rejections, "),
        ("SELEC 1", "found: SELEC"),
        ("SELECT sum(tool) FROM calls", "sum"),
        ("SELECT 1 / (seq - seq) FROM calls", "zero"),
    ] {
        let message = store.refuse(&["sql", query]);
        assert!(message.contains(says) && message.lines().count() == 1, "{message}");
    }
}

#[test]
fn a_damaged_table_is_rebuilt_and_gives_the_same_rows() {
    let store = shop();
    let mut files = walkdir::WalkDir::new(store.data()).into_iter().map(|entry| entry.unwrap().into_path());
    let file = files.find(|path| path.is_file() && path.to_string_lossy().contains("calls")).unwrap();
    let (query, mut bytes) = ("SELECT run_id FROM calls ORDER BY 1", std::fs::read(&file).unwrap());
    let whole = store.sql(query);
    bytes[20] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    assert_eq!(store.sql(query), whole);
}

#[test]
fn spans_can_be_grouped_by_an_attribute() {
    let sql =
        "SELECT role, attributes['service.name'] AS sender, count(*) AS n FROM spans GROUP BY ALL ORDER BY n LIMIT 1";
    assert_eq!(shop().sql(sql), [json!({"role": "agent", "sender": "shop", "n": 3})]);
}
