//! The HTTP API's endpoints. Its tokens and its SQL are under `serve`.

mod agreement;
mod parameters;
mod reference;
mod tempo;
mod watching;

use callgauge_sample_traces::bundle;
use serde_json::{Value, json};

use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{Record, agent, json_lines, span, tool};

pub const HOSTILE: [&str; 4] = ["<script>alert(1)</script>", "'; DROP TABLE calls; --", "=cmd()", "a&b=c/d"];
/// Second 0 of the records of `support::otlp`, in epoch milliseconds.
pub const EPOCH: i64 = 1_790_000_000_000;
pub const HOUR: i64 = 3_600_000;

/// The example agent's six days, which end an hour before [`EPOCH`], with their labels.
pub fn example_store() -> Scratch {
    let (scratch, end) = (Scratch::new(), std::time::Duration::from_millis((EPOCH - HOUR) as u64));
    let traces = bundle::requests(std::time::UNIX_EPOCH + end).unwrap().concat();
    scratch.run(&["import", &scratch.write("traces.pb", traces)]);
    scratch.run(&["label", &scratch.write("labels.jsonl", bundle::labels().unwrap())]);
    scratch
}

/// A run that starts at this second. Each call is a tool and its error, or `""` for a success.
pub fn run(trace: u64, second: u64, calls: &[(&str, &str)]) -> Vec<Record> {
    run_of_model(trace, second, "a-model", "Help.", calls)
}

pub fn run_of_model(trace: u64, second: u64, model: &str, prompt: &str, calls: &[(&str, &str)]) -> Vec<Record> {
    let turn =
        json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": model, "gen_ai.system_instructions": prompt});
    let mut records = vec![agent(1, "helper"), span(2, "chat").with(turn.clone())];
    for (id, &(name, error)) in (3..).step_by(2).zip(calls) {
        let call = tool(id, name);
        records.push(if error.is_empty() { call.result(json!({"done": true})) } else { call.failing(error) });
        records.push(span(id + 1, "chat").with(turn.clone()));
    }
    let timed = |(start, record): (u64, Record)| record.trace(trace).during(start as f64, start as f64 + 0.5);
    (second..).zip(records).map(timed).collect()
}

impl Server {
    /// Sends the records as the service `shop`, with these attributes beside its name.
    #[track_caller]
    pub fn send(&self, resource: &[(&str, &str)], records: &[Record]) {
        let mut traces: Value = serde_json::from_str(json_lines(records).lines().next().unwrap()).unwrap();
        let attributes = traces["resourceSpans"][0]["resource"]["attributes"].as_array_mut().unwrap();
        attributes.extend(resource.iter().map(|(key, value)| json!({"key": key, "value": {"stringValue": value}})));
        assert_eq!(self.post_as("application/json", "/v1/traces", traces.to_string()).reply().status, 200);
    }

    /// The answer of an endpoint below `/api/v1/`, which must be an array of flat rows.
    #[track_caller]
    pub fn rows(&self, endpoint: &str) -> Vec<Value> {
        let reply = self.get(&format!("/api/v1/{endpoint}")).reply();
        assert_eq!(reply.status, 200, "{endpoint}: {}", reply.text());
        let rows: Vec<Value> = serde_json::from_value(reply.json()).unwrap();
        for (name, value) in rows.iter().flat_map(|row| row.as_object().unwrap()) {
            assert!(!value.is_object() && !value.is_array() && !name.contains('.'), "{endpoint}: {name} is {value}");
        }
        rows
    }

    /// One column of [`Self::rows`].
    #[track_caller]
    pub fn column(&self, endpoint: &str, name: &str) -> Vec<Value> {
        self.rows(endpoint).iter().map(|row| row.get(name).unwrap().clone()).collect()
    }
}

pub fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}
