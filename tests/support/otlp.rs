//! Spans and log records for tests, written as OTLP/JSON.

use serde_json::{Value, json};

use super::Scratch;

const SECOND: u64 = 1_000_000_000;
/// In September 2026: long enough ago that no run is open.
const EPOCH: u64 = 1_790_000_000 * SECOND;

/// A session's or a conversation's id that is stored in clear.
pub const OPAQUE_ID: &str = "0b5e7a52-91c4-4d0e-8f3a-6c1d2e9b7a40";

/// A span or a log record of trace 1, below span 1 unless told otherwise.
#[derive(Clone)]
pub struct Record(Value);

/// A span that runs from second `id` for half a second.
pub fn span(id: u64, name: &str) -> Record {
    let ids = json!({"spanId": format!("{id:016x}"), "name": name, "attributes": [], "events": []});
    Record(ids).trace(1).under(u64::from(id != 1)).during(id as f64, id as f64 + 0.5)
}

pub fn agent(id: u64, name: &str) -> Record {
    span(id, "invoke_agent").with(json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}))
}

pub fn chat(id: u64) -> Record {
    span(id, "chat").with(json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": "a-model"}))
}

pub fn tool(id: u64, name: &str) -> Record {
    span(id, "execute_tool").with(json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}))
}

/// A log record with no trace.
pub fn event(second: u64, name: &str) -> Record {
    Record(json!({"eventName": name, "timeUnixNano": (EPOCH + second * SECOND).to_string(), "attributes": []}))
}

fn key_values(attributes: &Value) -> Vec<Value> {
    let value = |value: &Value| match value {
        Value::String(text) => json!({"stringValue": text}),
        Value::Bool(flag) => json!({"boolValue": flag}),
        Value::Number(number) if number.is_i64() => json!({"intValue": number}),
        Value::Number(number) => json!({"doubleValue": number}),
        nested => json!({"stringValue": nested.to_string()}),
    };
    attributes.as_object().unwrap().iter().map(|(key, each)| json!({"key": key, "value": value(each)})).collect()
}

impl Record {
    fn set(mut self, key: &str, value: Value) -> Self {
        self.0[key] = value;
        self
    }

    pub fn trace(self, id: u64) -> Self {
        self.set("traceId", json!(format!("{id:032x}")))
    }

    /// 0 makes it a root.
    pub fn under(self, parent: u64) -> Self {
        self.set("parentSpanId", json!(if parent == 0 { String::new() } else { format!("{parent:016x}") }))
    }

    pub fn during(self, start: f64, end: f64) -> Self {
        let time = |second: f64| json!((EPOCH + (second * 1e9) as u64).to_string());
        self.set("startTimeUnixNano", time(start)).set("endTimeUnixNano", time(end))
    }

    /// With these times in nanoseconds, as a wrong clock gives them.
    pub fn stamped(self, start: u64, end: u64) -> Self {
        self.set("startTimeUnixNano", json!(start.to_string())).set("endTimeUnixNano", json!(end.to_string()))
    }

    pub fn ending_now(self) -> Self {
        let now = json!(std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos().to_string());
        self.set("startTimeUnixNano", now.clone()).set("endTimeUnixNano", now)
    }

    /// Adds attributes. Lists and objects become JSON text.
    pub fn with(mut self, attributes: Value) -> Self {
        self.0["attributes"].as_array_mut().unwrap().extend(key_values(&attributes));
        self
    }

    pub fn with_event(mut self, name: &str, attributes: Value) -> Self {
        self.0["events"].as_array_mut().unwrap().push(json!({"name": name, "attributes": key_values(&attributes)}));
        self
    }

    pub fn failing(self, message: &str) -> Self {
        self.set("status", json!({"code": 2, "message": message}))
    }

    pub fn call_id(self, id: &str) -> Self {
        self.with(json!({"gen_ai.tool.call.id": id}))
    }

    pub fn arguments(self, arguments: Value) -> Self {
        self.with(json!({"gen_ai.tool.call.arguments": arguments}))
    }

    pub fn result(self, result: Value) -> Self {
        self.with(json!({"gen_ai.tool.call.result": result}))
    }

    /// The model's output: a call for each id, tool and arguments.
    pub fn asking(self, calls: &[(&str, &str, Value)]) -> Self {
        let part =
            |(id, name, arguments): &_| json!({"type": "tool_call", "id": id, "name": name, "arguments": arguments});
        self.with(
            json!({"gen_ai.output.messages": [{"role": "assistant", "parts": Vec::from_iter(calls.iter().map(part))}]}),
        )
    }

    /// The model's input: a reply for each id and text.
    pub fn told(self, replies: &[(&str, &str)]) -> Self {
        let message = |(id, text): &_| json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": text}]});
        self.with(json!({"gen_ai.input.messages": Vec::from_iter(replies.iter().map(message))}))
    }
}

/// A line for the spans and one for the log records, from the service `shop`.
pub fn json_lines(records: &[Record]) -> String {
    let (logs, spans): (Vec<_>, Vec<_>) =
        records.iter().map(|record| &record.0).partition(|one| one.get("eventName").is_some());
    let resource = json!({"attributes": key_values(&json!({"service.name": "shop"}))});
    let traces = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]});
    let logs = json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": logs}]}]});
    format!("{traces}\n{logs}\n")
}

impl Scratch {
    /// A store that holds these records.
    #[track_caller]
    pub fn holding(records: &[Record]) -> Self {
        let scratch = Self::new();
        scratch.run(&["import", &scratch.write("records.jsonl", json_lines(records))]);
        scratch
    }

    /// These columns of each call, as one line of words a call.
    #[track_caller]
    pub fn calls(&self, columns: &str) -> Vec<String> {
        let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let line = |row: &Value| Vec::from_iter(columns.split(", ").map(|column| word(&row[column]))).join(" ");
        self.sql(&format!("SELECT {columns} FROM calls ORDER BY run_id, seq")).iter().map(line).collect()
    }
}

impl Scratch {
    /// A store that holds these records, as sent by one instrumentation scope.
    #[track_caller]
    pub fn holding_from(scope: &str, records: &[Record]) -> Self {
        let in_scope = |lines: String, key: &str| {
            lines.replace(&format!("{{\"{key}\":"), &format!("{{\"scope\":{},\"{key}\":", json!({"name": scope})))
        };
        let scratch = Self::new();
        let lines = ["spans", "logRecords"].into_iter().fold(json_lines(records), in_scope);
        scratch.run(&["import", &scratch.write("records.jsonl", lines)]);
        scratch
    }
}
