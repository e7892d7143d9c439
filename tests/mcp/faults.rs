use serde_json::{Value, json};

use super::{Client, order, said, shop, stored};
use crate::support::otlp::{agent, json_lines, tool};
use crate::support::{Scratch, project_path};

fn refund() -> Value {
    json!({"order_id": "A-1", "amount": 40})
}

#[test]
fn each_kind_hits_the_first_attempt_and_reaches_the_server_as_stated() {
    for (kind, class, reaches_the_server) in [
        ("timeout", "timeout", false),
        ("rate_limited", "rate_limited", false),
        ("unavailable", "unavailable", false),
        ("permission_denied", "permission_denied", false),
        ("empty", "-", true),
        ("truncated", "-", true),
        ("malformed", "-", true),
        ("lost_reply", "timeout", true),
    ] {
        let (scratch, server) = (Scratch::new(), Scratch::new());
        let mut client = Client::connect_to_shop(&scratch, &server, &["--fault", &format!("get_order:{kind}")]);
        let [faulted, retried] = [(); 2].map(|()| client.call("get_order", order()));
        client.close();
        assert_eq!(faulted["isError"] == true, class != "-", "{faulted}");
        assert!(faulted != retried && retried.to_string().contains("delivered"), "{faulted} {retried}");
        let calls = [format!("{kind} true {class}"), "- false -".into()];
        assert_eq!(stored(&scratch, "fault_kind, fault_injected, error_class"), calls);
        assert_eq!(stored(&server, "tool").len(), 1 + usize::from(reaches_the_server), "{kind}");
    }
}

#[test]
fn no_wildcard_loses_the_reply_of_a_write_and_no_fault_hides_a_real_failure() {
    let scratch = Scratch::new();
    let options = ["--mock", &shop(), "--fault", "*:lost_reply", "--fault", "get_ordr:empty", "--persistent"];
    let mut client = Client::connect(&scratch, &options);
    for (tool, arguments) in [("refund_order", refund()), ("get_order", json!({})), ("get_order", order())] {
        client.call(tool, arguments);
    }
    assert!(said(&client.close()).contains("did you mean `get_order`?"));
    assert_eq!(stored(&scratch, "fault_kind, error_class"), ["- -", "- invalid_arguments", "lost_reply timeout"]);
}

/// An agent that looks the order up and refunds it, and makes a call again when it times out.
fn refund_the_order(scratch: &Scratch, options: &[&str], key: Option<&str>) {
    let mut client = Client::connect(scratch, options);
    let mut arguments = refund();
    key.into_iter().for_each(|key| arguments["idempotency_key"] = key.into());
    for (tool, arguments) in [("get_order", order()), ("refund_order", arguments)] {
        if client.call(tool, arguments.clone()).to_string().contains("timed out") {
            client.call(tool, arguments);
        }
    }
    assert!(client.close().status.success());
}

/// Runs the commands of the walk in `docs/faults.md` as the page gives them, and holds the page to their output.
#[test]
fn the_manuals_walk_leads_from_production_to_a_failing_gate_and_to_a_pass() {
    let page = std::fs::read_to_string(project_path("docs/faults.md")).unwrap();
    let walk = page.split("\n## ").find(|section| section.starts_with("From production")).unwrap().replace("\\\n", "");
    let commands = walk.lines().filter_map(|line| line.strip_prefix("callgauge "));
    let commands = Vec::from_iter(commands.map(|line| Vec::from_iter(line.split_whitespace())));
    let [export, proxy, check] = &commands[..] else { panic!("{commands:?}") };

    let scratch = Scratch::new();
    let production = (1..=10).flat_map(|trace| {
        let calls = [tool(2, "get_order"), tool(3, "refund_order")];
        let calls = calls.map(|call| if trace <= 2 { call.failing("request timed out") } else { call });
        [agent(1, "support")].into_iter().chain(calls).map(move |record| record.trace(trace))
    });
    scratch.run(&["import", &scratch.write("production.jsonl", json_lines(&Vec::from_iter(production)))]);
    scratch.run(export);
    std::fs::copy(shop(), scratch.path("shop.jsonl")).unwrap();

    let run_id = regex::Regex::new("[0-9a-f]{32}").unwrap();
    for (key, code) in [(None, 1), (Some("refund-A-1"), 0)] {
        refund_the_order(&scratch, &proxy[2..], key);
        let output = scratch.output(check);
        let printed = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(code), "{printed}");
        let words = |text: &str| Vec::from_iter(run_id.replace_all(text, "").split_whitespace()).join(" ");
        assert!(words(&walk).contains(&words(&printed)), "the page lacks:\n{printed}");
        std::fs::remove_dir_all(scratch.path("eval")).unwrap();
    }
}

#[test]
fn a_tool_that_does_not_exist_gets_no_fault() {
    let scratch = Scratch::new();
    let mut client = Client::connect(&scratch, &["--mock", &shop(), "--fault", "*:timeout"]);
    for tool in ["get_ordr", "get_order"] {
        client.call(tool, order());
    }
    client.close();
    assert_eq!(stored(&scratch, "fault_kind, error_class"), ["- unknown_tool", "timeout timeout"]);
}
