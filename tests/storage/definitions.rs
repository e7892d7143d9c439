//! Tool definitions go with their last run, also under a running collector.

use serde_json::{Value, json};

use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{Record, chat, json_lines, tool};

fn pay(description: &str) -> Value {
    json!([{"name": "pay", "description": description, "inputSchema": {"type": "object", "required": ["amount"]}}])
}

fn turn(trace: u64, user: &str, description: &str) -> Record {
    chat(1).trace(trace).with(json!({"user.id": user, "gen_ai.tool.definitions": pay(description)}))
}

fn call(trace: u64) -> Record {
    tool(2, "pay").trace(trace).arguments(json!({}))
}

fn send(server: &Server, records: &[Record]) {
    let spans = json_lines(records).lines().next().unwrap().to_owned();
    assert_eq!(server.post_as("application/json", "/v1/traces", spans).reply().status, 200);
}

fn descriptions(scratch: &Scratch) -> Vec<Value> {
    scratch.sql("SELECT description FROM tools ORDER BY 1").iter().map(|row| row["description"].clone()).collect()
}

#[test]
fn a_collector_stores_an_expired_definition_again_and_a_supplied_one_stays() {
    let scratch = Scratch::new();
    let supplied = scratch.write("tools.json", pay("Supplied.").to_string());
    let server = Server::spawn(scratch.command().args(["serve", "--tools", &supplied]));
    send(&server, &[call(1)]);
    send(&server, &[turn(2, "ann", "Traced.")]);
    scratch.run(&["compact", "--config", &scratch.write("config.toml", "[store]\nretention = '1d'")]);
    assert_eq!(descriptions(&scratch), ["Supplied."]);
    send(&server, &[turn(3, "ann", "Traced.")]);
    assert_eq!(descriptions(&scratch), ["Supplied.", "Traced."]);
}

#[test]
fn a_users_definition_is_erased_even_where_it_checked_the_call_of_another() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    for record in [turn(1, "bob", "For the second user."), turn(2, "ann", "For the first user."), call(1)] {
        send(&server, &[record]);
    }
    scratch.run(&["forget", "--user", "ann"]);
    assert_eq!(descriptions(&scratch), ["For the second user."]);
    scratch.run(&["label", &scratch.write("labels.jsonl", format!(r#"{{"run_id": "{:032x}", "success": true}}"#, 1))]);
    assert_eq!(scratch.sql("SELECT parameter FROM rejections"), [json!({"parameter": "amount"})]);
}
