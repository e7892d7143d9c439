//! The built-in page, and `report --format html`.

mod access;
mod browser;
mod finding_runs;
mod history;
mod html;
mod journey;
mod layout;
mod live;
mod names;
mod paging;
mod teams;
mod views;

use serde_json::json;

use crate::serve::Server;
use crate::support::Scratch;
use crate::support::otlp::{Record, agent, chat, json_lines, tool};

const TOKEN: &str = "to read";
const CONFIG: &str = "trace_url = 'https://traces.example/{trace_id}'";

/// Forty runs of each of two versions, an hour apart. The first try at `name` always has a bad `reason`. The second
/// mends it in version 1.0.0, and no longer does in 2.0.0.
fn two_releases(name: &str) -> Scratch {
    let release = |version, numbers: std::ops::Range<u64>, recovers| {
        sent_by("shop", version, &Vec::from_iter(numbers.flat_map(|number| run(number, name, recovers))))
    };
    holding(release("1.0.0", 1..41, true) + &release("2.0.0", 41..81, false))
}

/// The records as OTLP/JSON, from this version of this service.
fn sent_by(service: &str, version: &str, records: &[Record]) -> String {
    let attribute = |key: &str, value: &str| json!({"key": key, "value": {"stringValue": value}}).to_string();
    let own = [attribute("service.name", service), attribute("service.version", version)];
    json_lines(records).replace(&attribute("service.name", "shop"), &own.join(","))
}

fn holding(lines: String) -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&["import", &scratch.write("records.jsonl", lines)]);
    scratch
}

/// A run of one call to `name`, which starts `number` minutes into the tests' time.
fn one_call(number: u64, name: &str) -> [Record; 2] {
    let start = (number * 60) as f64;
    [agent(1, "helper").during(start, start + 3.0), tool(2, name).during(start + 1.0, start + 2.0)]
        .map(|record| record.trace(number))
}

fn run(number: u64, name: &str, recovers: bool) -> Vec<Record> {
    let schema = json!({"type": "object", "properties": {"reason": {"enum": ["damaged", "late"]}}});
    let description = if recovers { "Pay money back." } else { "Refund." };
    let tools = json!([{"type": "function", "name": name, "description": description, "parameters": schema}]);
    let at = |record: Record, start: u64, end: u64| {
        record.trace(number).during((number * 3600 + start) as f64, (number * 3600 + end) as f64)
    };
    let attempt = |id: u64, reason: &str| {
        let (call, arguments) = (format!("call_{id}"), json!({"reason": reason}));
        let asked =
            chat(id).with(json!({"gen_ai.tool.definitions": tools})).asking(&[(&call, name, arguments.clone())]);
        let ran = tool(id + 1, name).call_id(&call).arguments(arguments);
        let ran = if reason == "late" { ran } else { ran.failing("invalid arguments") };
        [at(asked, id, id + 1), at(ran, id + 1, id + 2)]
    };
    let root = [at(agent(1, "helper").with(json!({"callgauge.run.success": recovers})), 0, 8), at(chat(6), 6, 7)];
    [root, attempt(2, "broken"), attempt(4, if recovers { "late" } else { "cracked" })].concat()
}

fn serve_with_token(scratch: &Scratch) -> Server {
    let tokens = [("CALLGAUGE_READ_TOKEN", TOKEN), ("CALLGAUGE_INGEST_TOKEN", "to-write")];
    Server::spawn(scratch.command().args(["serve", "--config", &scratch.write("config.toml", CONFIG)]).envs(tokens))
}
