//! Langfuse's downloads and exports. An observation becomes the span that Langfuse's SDK would have sent.

use bumpalo::Bump;
use callgauge_model::{Source, Status, Time, UsageRecord};
use foldhash::HashSet;
use itertools::Itertools;

use super::fields::{self, entries, text};
use super::reader::{Family, Reader, Sender};
use super::spans::{self, EVALUATION};
use crate::dialects::messages::Output;
use crate::record::Record;
use crate::value::Value;

const TRACE_ID: &[&str] = &["traceId", "trace_id"];
const START: &[&str] = &["startTime", "start_time"];

/// Whether a value is a download, a trace, an observation or a score.
pub fn is_export(value: Value<'_>) -> bool {
    let lists = [value.get("observations"), value.get("trace").get("observations")];
    let is_trace = value.first_of(&["projectId", "project_id"]).is_set() && value.get("bookmarked").is_set();
    is_observation(value)
        || is_score(value)
        || is_trace
        || lists.iter().flat_map(|it| it.items()).any(|it| is_observation(*it))
}

fn is_observation(value: Value<'_>) -> bool {
    let is_type = |kind: &str| !kind.is_empty() && kind.bytes().all(|letter| letter.is_ascii_uppercase());
    value.get("type").text().is_some_and(is_type) && value.first_of(TRACE_ID).is_set() && value.first_of(START).is_set()
}

fn is_score(value: Value<'_>) -> bool {
    value.first_of(&["dataType", "data_type"]).is_set()
        && value.first_of(TRACE_ID).is_set()
        && value.get("name").is_set()
}

pub fn read<'a>(exports: &[Value<'a>], reader: &mut Reader<'a, '_>) {
    let tools = requested_tools(&exports.iter().flat_map(|export| observations(*export)).collect_vec(), reader.arena);
    for &export in exports {
        reader.recognise(Family::Langfuse);
        let trace = if is_observation(export) { Value::Absent } else { export.get("trace").or(export) };
        observations(export).for_each(|observation| write_observation(observation, trace, &tools, reader));

        let start = observations(export).filter_map(|observation| fields::time(observation.first_of(START))).min();
        let scores = export.first_of(&["scores"]).or(trace.get("scores")).items().iter().copied().chain([export]);
        scores.filter(|score| is_score(*score)).for_each(|score| write_score(score, start, reader));
    }
}

fn observations(export: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    // The trace of a download lists them again, without their content.
    let listed = export.first_of(&["observations"]).or(export.get("trace").get("observations"));
    listed.items().iter().copied().chain([export]).filter(|observation| is_observation(*observation))
}

/// The tools that models asked for, each with its trace. They may have run as plain spans.
type Requested<'a> = HashSet<(Option<&'a str>, &'a str)>;

/// A trace in which some observation has the type of a tool is not searched.
fn requested_tools<'a>(observations: &[Value<'a>], arena: &'a Bump) -> Requested<'a> {
    let of_type = |kind| observations.iter().filter(move |observation| observation.get("type") == Value::Text(kind));
    let trace = |observation: &Value<'a>| observation.first_of(TRACE_ID).text();
    let [typed, plain] = ["TOOL", "SPAN"].map(|kind| of_type(kind).map(trace).collect::<HashSet<_>>());
    let generations = of_type("GENERATION").filter(|it| plain.contains(&trace(it)) && !typed.contains(&trace(it)));
    let tools = generations.flat_map(|generation| {
        let requests = Output::read(body(generation.get("output"), arena), arena).requests;
        requests.into_iter().filter_map(move |request| Some((trace(generation), request.tool?)))
    });
    tools.collect()
}

/// A value, or JSON text of one. Text may have been encoded once more.
fn body<'a>(value: Value<'a>, arena: &'a Bump) -> Value<'a> {
    match value {
        Value::Null => Value::Absent,
        Value::Text(text) if text.starts_with('"') => value.parsed(arena),
        _ => value,
    }
}

/// The bytes of an id that came from OpenTelemetry, or a hash of any other.
fn id<'a>(id: Value<'a>, bytes: usize, reader: &Reader<'a, '_>) -> &'a [u8] {
    let sent = id.text().and_then(|hex| const_hex::decode(hex).ok()).filter(|sent| sent.len() == bytes);
    let hashed = || id.text().filter(|id| !id.is_empty()).map(|_| reader.key(&[id]).to_be_bytes()[..bytes].to_vec());
    reader.arena.alloc_slice_copy(&sent.or_else(hashed).unwrap_or_default())
}

fn write_observation<'a>(observation: Value<'a>, trace: Value<'a>, tools: &Requested<'a>, reader: &mut Reader<'a, '_>) {
    let arena = reader.arena;
    let given = |value: Value<'a>| Some(value).filter(|it| ![Value::Text(""), Value::Map(&[])].contains(it));
    let own = |keys: &[&str]| given(observation.first_of(keys).parsed(arena)).unwrap_or_default();
    let shared = |keys: &[&str]| given(observation.first_of(keys)).unwrap_or_default().or(trace.first_of(keys));
    let metadata = body(observation.get("metadata"), arena).parsed(arena);
    let name = observation.get("name").text().unwrap_or_default();
    let trace_id = observation.first_of(TRACE_ID);
    let kind = match observation.get("type").text().unwrap_or_default() {
        "SPAN" if tools.contains(&(trace_id.text(), name)) || metadata.get("tool_call_id").is_set() => "tool",
        kind => arena.alloc_str(&kind.to_ascii_lowercase()),
    };
    // A trace is named by its id in hex, which for an id of Langfuse's own would not be the one in the file.
    let has_other_name = trace_id.text().is_some_and(|id| id.len() != 32) && !metadata.get("callgauge.run.id").is_set();
    let offered = metadata.first_of(&["tools"]).or(own(&["modelParameters", "model_parameters"]).get("tools"));
    let attributes = [
        ("callgauge.run.id", if has_other_name { trace_id } else { Value::Absent }),
        ("langfuse.observation.type", Value::Text(kind)),
        ("langfuse.observation.input", body(observation.get("input"), arena)),
        ("langfuse.observation.output", body(observation.get("output"), arena)),
        ("langfuse.observation.metadata", metadata),
        ("langfuse.observation.level", observation.get("level")),
        ("langfuse.observation.status_message", observation.first_of(&["statusMessage", "status_message"])),
        (
            "langfuse.observation.model.name",
            observation.first_of(&["model", "provided_model_name", "providedModelName"]),
        ),
        ("langfuse.observation.prompt.name", observation.first_of(&["promptName", "prompt_name"])),
        ("langfuse.observation.prompt.version", observation.first_of(&["promptVersion", "prompt_version"])),
        ("langfuse.observation.usage_details", own(&["usageDetails", "usage_details", "usage"])),
        ("langfuse.observation.cost_details", own(&["costDetails", "cost_details"])),
        ("langfuse.session.id", shared(&["sessionId", "session_id"])),
        ("langfuse.user.id", shared(&["userId", "user_id"])),
        ("gen_ai.tool.definitions", if kind == "generation" { offered } else { Value::Absent }),
    ];
    // What came to Langfuse as OpenTelemetry has kept its attributes.
    let sent = metadata.get("attributes").parsed(arena).entries().iter().copied();
    let sent = sent.filter(|(key, _)| !key.starts_with("langfuse."));
    let record = Record {
        trace_id: id(trace_id, 16, reader),
        span_id: id(observation.get("id"), 8, reader),
        parent_span_id: id(observation.first_of(&["parentObservationId", "parent_observation_id"]), 8, reader),
        name,
        start: fields::time(observation.first_of(START)).unwrap_or_default(),
        end: fields::time(observation.first_of(&["endTime", "end_time"])).unwrap_or_default(),
        attributes: entries(attributes.into_iter().chain(sent), arena),
        status: if observation.get("level") == Value::Text("ERROR") { Status::Error } else { Status::Unset },
        ..Record::default()
    };
    let resource = metadata.get("resourceAttributes").parsed(arena);
    // The name that an SDK makes up may hold the program's path.
    let is_chosen = |name: &&str| !name.starts_with(UsageRecord::UNNAMED_SERVICE);
    let stated = [
        ("service.name", text(resource.get("service.name").text().filter(is_chosen))),
        ("service.version", resource.first_of(&["service.version"]).or(shared(&["release"])).or(shared(&["version"]))),
        ("deployment.environment.name", text(shared(&["environment"]).text().filter(|name| *name != "default"))),
    ];
    reader.records(Sender { stated: entries(stated, arena), ..Sender::default() }).push(record);
}

/// A score is given when its trace starts, if that is known, so that it does not make the run last longer.
fn write_score<'a>(score: Value<'a>, start: Option<Time>, reader: &mut Reader<'a, '_>) {
    let label = score.first_of(&["stringValue", "string_value"]).text();
    let is_category = score.first_of(&["dataType", "data_type"]) == Value::Text("CATEGORICAL");
    let value = score.get("value").number().filter(|_| !is_category);
    let record = Record {
        source: Source::Log,
        trace_id: id(score.first_of(TRACE_ID), 16, reader),
        span_id: id(score.first_of(&["observationId", "observation_id"]), 8, reader),
        name: EVALUATION,
        start: start.or(fields::time(score.get("timestamp"))).unwrap_or(reader.place.modified),
        attributes: spans::evaluation(score.get("name").text().unwrap_or_default(), value, label, reader.arena),
        ..Record::default()
    };
    reader.records(Sender::default()).push(record);
}
