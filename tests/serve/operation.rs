//! Roles, the work in the background, and callgauge's own traces.

use callgauge_model::Evidence;
use callgauge_store::{Batch, Settings, Store};
use prost::Message;
use serde_json::json;

use super::senders::*;
use super::{Ask, Server, eventually};
use crate::support::Scratch;

const SEARCH: &str = r#"[{"name": "search", "inputSchema": {"type": "object", "required": ["query"]}}]"#;

fn call_without_query(number: u64) -> opentelemetry_proto::tonic::trace::v1::Span {
    tool_span_with(number, text("gen_ai.tool.call.arguments", "{}"))
}

#[test]
fn it_says_where_it_listens_and_how_to_send_to_it() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let setting = format!("OTEL_EXPORTER_OTLP_ENDPOINT={}\n", server.http);
    let taken = server.api.trim_start_matches("http://");
    let error = scratch.refuse(&["serve", "--role", "api", "--api", taken]);
    assert!(error.contains(taken) && error.contains("--api"), "{error}");
    assert!(scratch.refuse(&["serve", "--api", "4319"]).contains("like 127.0.0.1:"));
    assert!(server.stop().contains(&setting));
}

#[test]
fn a_collector_and_an_api_server_share_a_store() {
    let scratch = Scratch::new();
    let api = Server::spawn(scratch.command().args(["serve", "--role", "api"]).env_remove("CALLGAUGE_HASH_KEY"));
    assert_eq!(api.sql("SELECT * FROM calls").reply().json(), json!([]));
    assert!(api.grpc.is_empty() && api.http.is_empty() && !scratch.data().exists());

    api.label("").reply().assert_refused(404, "--role api");

    let tools = scratch.write("tools.json", SEARCH);
    let collector = Server::spawn(scratch.command().args(["serve", "--role", "collector", "--tools", &tools]));
    collector.export(&traces([call_without_query(1)]));
    assert_eq!(api.sql("SELECT parameter FROM rejections").reply().json(), json!([{ "parameter": "query" }]));
    assert_eq!((collector.sql("SELECT 1").reply().status, collector.get("/healthz").reply().status), (404, 200));
}

#[test]
fn definitions_that_one_collector_has_seen_reach_another() {
    let scratch = Scratch::new();
    let (first, second) = (Server::start(&scratch), Server::start(&scratch));
    let mut chat = tool_span_with(1, text("gen_ai.tool.definitions", SEARCH));
    chat.attributes.splice(..2, [text("gen_ai.operation.name", "chat")]);
    first.export(&traces([chat]));
    let mut numbers = 2..;
    eventually(|| {
        second.export(&traces(numbers.next().map(call_without_query)));
        second.sql("SELECT DISTINCT parameter FROM rejections").reply().json() == json!([{ "parameter": "query" }])
    });
}

#[test]
fn a_backlog_shows_in_the_metrics_and_is_compacted() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    eventually(|| server.metric("compactions_total") == 1);
    server.export(&calls(1..2));
    eventually(|| server.metric("compaction_backlog_files") == 1 && server.metric("compaction_backlog_bytes") > 0);

    // A record that has waited long makes a compaction due at once.
    let store = Store::open(scratch.data().to_str().unwrap(), &Settings::default()).unwrap();
    let old = Batch { evidence: [Evidence::default()].into_iter().collect(), ..Batch::default() };
    block_on(store.writer().append(old)).unwrap();
    eventually(|| server.metric("compactions_total") > 1 && server.metric("compaction_backlog_files") == 0);
    assert_eq!(count(&scratch, "calls"), 1);
}

#[test]
fn another_process_forgets_a_run_in_the_log_of_a_live_server() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    (1..4).for_each(|number| server.export(&calls(number..number + 1)));
    let inbox = || scratch.data().join("inbox").read_dir().unwrap().count();
    scratch.run(&["forget", &format!("{:032x}", 3)]);
    assert_eq!(inbox(), 0);
    server.export(&calls(3..6));
    drop(server);
    assert_eq!(count(&scratch, "calls"), 4);
}

#[test]
fn a_failed_compaction_is_logged_and_tried_again_while_ingest_goes_on() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    eventually(|| server.metric("compactions_total") == 1);
    server.export(&calls(1..2));
    drop(server);
    let mut inbox = walkdir::WalkDir::new(scratch.data().join("inbox")).into_iter().map(Result::unwrap);
    let file = inbox.find(|entry| entry.file_type().is_file()).unwrap().into_path();
    let whole = std::fs::read(&file).unwrap();
    std::fs::write(&file, vec![0; whole.len()]).unwrap();

    let server = Server::start(&scratch);
    eventually(|| server.metric("upkeep_failures_total") > 0);
    server.export(&calls(2..3));
    server.get("/api/v1/summary").reply().assert_refused(500, file.file_name().unwrap().to_str().unwrap());
    std::fs::write(&file, whole).unwrap();
    eventually(|| server.metric("compactions_total") > 0);
    assert_eq!(count(&scratch, "calls"), 2);
    assert!(server.stop().contains("cannot compact the store"));
}

#[test]
fn its_own_traces_are_off_by_default_and_cause_no_more_of_them() {
    let stores = [(); 3].map(|()| Scratch::new());
    let last = Server::start(&stores[2]);
    let middle = Server::spawn(stores[1].command().args(["serve", "--own-traces", &last.http]));
    let first = Server::spawn(stores[0].command().args(["serve", "--own-traces", &middle.http]));
    let unasked = Server::spawn(stores[0].command().arg("serve").env("OTEL_EXPORTER_OTLP_ENDPOINT", &middle.http));
    for server in [unasked, first] {
        server.export(&calls(1..2));
        server.post("/v1/traces", calls(1..2).encode_to_vec()[..9].to_vec()).reply().assert_refused(400, "protobuf");
        assert_eq!(server.get("/api/v1/summary").reply().status, 200);
        server.stop();
    }
    middle.stop();
    // One span for the accepted export and one for the summary, beside those of compactions.
    let requests = |scratch| count(scratch, "spans WHERE service = 'callgauge' AND name LIKE '% %'");
    assert_eq!((requests(&stores[1]), requests(&stores[2])), (2, 0));
}

#[test]
fn the_reference_of_metrics_is_current() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    // A metric with a reason shows only once it has counted something.
    let without_id = opentelemetry_proto::tonic::trace::v1::Span { span_id: Vec::new(), ..tool_span(1) };
    server.post("/v1/traces", traces([without_id]).encode_to_vec()).reply();
    server.post("/v1/traces", "no protobuf").reply();
    let log =
        json!({ "resourceLogs": [{ "scopeLogs": [{ "logRecords": [{ "body": { "stringValue": "hello" } }] }] }] });
    server.post_as("application/json", "/v1/logs", log.to_string()).reply();
    let text = server.get("/metrics").reply().text();
    let rows = text.split("# HELP callgauge_").skip(1).map(|metric| {
        let mut lines = metric.lines();
        let (name, help) = lines.next().unwrap().split_once(' ').unwrap();
        let kind = lines.next().unwrap().rsplit(' ').next().unwrap();
        format!("| `{name}` | {kind} | {help} |\n")
    });
    let header = "| Metric | Type | Meaning |\n|---|---|---|\n";
    crate::support::generated::assert_current("operations.md", header, &rows.collect::<String>());
}
