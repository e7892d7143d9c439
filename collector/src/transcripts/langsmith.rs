//! LangSmith's runs, which are spans. Each becomes the span that LangSmith's SDK would have sent.

use callgauge_model::Status;
use foldhash::HashMap;

use super::fields::{self, entries, text};
use super::reader::{Family, Reader, Sender};
use super::spans::{self, EVALUATION};
use crate::record::{Event, Record};
use crate::value::Value;

const ID: &[&str] = &["id", "run_id"];

pub fn is_run(value: Value<'_>) -> bool {
    value.get("run_type").text().is_some()
        && value.first_of(ID).is_set()
        && value.first_of(&["trace_id", "start_time"]).is_set()
}

/// Whether a value is a request of the SDK's that starts a run, or one that completes it later.
pub fn is_operation(value: Value<'_>) -> bool {
    matches!(value.get("operation").text(), Some("post" | "patch")) && value.get("trace_id").is_set()
}

pub fn read<'a>(runs: &[Value<'a>], reader: &mut Reader<'a, '_>) {
    let (whole, patches): (Vec<Value<'a>>, Vec<_>) =
        runs.iter().partition(|run| run.get("operation") != Value::Text("patch"));
    let patches: HashMap<_, _> =
        patches.iter().filter_map(|patch| Some((patch.get("id").text()?, patch.entries()))).collect();
    for run in whole {
        reader.recognise(Family::LangSmith);
        let patch = run.get("id").text().and_then(|id| patches.get(id)).copied().unwrap_or_default();
        let patched = patch.iter().filter(|(_, value)| value.is_set()).chain(run.entries());
        let run = if patch.is_empty() { run } else { fields::map(patched.copied(), reader.arena) };
        write(run, run.first_of(&["trace_id"]).or(run.first_of(ID)), Value::Absent, reader);
    }
}

fn write<'a>(run: Value<'a>, trace_id: Value<'a>, parent: Value<'a>, reader: &mut Reader<'a, '_>) {
    let arena = reader.arena;
    // A bulk export holds each object as JSON text.
    let member = |key| run.first_of(&[key]).parsed(arena);
    let (kind, extra, outputs) = (run.get("run_type").text().unwrap_or_default(), member("extra"), member("outputs"));
    let metadata = extra.first_of(&["metadata"]).or(member("custom_metadata")).or(member("metadata"));
    // A hidden body is recorded as an empty object.
    let is_hidden = outputs == Value::Map(&[]) && member("inputs") == Value::Map(&[]);
    let bodies = [("gen_ai.prompt", member("inputs")), ("gen_ai.completion", outputs)];
    let mut attributes = vec![("langsmith.span.kind", Value::Text(kind))];
    // A chain only repeats what its models and tools hold.
    attributes.extend(bodies.into_iter().filter(|_| matches!(kind, "llm" | "tool") && !is_hidden));
    attributes.extend(metadata.get("callgauge.run.id").is_absent().then_some(("callgauge.run.id", trace_id)));
    attributes.extend(
        metadata
            .entries()
            .iter()
            .map(|(key, value)| (bumpalo::format!(in arena, "langsmith.metadata.{}", key).into_bump_str(), *value)),
    );
    if kind == "llm" {
        let (settings, usage) = (extra.get("invocation_params"), member("token_usage").or(run));
        attributes.extend([
            ("gen_ai.request.model", settings.first_of(&["model", "model_name"])),
            ("gen_ai.tool.definitions", settings.first_of(&["tools", "functions"])),
            ("gen_ai.usage.input_tokens", usage.first_of(&["prompt_tokens"])),
            ("gen_ai.usage.output_tokens", usage.first_of(&["completion_tokens"])),
            ("gen_ai.usage.cost", member("costs").or(run).first_of(&["total_cost"])),
        ]);
    } else if kind == "tool" {
        let call_id = extra.first_of(&["tool_call_id"]).or(outputs.get("output").first_of(&["tool_call_id"]));
        // By default the command line exports neither results nor errors.
        let is_unknown =
            ["outputs", "error", "status"].iter().all(|key| run.get(key).is_absent()) || !run.get("end_time").is_set();
        attributes.extend([
            ("gen_ai.tool.call.id", call_id),
            ("callgauge.tool.outcome", text(is_unknown.then_some("unknown"))),
        ]);
    }

    let start = fields::time(run.get("start_time")).unwrap_or_default();
    let feedback = member("feedback_stats").entries().iter().map(|(name, stats)| Event {
        name: EVALUATION,
        time: start,
        attributes: spans::evaluation(name, stats.get("avg").number(), None, arena),
    });
    let error = run.get("error").text().unwrap_or_default();
    let span_id = |id: Value<'a>| if id.text().is_some() { spans::span_id(reader.key(&[id]), arena) } else { &[] };
    let uuid = trace_id.text().and_then(|id| u128::from_str_radix(&id.replace('-', ""), 16).ok());
    let record = Record {
        trace_id: arena.alloc(uuid.unwrap_or_else(|| reader.key(&[trace_id])).to_be_bytes()),
        span_id: span_id(run.first_of(ID)),
        parent_span_id: span_id(run.first_of(&["parent_run_id"]).or(parent)),
        name: run.get("name").text().unwrap_or_default(),
        start,
        end: fields::time(run.get("end_time")).unwrap_or_default(),
        attributes: entries(attributes, arena),
        events: arena.alloc_slice_fill_iter(feedback),
        status: if error.is_empty() && run.get("status") != Value::Text("error") {
            Status::Unset
        } else {
            Status::Error
        },
        status_message: error,
        ..Record::default()
    };
    reader.records(Sender::default()).push(record);
    for &child in run.get("child_runs").items().iter().filter(|child| child.get("run_type").is_set()) {
        write(child, trace_id, run.first_of(ID), reader);
    }
}
