//! Every way in, and the replies that OTLP lays down.

use opentelemetry::KeyValue;
use opentelemetry::trace::{Tracer, TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_proto::tonic::collector::logs::v1::logs_service_client::LogsServiceClient;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use opentelemetry_proto::tonic::metrics::v1::{Gauge, Metric, NumberDataPoint, ResourceMetrics, ScopeMetrics, metric};
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_sdk::trace::SdkTracerProvider;
use prost::Message;
use tonic::codec::CompressionEncoding::{Gzip, Zstd};

use super::senders::*;
use super::{Ask, Server};
use crate::support::Scratch;

const JSON: &str = "application/json; charset=utf-8";

#[test]
fn the_rust_sdk_gets_every_span_stored_over_both_transports() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let grpc = runtime.block_on(async { SpanExporter::builder().with_tonic().with_endpoint(&server.grpc).build() });
    let http = SpanExporter::builder().with_http().with_endpoint(format!("{}/v1/traces", server.http)).build();
    for exporter in [grpc, http] {
        let provider = SdkTracerProvider::builder().with_batch_exporter(exporter.unwrap()).build();
        let tracer = provider.tracer("agent");
        for _ in 0..700 {
            let attributes =
                [KeyValue::new("gen_ai.operation.name", "execute_tool"), KeyValue::new("gen_ai.tool.name", "search")];
            drop(tracer.span_builder("execute_tool search").with_attributes(attributes).start(&tracer));
        }
        provider.shutdown_with_timeout(super::server::PATIENCE).unwrap();
    }
    assert_eq!(count(&scratch, "calls WHERE tool = 'search'"), 1400);
}

#[test]
fn every_encoding_and_compression_is_stored_and_answered_in_kind() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let mut requests = (1..).map(|number| calls(number..number + 1));
    for compression in ["identity", "gzip", "zstd", "deflate"] {
        let protobuf = ("application/x-protobuf", requests.next().unwrap().encode_to_vec(), "");
        let json = (JSON, serde_json::to_vec(&requests.next().unwrap()).unwrap(), "{}");
        for (media_type, body, success) in [protobuf, json] {
            let post = server.post_as(media_type, "/v1/traces", compress(compression, &body));
            let reply = post.header("content-encoding", compression).reply();
            assert_eq!((reply.status, reply.text().as_str()), (200, success), "{media_type}, {compression}");
            assert!(media_type.starts_with(reply.headers["content-type"].to_str().unwrap()));
        }
    }
    for (url, compression) in [(&server.grpc, None), (&server.grpc, Some(Gzip)), (&server.http, Some(Zstd))] {
        assert_eq!(over_grpc(url, compression, requests.next().unwrap()).unwrap().partial_success, None);
    }
    assert_eq!(count(&scratch, "calls"), 11);
}

#[test]
fn traces_and_logs_arrive_by_every_path() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let posts = [
        ("/", calls(1..2).encode_to_vec()),
        ("/api/public/otel/v1/traces", calls(2..3).encode_to_vec()),
        ("/", tool_log("one").encode_to_vec()),
        ("/v1/logs", tool_log("two").encode_to_vec()),
        ("/v1/traces", Vec::new()),
    ];
    for (path, body) in posts {
        assert_eq!(server.post(path, body).reply().status, 200, "{path}");
    }
    assert_eq!(server.post_as(JSON, "/", serde_json::to_vec(&tool_log("three")).unwrap()).reply().status, 200);
    block_on(async {
        LogsServiceClient::connect(server.grpc.clone()).await.unwrap().export(tool_log("four")).await.unwrap()
    });
    assert_eq!((count(&scratch, "calls WHERE tool = 'search'"), count(&scratch, "calls WHERE tool = 'Read'")), (2, 4));
}

#[test]
fn a_bad_span_is_reported_and_the_rest_of_its_batch_is_kept() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let request = |good| traces([Span { trace_id: vec![1, 2, 3], ..tool_span(9) }, tool_span(good)]);

    let http = server.post("/v1/traces", request(1).encode_to_vec()).reply();
    let grpc = over_grpc(&server.grpc, None, request(2)).unwrap();
    for response in [ExportTraceServiceResponse::decode(&*http.body).unwrap(), grpc] {
        let partial = response.partial_success.unwrap();
        assert!(partial.rejected_spans == 1 && partial.error_message.contains("trace_id"), "{partial:?}");
    }
    let json = server.post_as(JSON, "/v1/traces", serde_json::to_vec(&request(3)).unwrap()).reply();
    assert_eq!((http.status, json.status), (200, 200));
    assert_eq!(json.json()["partialSuccess"]["rejectedSpans"], "1");
    assert_eq!(count(&scratch, "calls"), 3);
}

#[test]
fn a_span_with_a_mistyped_field_is_refused_alone_unless_it_is_all_there_is() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let post = |numbers| {
        let mut request = serde_json::to_value(calls(numbers)).unwrap();
        request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["endTimeUnixNano"] = "soon".into();
        server.post_as(JSON, "/v1/traces", request.to_string()).reply()
    };
    assert_eq!(post(1..4).json()["partialSuccess"]["rejectedSpans"], "1");
    post(4..5).assert_refused(400, "spans[0].endTimeUnixNano");
    assert_eq!(count(&scratch, "calls"), 2);
}

#[test]
fn a_broken_request_gets_the_protocols_error_and_the_server_goes_on() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let good = || calls(1..2).encode_to_vec();
    let cut = server.post("/v1/traces", good()[..20].to_vec()).reply();
    cut.assert_refused(400, "invalid protobuf");
    assert_eq!(cut.body[..2], [0x08, tonic::Code::InvalidArgument as u8], "a google.rpc.Status starts with its code");
    let json = server.post_as(JSON, "/v1/traces", r#"{"resourceSpans": "my diagnosis"}"#).reply();
    assert_eq!((json.status, &json.json()["code"]), (400, &3.into()));
    server.post("/v1/traces", good()).header("content-encoding", "gzip").reply().assert_refused(400, "not compressed");
    server.post("/v1/traces", good()).header("content-encoding", "br").reply().assert_refused(400, "gzip, zstd");
    server.post_as("text/plain", "/v1/traces", good()).reply().assert_refused(415, "Content-Type");
    server.post("/v1/spans", good()).reply().assert_refused(404, "/v1/traces");
    server.client.get(format!("{}/v1/traces", server.http)).reply().assert_refused(405, "POST");
    server.client.post(format!("{}/v1/traces", server.api)).reply().assert_refused(404, "--otlp-http");

    let export = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
    let frames: [&[u8]; 4] = [b"\0\0\0\0\x02\x0a\x7f", b"\0\0\0\0\x09short", b"\x01\0\0\0\x01x", b""];
    for frame in frames {
        assert_eq!(server.post_as("application/grpc", export, frame).reply().headers["grpc-status"], "3", "{frame:?}");
    }
    assert_eq!(server.post_as("application/grpc", "/other.Service/Call", "").reply().headers["grpc-status"], "12");

    server.export(&calls(1..2));
    assert_eq!((count(&scratch, "calls"), server.metric("requests_refused_total")), (1, 12));
    assert!(!(json.text() + &server.stop()).contains("diagnosis"));
}

#[test]
fn every_record_is_stored_ignored_or_refused() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let data = Some(metric::Data::Gauge(Gauge { data_points: vec![NumberDataPoint::default(); 2] }));
    let metrics = vec![Metric { name: "queue.depth".into(), data, ..Metric::default() }];
    let scope_metrics = vec![ScopeMetrics { metrics, ..ScopeMetrics::default() }];
    let points =
        ExportMetricsServiceRequest { resource_metrics: vec![ResourceMetrics { scope_metrics, ..Default::default() }] };
    for path in ["/v1/metrics", "/"] {
        let reply = server.post(path, points.encode_to_vec()).reply();
        assert_eq!((reply.status, reply.text()), (200, String::new()));
    }
    block_on(async { MetricsServiceClient::connect(server.grpc.clone()).await.unwrap().export(points).await.unwrap() });
    over_grpc(&server.grpc, None, traces([0, 1, 2].map(tool_span))).unwrap();
    server.post("/v1/logs", tool_log("one").encode_to_vec()).reply();

    let series = [
        ("records_received_total", 10),
        (r#"records_stored_total{signal="traces"}"#, 2),
        (r#"records_stored_total{signal="logs"}"#, 1),
        (r#"records_ignored_total{signal="metrics",reason="metrics"}"#, 6),
        (r#"records_refused_total{signal="traces",reason="#, 1),
        ("requests_accepted_total", 5),
        ("in_flight_", 0),
    ];
    assert_eq!(series.map(|(name, _)| (name, server.metric(name))), series);
    assert_eq!(count(&scratch, "calls"), 3);
}
