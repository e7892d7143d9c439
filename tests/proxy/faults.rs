//! Faults, put into the results that the model is sent.

use std::io::{BufRead, Write};

use serde_json::json;

use super::agent::{APIS, Agent, Api, order};
use super::rig::{Proxy, calls_by_run, read_message};
use crate::support::Scratch;

#[test]
fn a_fault_stays_in_every_later_request_and_spares_retries_and_writes() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &["--fault", "*:timeout"]);
    for api in APIS {
        let mut agent = Agent::new(&proxy, api, "Refund an order");
        agent.call("get_order", order(), "shipped");
        agent.call("get_order", order(), "shipped");
        assert!(agent.sent.contains("timed out") && !agent.sent.contains("shipped"), "{}", agent.sent);
        agent.call("refund_order", order(), "refunded");
        agent.answer();
        let counts = ["timed out", "shipped", "refunded"].map(|text| agent.sent.matches(text).count());
        assert_eq!(counts, if api == Api::Stored { [0, 0, 1] } else { [1, 1, 1] }, "{}", agent.sent);
    }
    proxy.stop();
    let calls = "get_order timeout timeout, get_order - -, refund_order - -";
    assert_eq!(calls_by_run(&scratch, "tool, error_class, fault_kind"), [calls; 5]);
}

#[test]
fn a_named_write_is_hit_each_time_if_the_fault_is_persistent_and_a_slip_gets_the_nearest_tool() {
    let scratch = Scratch::new();
    let faults = ["--fault", "refund_order:truncated", "--fault", "get_ordr:empty", "--persistent"];
    let proxy = Proxy::start(&scratch, &faults);
    let mut agent = Agent::new(&proxy, Api::Gemini, "Refund an order");
    agent.call("refund_order", order(), "12345678");
    agent.call("refund_order", order(), "12345678");
    agent.answer();
    assert_eq!(agent.sent.matches(r#"{"output":"1234"}"#).count(), 2);
    assert!(proxy.stop().contains("did you mean `get_order`?"));
    assert_eq!(calls_by_run(&scratch, "fault_kind"), ["truncated, truncated"]);
    assert!(scratch.refuse(&["run", "--fault", "get_order:timout", "--", "true"]).contains("did you mean `timeout`?"));
}

#[test]
fn a_fault_changes_no_other_byte_even_of_a_compressed_request() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &["--fault", "get_order:unavailable"]);
    let request = |result: &str| {
        let call = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "get_order"}]});
        let rest = r#"{ "type":"text", "text":"caf\u00e9" }]}], "tools": [{"name": "get_order"}] }"#;
        format!(r#"{{ "temperature" : 1.50, "messages": [{call}, {{"role":"user","content":[ {result} , {rest}"#)
    };
    let real = request(r#"{"type": "tool_result", "content": [{"type": "text", "text": "fine"}], "tool_use_id": "t"}"#);
    let compressed = zstd::encode_all(real.as_bytes(), 1).unwrap();
    let got = proxy.exchange("/v1/messages", &["Content-Encoding: zstd"], &compressed, 200, "{}");
    let faulted =
        r#"{"type":"tool_result","tool_use_id":"t","content":"Error: 503 Service Unavailable","is_error":true}"#;
    assert_eq!(got, request(faulted));
}

#[test]
fn a_fault_waits_for_a_call_that_ran_and_turns_no_real_failure_into_a_success() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &["--fault", "get_order:timeout", "--fault", "refund_order:empty"]);
    for api in APIS {
        let mut agent = Agent::new(&proxy, api, "Refund an order");
        agent.call("get_order", json!({}), "Error: 1 validation error for get_order\norder_id\n  Field required");
        agent.call("get_order", order(), "shipped");
        agent.call("refund_order", order(), "Error: order not found");
        agent.answer();
    }
    proxy.stop();
    let calls = "invalid_arguments -, timeout timeout, not_found -";
    assert_eq!(calls_by_run(&scratch, "error_class, fault_kind"), [calls; 5]);
}

#[test]
fn a_conversation_stays_one_run_where_its_streams_stay_open_after_their_last_event() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &["--fault", "get_order:timeout"]);
    let (mut history, mut open) = (vec![json!({"role": "user", "content": "Find an order"})], Vec::new());
    for turn in 0..3 {
        let (id, function) = (format!("call_{turn}"), json!({"name": "get_order", "arguments": "{}"}));
        let said = match turn {
            2 => json!({"role": "assistant", "content": "It has shipped"}),
            _ => json!({"role": "assistant", "tool_calls": [{"index": 0, "id": id, "function": function}]}),
        };
        let request = json!({"messages": history, "tools": [{"type": "function", "function": {"name": "get_order"}}]});
        let mut client = proxy.send("POST /v1/chat/completions", &[], request.to_string().as_bytes());
        let mut server = proxy.upstream.accept();
        read_message(&mut server);
        let event = json!({"choices": [{"delta": said, "finish_reason": "stop"}]});
        write!(server.get_mut(), "HTTP/1.1 200 OK\r\n\r\ndata: {event}\n\n").unwrap();
        server.get_mut().write_all(b"data: [DONE]\n\n").unwrap();
        assert!((&mut client).lines().any(|line| line.unwrap().contains("[DONE]")));
        history.extend([said, json!({"role": "tool", "tool_call_id": id, "content": "shipped"})]);
        open.push((client, server));
    }
    drop(open);
    proxy.stop();
    assert_eq!(calls_by_run(&scratch, "outcome, fault_kind"), ["error timeout, ok -"]);
}
