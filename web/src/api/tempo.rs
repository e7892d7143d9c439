//! The routes that Grafana's Tempo data source needs to show one trace. The spans are rebuilt from evidence, so they hold
//! no content, and each call's verdict is an event on its span.
//!
//! A log record with no trace is stored under a trace id of its own. Those of one run are shown together, as one trace.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use callgauge_model::{Attribute, Evidence, Origin, Source, SpanId, Status, Time, TraceId, UsageRecord};
use foldhash::HashMap;
use itertools::Itertools;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::Event;
use opentelemetry_proto::tonic::trace::v1::{self as otlp, ResourceSpans, ScopeSpans, Span, TracesData};
use prost::Message;
use serde::Serialize;
use utoipa::ToSchema;

use super::parameters::InPath;
use super::{Api, Asked, Filters, Problem, Rows};
use callgauge_analyzer::runs::{Which, list};
use callgauge_analyzer::tables::known_attributes;
use callgauge_analyzer::{Engine, Error, Result};
use callgauge_derive::assemble::{Call, Run, assemble};
use callgauge_derive::tables::name;

const PROTOBUF: &str = "application/protobuf";

#[derive(Message)]
struct TraceById {
    #[prost(message, optional, tag = "1")]
    trace: Option<TracesData>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct RunTrace {
    run_id: String,
    /// For the Tempo routes. That of log events with no trace is made up, so no other trace store has it.
    trace_id: String,
}

/// The traces of the first run that `/api/v1/runs` lists for the same parameters, with those of failed calls first.
///
/// An `id` that names no run, or several, gives no rows.
#[utoipa::path(get, path = "/api/v1/traces", params(Filters, Which), responses(Rows<RunTrace>))]
pub(super) async fn traces(
    State(api): State<Arc<Api>>,
    Asked(filter, which): Asked<Which>,
) -> Result<Rows<RunTrace>, Problem> {
    api.ask(async move |engine| {
        let Some(listed) = list(&engine, &filter, &which, 0..1, None).await?.runs.pop() else {
            return Rows::new([], None);
        };
        let snapshot = engine.snapshot().of_team(listed.team.as_deref());
        let groups = snapshot.groups_of(&listed.run_id).await?;
        let mut runs = groups.iter().filter_map(|group| assemble(group, snapshot.catalog(), Time::now()));
        let ids = runs.find(|run| run.id == listed.run_id).map(|run| trace_ids(&run)).unwrap_or_default();
        Rows::new(ids.iter().map(|id| RunTrace { run_id: listed.run_id.clone(), trace_id: id.to_string() }), None)
    })
    .await
}

fn trace_ids(run: &Run<'_>) -> Vec<TraceId> {
    let first_untraced = run.evidence.iter().copied().find(|record| record.facts.untraced);
    let shown_under = |record: &Evidence| {
        first_untraced.filter(|_| record.facts.untraced).map_or(record.trace_id, |first| first.trace_id)
    };
    let failed = run.calls.iter().filter(|call| call.failed()).map(|call| call.record);
    failed.chain(run.evidence.iter().copied()).map(shown_under).unique().collect()
}

/// Tempo's connection test.
#[utoipa::path(get, path = "/api/echo", responses((status = OK, description = "`echo`", body = String), Problem))]
pub(super) async fn echo() -> &'static str {
    "echo"
}

/// One trace without its content, for Grafana's Tempo data source.
///
/// That data source fails without an id, so a dashboard with no run asks for `0`, and gets one span that says so.
#[utoipa::path(
    get,
    path = "/api/v2/traces/{id}",
    params(("id" = String, Path, description = "The trace's id, in hex.")),
    responses((status = OK, description = "OTLP's `TracesData`, as field 1", content_type = "application/protobuf"), Problem),
)]
pub(super) async fn trace(State(api): State<Arc<Api>>, InPath(id): InPath) -> Result<Response, Problem> {
    api.ask(async move |engine| Ok(protobuf(TraceById { trace: Some(find(&engine, &id).await?) }))).await
}

/// One trace, for older versions of Grafana's Tempo data source.
#[utoipa::path(
    get,
    path = "/api/traces/{id}",
    params(("id" = String, Path, description = "The trace's id, in hex.")),
    responses((status = OK, description = "OTLP's `TracesData`", content_type = "application/protobuf"), Problem),
)]
pub(super) async fn bare_trace(State(api): State<Arc<Api>>, InPath(id): InPath) -> Result<Response, Problem> {
    api.ask(async move |engine| Ok(protobuf(find(&engine, &id).await?))).await
}

fn protobuf(message: impl Message) -> Response {
    ([(CONTENT_TYPE, PROTOBUF)], message.encode_to_vec()).into_response()
}

async fn find(engine: &Engine, id: &str) -> Result<TracesData> {
    // Tempo drops an id's leading zeros.
    let id: TraceId =
        format!("{id:0>32}").parse().map_err(|_| Error::parameter("id", "expected up to 32 hex digits"))?;
    if id.0 == [0; 16] {
        return Ok(no_run());
    }
    let unknown = || Error::NotFound(format!("there is no trace {id}"));
    // A trace may pass through the services of several teams.
    let mut groups = Vec::new();
    for part in engine.snapshot().parts() {
        let own = part.snapshot.groups_of(&id.to_string()).await?;
        groups.extend(own.into_iter().map(|group| (group, part.snapshot.catalog())));
    }
    let runs = groups.iter().filter_map(|(group, catalog)| assemble(group, catalog, Time::now())).collect_vec();
    let records = groups.iter().flat_map(|(group, _)| &group.evidence).filter(|record| record.source != Source::Label);
    let is_made_up = records.clone().any(|record| record.trace_id == id && record.facts.untraced);
    let is_shown = |record: &Evidence| if is_made_up { record.facts.untraced } else { record.trace_id == id };
    let mut calls = HashMap::<SpanId, Vec<&Call<'_>>>::default();
    for call in runs.iter().flat_map(|run| &run.calls).filter(|call| is_shown(call.record)) {
        calls.entry(call.record.span_id).or_default().push(call);
    }
    let records = records.filter(|record| is_shown(record));
    let by_sender = records.sorted_by_key(|record| record.start).chunk_by(|record| &record.origin);
    let resource_spans = by_sender.into_iter().map(|(origin, records)| {
        let spans = records.map(|record| span(id, record, calls.get(&record.span_id).map_or(&[], Vec::as_slice)));
        sent_by(origin, spans.collect())
    });
    let resource_spans = resource_spans.collect_vec();
    if resource_spans.is_empty() { Err(unknown()) } else { Ok(TracesData { resource_spans }) }
}

fn no_run() -> TracesData {
    let now = u64::try_from(Time::now().0).unwrap_or_default();
    let notice = Span {
        trace_id: vec![0; 16],
        span_id: vec![1; 8],
        name: "No run matches the variables".into(),
        start_time_unix_nano: now,
        end_time_unix_nano: now,
        status: Some(otlp::Status::default()),
        ..Default::default()
    };
    TracesData { resource_spans: vec![sent_by(&Origin::default(), vec![notice])] }
}

/// Wraps spans in their resource and scope. Grafana needs a service, and a scope even if it is empty.
fn sent_by(origin: &Origin, spans: Vec<Span>) -> ResourceSpans {
    let service = key_value("service.name", origin.service.as_deref().unwrap_or(UsageRecord::UNNAMED_SERVICE));
    let attributes = [service].into_iter().chain(origin.attributes.iter().map(kept)).collect();
    let scope = InstrumentationScope { name: origin.scope.as_deref().unwrap_or_default().into(), ..Default::default() };
    ResourceSpans {
        resource: Some(Resource { attributes, ..Default::default() }),
        scope_spans: vec![ScopeSpans { scope: Some(scope), spans, ..Default::default() }],
        ..Default::default()
    }
}

/// Rebuilds the span of a record. A log record shows as a span of its own.
fn span(trace: TraceId, record: &Evidence, calls: &[&Call<'_>]) -> Span {
    // Many tools fail in their result, and leave the span's status as it is.
    let failed = calls.iter().find(|call| call.executed && call.failed());
    let status = if failed.is_some() { Status::Error } else { record.status };
    let failure = failed.and_then(|call| call.failure).or(record.facts.failure.as_deref());
    let message = failure.and_then(|failure| failure.template.as_deref()).unwrap_or_default().into();
    let attributes =
        given(known_attributes(&record.origin, &record.facts)).chain(record.facts.attributes.iter().map(kept));
    let nanos = |time: Time| u64::try_from(time.0).unwrap_or_default();
    Span {
        trace_id: trace.0.into(),
        span_id: record.span_id.0.into(),
        parent_span_id: record.parent_span_id.map(|id| id.0.into()).unwrap_or_default(),
        name: record.name.to_string(),
        kind: record.facts.span_kind.into(),
        start_time_unix_nano: nanos(record.start),
        end_time_unix_nano: nanos(record.end.max(record.start)),
        attributes: attributes.unique_by(|attribute| attribute.key.clone()).collect(),
        events: calls.iter().map(|call| verdict(call, nanos(record.end.max(record.start)))).collect(),
        status: Some(otlp::Status { code: status as i32, message }),
        ..Default::default()
    }
}

fn verdict(call: &Call<'_>, time_unix_nano: u64) -> Event {
    let faults =
        call.rejections.iter().map(|fault| format!("{}: {}", fault.parameter.unwrap_or("arguments"), fault.rule));
    let faults = faults.format("; ").to_string();
    let facts = [
        ("tool", call.tool),
        ("outcome", Some(name(call.outcome))),
        ("validity", Some(name(call.validity))),
        ("rejections", Some(faults.as_str()).filter(|faults| !faults.is_empty())),
        ("error_class", call.error_class.map(name)),
        ("reaction", call.reaction.map(name)),
        ("recovered", call.recovered.map(|recovered| if recovered { "true" } else { "false" })),
    ];
    Event {
        time_unix_nano,
        name: format!("call {}", call.seq),
        attributes: given(facts).collect(),
        ..Default::default()
    }
}

fn given<T: ToString>(facts: impl IntoIterator<Item = (&'static str, Option<T>)>) -> impl Iterator<Item = KeyValue> {
    facts.into_iter().filter_map(|(key, value)| Some(key_value(key, value?)))
}

fn kept(Attribute { key, value, hash }: &Attribute) -> KeyValue {
    let hashed = || hash.map(|hash| hash.to_string()).unwrap_or_default();
    key_value(key, value.as_deref().map_or_else(hashed, str::to_owned))
}

fn key_value(key: &str, value: impl ToString) -> KeyValue {
    let value = AnyValue { value: Some(any_value::Value::StringValue(value.to_string())) };
    KeyValue { key: key.into(), value: Some(value), ..Default::default() }
}
