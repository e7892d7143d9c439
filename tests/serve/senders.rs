//! What the tests send, and the clients that they send it with.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use tonic::codec::CompressionEncoding;

use super::Server;
use super::server::PATIENCE;
use crate::support::Scratch;

const START: u64 = 1_700_000_000_000_000_000;

pub fn text(key: &str, value: &str) -> KeyValue {
    let value = Some(AnyValue { value: Some(any_value::Value::StringValue(value.into())) });
    KeyValue { key: key.into(), value, ..KeyValue::default() }
}

/// A run of one call. Its ids are its number, which must not be zero.
pub fn tool_span(number: u64) -> Span {
    Span {
        trace_id: u128::from(number).to_be_bytes().into(),
        span_id: number.to_be_bytes().into(),
        name: "execute_tool search".into(),
        start_time_unix_nano: START,
        end_time_unix_nano: START + 1_000_000,
        attributes: vec![text("gen_ai.operation.name", "execute_tool"), text("gen_ai.tool.name", "search")],
        ..Span::default()
    }
}

pub fn tool_span_with(number: u64, attribute: KeyValue) -> Span {
    let mut span = tool_span(number);
    span.attributes.push(attribute);
    span
}

pub fn traces(spans: impl IntoIterator<Item = Span>) -> ExportTraceServiceRequest {
    let scope_spans = vec![ScopeSpans { spans: spans.into_iter().collect(), ..ScopeSpans::default() }];
    ExportTraceServiceRequest { resource_spans: vec![ResourceSpans { scope_spans, ..ResourceSpans::default() }] }
}

pub fn calls(numbers: Range<u64>) -> ExportTraceServiceRequest {
    traces(numbers.map(tool_span))
}

/// A coding agent's event for one tool call.
pub fn tool_log(session: &str) -> ExportLogsServiceRequest {
    let attributes = vec![
        text("event.name", "tool_result"),
        text("tool_name", "Read"),
        text("success", "true"),
        text("session.id", session),
    ];
    let record = LogRecord {
        time_unix_nano: START,
        body: text("", "claude_code.tool_result").value,
        attributes,
        ..LogRecord::default()
    };
    let scope_logs = vec![ScopeLogs { log_records: vec![record], ..ScopeLogs::default() }];
    ExportLogsServiceRequest { resource_logs: vec![ResourceLogs { scope_logs, ..ResourceLogs::default() }] }
}

pub fn count(scratch: &Scratch, rows: &str) -> u64 {
    scratch.sql(&format!("SELECT count(*) AS n FROM {rows}"))[0]["n"].as_u64().unwrap()
}

pub fn compress(name: &str, bytes: &[u8]) -> Vec<u8> {
    let (level, mut packed) = (flate2::Compression::fast(), Vec::new());
    match name {
        "gzip" => flate2::read::GzEncoder::new(bytes, level).read_to_end(&mut packed).unwrap(),
        "deflate" => flate2::read::ZlibEncoder::new(bytes, level).read_to_end(&mut packed).unwrap(),
        "zstd" => return zstd::encode_all(bytes, 1).unwrap(),
        _ => return bytes.into(),
    };
    packed
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

pub fn over_grpc(
    url: &str,
    compression: Option<CompressionEncoding>,
    request: impl tonic::IntoRequest<ExportTraceServiceRequest>,
) -> Result<ExportTraceServiceResponse, tonic::Status> {
    block_on(async {
        let client = TraceServiceClient::connect(url.to_owned()).await.unwrap();
        let mut client = compression.into_iter().fold(client, TraceServiceClient::send_compressed);
        client.export(request).await.map(tonic::Response::into_inner)
    })
}

pub fn connect(url: &str) -> TcpStream {
    let stream = TcpStream::connect(url.split_once("://").unwrap().1).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

pub fn post_head(length: usize) -> String {
    format!(
        "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
         Content-Type: application/x-protobuf\r\nContent-Length: {length}\r\n\r\n"
    )
}

/// Everything until the other side closes, cleanly or not.
pub fn read_all(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "the server kept the connection open");
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A post that has been sent but for its last byte.
pub struct Unfinished {
    pub stream: TcpStream,
    body: Vec<u8>,
}

impl Unfinished {
    pub fn post(server: &Server, request: &ExportTraceServiceRequest) -> Self {
        let (mut stream, body) = (connect(&server.http), request.encode_to_vec());
        let (most, last) = body.split_at(body.len() - 1);
        stream.write_all(&[post_head(body.len()).as_bytes(), most].concat()).unwrap();
        Self { stream, body: last.into() }
    }

    pub fn finish(mut self) -> String {
        self.stream.write_all(&self.body).unwrap();
        read_all(self.stream)
    }
}
