//! Sends spans, with their content, to a collector as OTLP over HTTP.

use std::time::Duration;

use bumpalo::Bump;
use bytes::Bytes;
use callgauge_collector::record::{Record, Request, Scope};
use callgauge_collector::value::{Entries, Value};
use http_body_util::{BodyExt, Limited};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::{
    AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList, any_value,
};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status, span};
use prost::Message;
use tokio::runtime::Handle;

use super::gaps::Gaps;
use super::sink::Sink;
use crate::http::{Address, Upstream, full};

const PATH: &str = "/v1/traces";
/// A request takes no further span once it has this many bytes.
const REQUEST_BYTES: usize = 2 << 20;
const TIMEOUT: Duration = Duration::from_secs(5);
/// The pauses before each further attempt, where OTLP allows one.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

pub struct Exporter {
    runtime: Handle,
    collector: Upstream,
    authorization: Option<HeaderValue>,
    /// Encoded requests, which protobuf lets be joined into one.
    body: Vec<u8>,
    spans: u64,
    /// Why the last request failed. Until the next flush, no other is tried.
    failure: Option<String>,
}

struct Failure {
    cause: String,
    may_pass: bool,
}

impl Exporter {
    /// `token` is sent as a bearer token. Requests run on the current runtime.
    pub fn new(collector: Address, token: Option<&str>) -> Self {
        let authorization = token.and_then(|token| format!("Bearer {}", token.trim()).try_into().ok());
        let (runtime, collector) = (Handle::current(), Upstream::new(collector));
        Self { runtime, collector, authorization, body: Vec::new(), spans: 0, failure: None }
    }

    fn send(&mut self, gaps: &Gaps) {
        let (body, spans) = (Bytes::from(std::mem::take(&mut self.body)), std::mem::take(&mut self.spans));
        if spans == 0 {
            return;
        }
        match self.failure.clone().map_or_else(|| self.runtime.block_on(self.post_with_retries(body)), Err) {
            Ok(rejected) => gaps.not_stored("the collector of --export rejected them", rejected),
            Err(cause) => gaps.not_stored(format_args!("--export failed: {}", self.failure.insert(cause)), spans),
        }
    }

    /// Gives the number of spans that the collector rejected.
    async fn post_with_retries(&self, body: Bytes) -> Result<u64, String> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let posted = tokio::time::timeout(TIMEOUT, self.post(body.clone())).await;
            match posted.map_err(|_| format!("no answer in {TIMEOUT:?}"))? {
                Err(Failure { may_pass: true, .. }) if let Some(pause) = pauses.next() => {
                    tokio::time::sleep(pause).await
                }
                posted => return posted.map_err(|failure| failure.cause),
            }
        }
    }

    async fn post(&self, body: Bytes) -> Result<u64, Failure> {
        let request = hyper::Request::post(PATH).header(CONTENT_TYPE, "application/x-protobuf");
        let mut request = request.body(full(body)).expect("the path and the header are constants");
        request.headers_mut().extend(self.authorization.clone().map(|token| (AUTHORIZATION, token)));
        let response = self.collector.send(request).await;
        let response = response.map_err(|hang_up| Failure { cause: hang_up.to_string(), may_pass: true })?;
        let status = response.status();
        if !status.is_success() {
            return Err(Failure { cause: status.to_string(), may_pass: matches!(status.as_u16(), 429 | 502..=504) });
        }
        let answer = Limited::new(response.into_body(), REQUEST_BYTES).collect().await.ok();
        let answer = answer.and_then(|answer| ExportTraceServiceResponse::decode(answer.to_bytes()).ok());
        Ok(answer.and_then(|answer| answer.partial_success).map_or(0, |partial| partial.rejected_spans.max(0) as u64))
    }
}

impl Sink for Exporter {
    fn take<'a>(&mut self, request: &Request<'a>, _: &'a Bump, gaps: &Gaps) {
        for scope in &request.scopes {
            for record in &scope.records {
                self.body.extend(export_request(scope, record).encode_to_vec());
                self.spans += 1;
                if self.body.len() > REQUEST_BYTES {
                    self.send(gaps);
                }
            }
        }
    }

    fn flush(&mut self, gaps: &Gaps) {
        self.send(gaps);
        self.failure = None;
    }
}

fn export_request(scope: &Scope, record: &Record) -> ExportTraceServiceRequest {
    let events = record.events.iter().map(|event| span::Event {
        name: event.name.into(),
        time_unix_nano: event.time.0 as u64,
        attributes: key_values(event.attributes),
        ..Default::default()
    });
    let span = Span {
        trace_id: record.trace_id.into(),
        span_id: record.span_id.into(),
        parent_span_id: record.parent_span_id.into(),
        name: record.name.into(),
        kind: record.span_kind.into(),
        start_time_unix_nano: record.start.0 as u64,
        end_time_unix_nano: record.end.0 as u64,
        attributes: key_values(record.attributes),
        events: events.collect(),
        status: Some(Status { code: record.status as i32, message: record.status_message.into() }),
        ..Span::default()
    };
    let library = InstrumentationScope { name: scope.name.into(), version: scope.version.into(), ..Default::default() };
    let resource_spans = vec![ResourceSpans {
        resource: Some(Resource { attributes: key_values(scope.resource), ..Resource::default() }),
        scope_spans: vec![ScopeSpans { scope: Some(library), spans: vec![span], ..ScopeSpans::default() }],
        ..ResourceSpans::default()
    }];
    ExportTraceServiceRequest { resource_spans }
}

fn key_values(entries: Entries) -> Vec<KeyValue> {
    let key_value =
        |&(key, value): &(&str, Value)| KeyValue { key: key.into(), value: Some(any(value)), ..Default::default() };
    entries.iter().filter(|(_, value)| !value.is_absent()).map(key_value).collect()
}

fn any(value: Value) -> AnyValue {
    use any_value::Value as Otlp;
    let value = match value {
        Value::Absent | Value::Null => return AnyValue::default(),
        Value::Bool(flag) => Otlp::BoolValue(flag),
        Value::Int(number) => Otlp::IntValue(number),
        Value::Float(number) => Otlp::DoubleValue(number),
        Value::Text(text) => Otlp::StringValue(text.into()),
        Value::Bytes(bytes) => Otlp::BytesValue(bytes.into()),
        Value::List(items) => Otlp::ArrayValue(ArrayValue { values: items.iter().copied().map(any).collect() }),
        Value::Map(entries) => Otlp::KvlistValue(KeyValueList { values: key_values(entries) }),
    };
    AnyValue { value: Some(value) }
}
