use std::io::{Read, Write};
use std::process::Command;

use serde_json::json;

use super::{Client, order, request, said, stored};
use crate::support::Scratch;

#[test]
fn bytes_standard_error_and_the_exit_code_pass_unchanged() {
    for options in [&[][..], &["--fault", "other:timeout"]] {
        let scratch = Scratch::new();
        let mut client =
            Client::start(&scratch, &[options, &["--", "sh", "-c", "echo open >&2; cat; exit 7"]].concat());
        let sent = b"{ \"id\" : 1.50, \"caf\\u00e9\":2}\r\n\nnot JSON \xff\nno line break";
        client.proxy.stdin.take().unwrap().write_all(sent).unwrap();
        let mut echoed = Vec::new();
        client.replies.read_to_end(&mut echoed).unwrap();
        assert_eq!(echoed, sent);
        let output = client.close();
        assert_eq!(output.status.code(), Some(7));
        assert!(said(&output).contains("open\n") && said(&output).contains("not judged: 4"), "{}", said(&output));
    }
}

#[test]
fn a_connection_is_a_run_whose_calls_are_checked_against_the_listed_tools() {
    let (scratch, server) = (Scratch::new(), Scratch::new());
    for _ in 0..2 {
        let mut client = Client::connect_to_shop(&scratch, &server, &["--service", "support", "--task", "look"]);
        client.call("get_order", json!({}));
        client.call("get_order", order());
        client.call("lookup_order", order());
        assert_eq!(said(&client.close()), "");
    }
    let run = [
        "get_order invalid_arguments invalid true true",
        "get_order - valid - true",
        "lookup_order unknown_tool unknown false false",
    ];
    assert_eq!(stored(&scratch, "tool, error_class, validity, recovered, offered"), [run, run].concat());
    assert_eq!(stored(&scratch, "service, task_id, server"), ["support look callgauge-mock"; 6]);
    assert_eq!(scratch.json(&["report"])["runs"], 2);
    assert!(!json!(scratch.sql("SELECT * FROM spans")).to_string().contains("A-1"));
}

#[test]
fn a_call_that_the_server_dies_on_is_a_failure() {
    let scratch = Scratch::new();
    let mut client = Client::start(&scratch, &["--", "sh", "-c", "read line; exit 3"]);
    client.send(&request(1, "tools/call", json!({"name": "get_order"})));
    assert_eq!(client.read(), "");
    assert_eq!(client.close().status.code(), Some(3));
    assert_eq!(stored(&scratch, "tool, error_class"), ["get_order unavailable"]);
}

#[test]
fn a_signal_reaches_the_server_and_the_calls_before_it_are_stored() {
    let scratch = Scratch::new();
    let server = r#"trap 'exit 9' TERM; read line; echo '{"id":1,"result":{"content":[{"type":"text","text":"paid"}]}}'
        while :; do sleep 0.1; done"#;
    let mut client = Client::start(&scratch, &["--", "sh", "-c", server]);
    client.call("get_order", order());
    assert!(Command::new("sh").args(["-c", &format!("kill {}", client.proxy.id())]).status().unwrap().success());
    assert_eq!(client.close().status.code(), Some(9));
    assert_eq!(stored(&scratch, "tool, outcome"), ["get_order ok"]);
}

#[test]
fn a_call_that_telemetry_also_reports_counts_once() {
    use crate::support::otlp::{agent, json_lines, tool};
    let (scratch, server) = (Scratch::new(), Scratch::new());
    let spans = [agent(1, "support"), tool(2, "get_order").arguments(order())];
    scratch.run(&["import", &scratch.write("spans.jsonl", json_lines(&spans))]);
    let span = &scratch.sql("SELECT trace_id, span_id FROM calls")[0];
    let parent = format!("00-{}-{}-01", span["trace_id"].as_str().unwrap(), span["span_id"].as_str().unwrap());
    let mut client = Client::connect_to_shop(&scratch, &server, &[]);
    client.ask("tools/call", json!({"name": "get_order", "arguments": order(), "_meta": {"traceparent": parent}}));
    client.close();
    assert_eq!(stored(&scratch, "agent, tool, server"), ["support get_order callgauge-mock"]);
}
