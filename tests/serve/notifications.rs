//! `[[notify]]`, against a webhook on a loopback port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Server, eventually};
use crate::api::run;
use crate::support::Scratch;
use crate::support::otlp::json_lines;

const SECRET: &str = "T0/B0/secret-part";

/// Refuses its first posts, and keeps those that it takes.
struct Webhook {
    port: u16,
    taken: Arc<Mutex<Vec<Value>>>,
}

impl Webhook {
    fn start(refusals: usize) -> Self {
        let (listener, taken) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<Value>>>::default());
        let webhook = Self { port: listener.local_addr().unwrap().port(), taken: taken.clone() };
        std::thread::spawn(move || {
            for (number, stream) in listener.incoming().enumerate() {
                let mut stream = BufReader::new(stream.unwrap());
                let head =
                    stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect_vec();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
                let body = serde_json::from_reader(stream.by_ref().take(length.parse().unwrap())).unwrap();
                taken.lock().unwrap().extend((number >= refusals).then_some(body));
                let status = if number < refusals { 503 } else { 200 };
                write!(stream.get_mut(), "HTTP/1.1 {status} -\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
                    .unwrap();
            }
        });
        webhook
    }

    /// All that it has taken, once that is at least `count` posts.
    fn posts(&self, count: usize) -> Vec<Value> {
        eventually(|| self.taken.lock().unwrap().len() >= count);
        self.taken.lock().unwrap().clone()
    }
}

fn settings(webhooks: &[(u16, &str)]) -> String {
    let section =
        |(port, format): &_| format!("[[notify]]\nurl = 'http://127.0.0.1:{port}/{SECRET}'\nformat = '{format}'\n");
    format!("[alerts]\nevery = '1s'\n{}", webhooks.iter().map(section).join(""))
}

/// A run a minute, of which one in `every` fails.
fn send(server: &Server, tool: &str, traces: Range<u64>, every: u64) {
    let error = |trace| if trace % every == 0 { "service unavailable" } else { "" };
    server.send(&[], &traces.flat_map(|trace| run(trace, trace * 60, &[(tool, error(trace))])).collect_vec());
}

#[test]
fn two_servers_and_a_restart_tell_of_a_regression_and_of_its_end_once_despite_refusals() {
    let (scratch, webhook) = (Scratch::new(), Webhook::start(2));
    let settings = settings(&[(webhook.port, "json")]);
    let servers = [(); 2].map(|()| Server::with_config(&scratch, &settings));
    send(&servers[0], "ship", 1..101, 20);
    send(&servers[1], "ship", 101..141, 1);
    webhook.posts(1);
    let logs = servers.map(Server::stop).concat();
    assert!(logs.contains("webhook 1 of [[notify]]: it answered 503") && !logs.contains("secret-part"), "{logs}");

    let server = Server::with_config(&scratch, &settings);
    send(&server, "ship", 141..241, 20);
    let told = webhook.posts(2).iter().map(|post| json!([post["status"], post["tool"], post["measure"]])).collect_vec();
    assert_eq!(told, [json!(["began", "ship", "failure_rate"]), json!(["ended", "ship", "failure_rate"])]);
    let files = walkdir::WalkDir::new(scratch.data().join("notifications")).into_iter().map(Result::unwrap);
    let stored = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).join("");
    assert!(stored.contains("ship") && !stored.contains("secret-part"));
}

#[test]
fn a_silent_webhook_holds_up_no_other_and_names_stay_text_in_slack() {
    let (scratch, slack, silent) = (Scratch::new(), Webhook::start(0), TcpListener::bind("127.0.0.1:0").unwrap());
    let settings = settings(&[(silent.local_addr().unwrap().port(), "json"), (slack.port, "slack")]);
    let server = Server::with_config(&scratch, &settings);
    send(&server, "<!channel>&", 1..101, 20);
    send(&server, "<!channel>&", 101..141, 1);
    let post = &slack.posts(1)[0];
    assert!(post["text"].as_str().unwrap().contains("calls to &lt;!channel&gt;&amp; fail"), "{post}");
    assert_eq!(post["mrkdwn"], false);
}

#[test]
fn a_safety_finding_is_told_of_and_so_is_its_end() {
    let (scratch, webhook) = (Scratch::new(), Webhook::start(0));
    let settings = settings(&[(webhook.port, "json")]);
    let twice = |trace| run(trace, trace * 60, &[("refund_order", ""); 2]).into_iter();
    let server = Server::with_config(&scratch, &settings);
    server.send(&[], &(1..=40).flat_map(twice).map(|record| record.arguments(json!({"order": 7}))).collect_vec());
    webhook.posts(1);
    server.stop();
    let _muting = Server::with_config(&scratch, &format!("{settings}[advice]\nmute = ['idempotency-keys']"));
    let told = webhook.posts(2).iter().map(|post| json!([post["kind"], post["status"], post["pattern"]])).collect_vec();
    assert_eq!(told, ["began", "ended"].map(|status| json!(["finding", status, "idempotency-keys"])));
}

#[test]
fn an_outage_of_every_tool_is_one_message_to_slack() {
    let (scratch, slack, tools) = (Scratch::new(), Webhook::start(0), ["ship", "pay", "mail"]);
    let error = |trace: u64| if trace > 60 || trace.is_multiple_of(20) { "service unavailable" } else { "" };
    let records = (1..=90).flat_map(|trace| run(trace, trace * 60, &tools.map(|tool| (tool, error(trace)))));
    scratch.run(&["import", &scratch.write("runs.jsonl", json_lines(&records.collect_vec()))]);
    let _server = Server::with_config(&scratch, &settings(&[(slack.port, "slack")]));
    let post = &slack.posts(1)[0];
    assert!(tools.iter().all(|tool| post["text"].as_str().unwrap().contains(&format!("to {tool} fail"))), "{post}");
}

#[test]
fn a_safety_finding_is_told_of_in_each_place_that_has_it() {
    let (scratch, webhook) = (Scratch::new(), Webhook::start(0));
    let server = Server::with_config(&scratch, &settings(&[(webhook.port, "json")]));
    let refunds = |traces: Range<u64>| {
        let records = traces.flat_map(|trace| run(trace, trace * 60, &[("refund_order", ""); 2]));
        records.map(|record| record.arguments(json!({"order": 7}))).collect_vec()
    };
    server.send(&[], &refunds(1..41));
    webhook.posts(1);
    server.send(&[("deployment.environment.name", "production")], &refunds(41..81));
    let told = |post: &Value| json!([post["status"], post["service"], post["environment"]]);
    let told = webhook.posts(2).iter().map(told).collect_vec();
    assert_eq!(told, [json!(["began", "shop", null]), json!(["began", "shop", "production"])]);
}

#[test]
fn a_mistake_in_the_settings_is_named_without_the_address() {
    let scratch = Scratch::new();
    for (settings, saying) in [
        (format!("[[notify]]\nurl = 'hooks.example/{SECRET}'"), "must be a whole address"),
        (format!("[[notify]]\nuri = 'https://hooks.example/{SECRET}'"), "unknown field `uri`"),
        (format!("notify = 'https://hooks.example/{SECRET}'"), "expected a sequence"),
        (format!("notify = [{{url = 'https://hooks.example/{SECRET}', format = 'mail'}}]"), "`json` or `slack`"),
        ("[alerts]\nevery = '0s'".to_owned(), "must be above 0"),
    ] {
        let said = scratch.refuse(&["regressions", "--config", &scratch.write("bad.toml", settings)]);
        assert!(said.contains(saying) && !said.contains("secret-part"), "{said}");
    }
}
