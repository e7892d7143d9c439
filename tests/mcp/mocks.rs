use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Client, order, request, said, shop, stored};
use crate::support::Scratch;

#[test]
fn a_recording_replays_and_holds_no_credential_and_no_fault() {
    let (scratch, server) = (Scratch::new(), Scratch::new());
    let file = scratch.write("recorded.jsonl", "");
    let calls = |password: &str| {
        let refund = json!({"order_id": "A-1", "amount": 40, "password": password});
        [("get_order", json!({})), ("get_order", order()), ("lookup_order", order()), ("refund_order", refund)]
    };
    let mut client = Client::connect_to_shop(&scratch, &server, &["--record", &file]);
    let live = calls("hunter22").map(|(tool, arguments)| client.call(tool, arguments));
    assert!(said(&client.close()).contains("recorded.jsonl"));
    let mut client = Client::connect_to_shop(&scratch, &server, &["--record", &file, "--fault", "*:empty"]);
    assert_ne!(client.call("get_order", order()), live[1]);
    client.close();

    let text = std::fs::read_to_string(&file).unwrap();
    assert!(text.lines().count() == 6 && !text.contains("hunter22"), "{text}");
    assert_eq!(std::fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let mut client = Client::connect(&scratch, &["--mock", &file]);
    for _ in 0..2 {
        let replayed = calls("another").into_iter().rev().map(|(tool, arguments)| client.call(tool, arguments));
        assert_eq!(Vec::from_iter(replayed), Vec::from_iter(live.iter().rev().cloned()));
    }
    client.close();
}

#[test]
fn a_mock_speaks_the_stateless_revision_and_takes_batches() {
    let scratch = Scratch::new();
    let mut client = Client::start(&scratch, &["--mock", &shop(), "--fault", "refund_order:timeout"]);
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    assert_eq!(client.ask("server/discover", json!({"_meta": meta}))["supportedVersions"], json!(["2026-07-28"]));
    assert_eq!(client.ask("tools/list", json!({"_meta": meta}))["ttlMs"], 0);
    assert_eq!(client.ask("tools/call", json!({"name": "refund_order", "_meta": meta}))["resultType"], "complete");
    assert_eq!(client.ask("resources/list", json!({}))["code"], -32601);

    let look = request(8, "tools/call", json!({"name": "get_order", "arguments": order()}));
    client.send(&format!(r#"[{look}, {{"method": "notifications/initialized"}}, {}]"#, request(9, "ping", json!({}))));
    let replies: Vec<Value> = serde_json::from_str(&client.read()).unwrap();
    assert_eq!(Vec::from_iter(replies.iter().map(|reply| &reply["id"])), [8, 9]);
    client.close();
    assert_eq!(stored(&scratch, "tool, outcome"), ["refund_order error", "get_order ok"]);
}

#[test]
fn a_file_that_is_no_mock_is_neither_served_nor_added_to() {
    let scratch = Scratch::new();
    let file = scratch.write("server.py", "import shop\n");
    for options in [&["--mock", &file][..], &["--record", &file, "--", "cat"]] {
        assert!(scratch.refuse(&[&["proxy", "mcp"], options].concat()).contains("line 1: it is not JSON"));
    }
    assert_eq!(std::fs::read_to_string(file).unwrap(), "import shop\n");
}
