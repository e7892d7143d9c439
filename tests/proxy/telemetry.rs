//! The proxy as a sender of OTLP, and beside an agent's own telemetry.

use std::io::Write;

use callgauge_model::Time;
use serde_json::json;

use super::agent::{Agent, Api, order};
use super::rig::{Proxy, Upstream, calls_by_run, message, read_message, rows, signal};
use crate::support::Scratch;

#[test]
fn an_export_gives_the_calls_that_storing_does_and_is_retried() {
    let (scratch, collector) = (Scratch::new(), Upstream::new());
    let proxy = Proxy::start(&scratch, &["--export", &collector.url(), "--service", "shop"]);
    let (address, folder) = (collector.url(), scratch.path("exported"));
    std::fs::create_dir(&folder).unwrap();
    let collecting = std::thread::spawn(move || {
        for number in 0.. {
            let mut stream = collector.accept();
            let (head, body) = read_message(&mut stream);
            if head.is_empty() {
                return;
            }
            assert_eq!(head[0], "POST /v1/traces HTTP/1.1");
            (number > 0).then(|| std::fs::write(folder.join(format!("{number}.pb")), body).unwrap());
            let start = if number == 0 { "HTTP/1.1 503 Busy" } else { "HTTP/1.1 200 OK" };
            stream.get_mut().write_all(&message(start, &["Connection: close"], b"")).unwrap();
        }
    });
    let mut agent = Agent::new(&proxy, Api::Gemini, "Find an order");
    agent.call("get_order", json!({}), "Error: id is required");
    agent.call("get_order", order(), "fine");
    agent.answer();
    signal("INT", proxy.process.id());
    assert_eq!(proxy.wait(), (Some(0), String::new()));
    drop(std::net::TcpStream::connect(address.trim_start_matches("http://")));
    collecting.join().unwrap();

    assert!(!scratch.data().exists());
    scratch.run(&["import", "exported"]);
    assert_eq!(calls_by_run(&scratch, "service, validity, validity_basis"), ["shop invalid schema, shop valid schema"]);
}

#[test]
fn a_call_that_telemetry_also_reports_counts_once_in_one_trace_and_otherwise_doctor_says_so() {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    for is_joined in [true, false] {
        let (scratch, header) = (Scratch::new(), format!("traceparent: 00-{TRACE}-00000000000000a1-01"));
        let proxy = Proxy::start(&scratch, &[]);
        let (mut agent, start) = (Agent::new(&proxy, Api::Chat, "Find an order"), Time::now());
        agent.headers.extend(is_joined.then_some(header.as_str()));
        agent.call("get_order", order(), "fine");
        let ran = Time::now();
        agent.answer();
        proxy.stop();

        let span = |id: &str, parent: &str, name: &str, start: Time, attributes| {
            let (start, end) = (start.0.to_string(), (ran.0 + 1000).to_string());
            json!({"traceId": TRACE, "spanId": id, "parentSpanId": parent, "name": name, "attributes": attributes,
                "startTimeUnixNano": start, "endTimeUnixNano": end})
        };
        let attribute = |key, text| json!([{"key": key, "value": {"stringValue": text}}]);
        let spans = [
            span("00000000000000a1", "", "agent", start, attribute("gen_ai.operation.name", "invoke_agent")),
            span(
                "00000000000000a2",
                "00000000000000a1",
                "execute_tool get_order",
                ran,
                attribute("gen_ai.tool.call.id", "call_0"),
            ),
        ];
        let file =
            scratch.write("own.json", json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).to_string());
        scratch.run(&["import", &file]);
        let calls = rows(&scratch, "SELECT executed, replied FROM calls ORDER BY executed");
        assert_eq!(calls, if is_joined { vec!["true true"] } else { vec!["false true", "true false"] });
        assert_eq!(scratch.json(&["doctor"]).to_string().contains("counts twice"), !is_joined);
    }
}
