//! Model and tool spans that have no span around them.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::otlp::{Record, agent, chat, json_lines, tool};

/// Makes each record a trace of its own.
fn alone(records: impl IntoIterator<Item = Record>) -> Vec<Record> {
    records.into_iter().zip(100..).map(|(record, trace)| record.under(0).trace(trace)).collect()
}

fn runs(scratch: &Scratch) -> Value {
    scratch.sql("SELECT count(*) AS runs FROM runs")[0]["runs"].clone()
}

#[test]
fn call_ids_join_a_loop_also_where_each_span_comes_by_itself() {
    let ask = |id| [(id, "find", json!({}))];
    let records = alone([
        chat(2).asking(&ask("call_k3")),
        tool(3, "find").call_id("call_k3").failing("timed out"),
        chat(4).told(&[("call_k3", "Error: timed out")]).asking(&ask("call_x8")),
        tool(5, "find").call_id("call_x8"),
        chat(6).told(&[("call_k3", "Error: timed out"), ("call_x8", "a parcel")]),
    ]);
    let together = Scratch::holding(&records);
    assert_eq!(
        (together.calls("turn, recovered"), runs(&together)),
        (vec!["1 true".into(), "2 null".into()], json!(1))
    );

    // The model's spans need no memory, so each may come to another collector, in any order.
    let apart = Scratch::new();
    for record in records.iter().step_by(2).rev() {
        apart.run(&["import", &apart.write("span.jsonl", json_lines(std::slice::from_ref(record)))]);
    }
    assert_eq!((apart.calls("turn, recovered"), runs(&apart)), (vec!["1 true".into(), "2 null".into()], json!(1)));
}

#[test]
fn a_conversation_or_a_response_id_joins_them_and_a_counted_id_does_not() {
    let sharing = |key: &str| Scratch::holding(&alone([2, 3].map(|id| chat(id).with(json!({key: "k3x8"})))));
    assert_eq!([runs(&sharing("gen_ai.conversation.id")), runs(&sharing("gen_ai.response.id"))], [1, 1]);
    let counted = alone([2, 3].map(|id| chat(id).asking(&[("call_0", "find", json!({}))])));
    assert_eq!(runs(&Scratch::holding(&counted)), 2);
}

#[test]
fn a_lone_model_span_joins_the_trace_that_has_its_call() {
    let lone = chat(2).under(0).trace(7).asking(&[("call_k3", "find", json!({}))]);
    let scratch = Scratch::holding(&[agent(1, "shop").during(1.0, 9.0), lone, tool(3, "find").call_id("call_k3")]);
    assert_eq!(scratch.calls("run_id, model, outcome"), [format!("{:032x} a-model ok", 1)]);
    assert_eq!(runs(&scratch), 1);
}

#[test]
fn doctor_names_the_missing_span_first_where_nothing_joins_them() {
    let scratch = Scratch::holding(&alone([chat(2).asking(&[("call_k3", "find", json!({}))]), tool(3, "find")]));
    let first = &scratch.json(&["doctor"])["services"][0]["blind_spots"][0];
    assert!(first["cause"].as_str().unwrap().contains("no span around"), "{first}");
}

#[test]
fn a_lone_model_span_joins_the_run_that_is_going_on_in_its_conversation() {
    let conversation = || json!({"gen_ai.conversation.id": "k3x8"});
    let lone = |id| chat(id).under(0).trace(100 + id).with(conversation());
    let root = agent(1, "shop").during(1.0, 9.0).with(conversation());
    let asks = lone(2).asking(&[("call_k3", "find", json!({}))]);
    let scratch = Scratch::holding(&[root, asks, tool(3, "find"), lone(4), lone(20)]);
    assert_eq!((scratch.calls("outcome"), runs(&scratch)), (vec!["ok".into()], json!(2)));
}
