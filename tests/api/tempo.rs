//! The routes of Grafana's Tempo data source.

use itertools::Itertools;
use opentelemetry_proto::tonic::trace::v1::TracesData;
use prost::Message;
use serde_json::json;

use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{agent, tool};

#[derive(Message)]
struct TraceById {
    #[prost(message, optional, tag = "1")]
    trace: Option<TracesData>,
}

#[test]
fn a_trace_comes_back_whole_with_its_verdicts_and_without_its_content() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let named = agent(1, "helper").with(json!({"callgauge.run.id": "ticket-1", "note": "zanzibar"}));
    let call = tool(2, "get_order")
        .arguments(json!({"city": "zanzibar"}))
        .result(json!({"error": "order zanzibar not found"}));
    server.send(&[], &[named.clone().trace(0xab), call.trace(0xab), named.trace(0xac)]);
    assert_eq!(server.label(r#"{"run_id": "ticket-1", "success": false}"#).reply().status, 200);
    assert_eq!(server.get("/api/echo").reply().status, 200);

    let bare = server.get(&format!("/api/traces/{:032x}", 0xab)).reply();
    let trace = TracesData::decode(&bare.body[..]).unwrap();
    let wrapped = server.get("/api/v2/traces/AB?start=1&end=2").reply();
    assert_eq!(TraceById::decode(&wrapped.body[..]).unwrap().trace.as_ref(), Some(&trace));
    assert!(!bare.text().contains("zanzibar"));

    let [sender] = &trace.resource_spans[..] else { panic!("{trace:?}") };
    assert_eq!(sender.resource.as_ref().unwrap().attributes[0].key, "service.name");
    assert!(sender.scope_spans[0].scope.is_some());
    let [root, call] = &sender.scope_spans[0].spans[..] else { panic!("{trace:?}") };
    assert_eq!(
        (&call.parent_span_id, call.end_time_unix_nano - call.start_time_unix_nano),
        (&root.span_id, 500_000_000)
    );
    assert_eq!([root, call].map(|span| span.status.as_ref().unwrap().code), [0, 2]);
    let verdict = call.events[0].attributes.iter().map(|fact| format!("{fact:?}")).join(" ");
    assert!(verdict.contains("get_order") && verdict.contains("not_found"), "{verdict}");

    for route in ["/api/v2/traces", "/api/traces"] {
        server.get(&format!("{route}/ff")).reply().assert_refused(404, "no trace");
        server.get(&format!("{route}/ticket-1")).reply().assert_refused(400, "id: ");
    }
}

#[test]
fn the_trace_of_a_failed_call_comes_first_among_a_runs_traces() {
    let named = agent(1, "helper").with(json!({"callgauge.run.id": "ticket-1"}));
    let later = named.clone().trace(0xac).during(3.0, 6.0);
    let scratch = Scratch::holding(&[named.trace(0xab), later, tool(4, "search").failing("timed out").trace(0xac)]);
    let ids = Server::start(&scratch).column("traces?id=ticket-1", "trace_id");
    assert_eq!(ids, [0xac, 0xab].map(|id| json!(format!("{id:032x}"))));
}
