//! Each limit is refused with its own reply, and the server goes on.

use std::io::{Cursor, Write};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use tonic::Code;
use tonic::codec::CompressionEncoding::{Gzip, Zstd};

use super::senders::*;
use super::{Ask, Server, eventually};
use crate::support::Scratch;

fn padded(number: u64, bytes: usize) -> ExportTraceServiceRequest {
    traces([tool_span_with(number, text("gen_ai.tool.call.result", &"a".repeat(bytes)))])
}

fn has_retry_info(status: &tonic::Status) -> bool {
    String::from_utf8_lossy(status.details()).contains("google.rpc.RetryInfo")
}

#[test]
fn a_request_over_the_size_limit_is_refused_for_good_however_it_comes() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "limits.request_mib = 1");
    let large = padded(1, 1 << 20);
    for compression in ["identity", "gzip", "zstd", "deflate"] {
        let post = server.post("/v1/traces", compress(compression, &large.encode_to_vec()));
        post.header("content-encoding", compression).reply().assert_refused(413, "limits.request_mib");
    }
    let chunked = reqwest::blocking::Body::new(Cursor::new(large.encode_to_vec()));
    server.post("/v1/traces", chunked).reply().assert_refused(413, "limits.request_mib");
    for compression in [None, Some(Gzip), Some(Zstd)] {
        let status = over_grpc(&server.grpc, compression, large.clone()).unwrap_err();
        assert!(status.code() == Code::ResourceExhausted && !has_retry_info(&status), "{status}");
    }
    // A sender that writes all before it reads learns the reason too.
    assert!(Unfinished::post(&server, &padded(1, 20 << 20)).finish().starts_with("HTTP/1.1 413"));

    let envelope = large.encoded_len() - (1 << 20);
    let largest = padded(2, (1 << 20) - envelope);
    assert_eq!(largest.encoded_len(), 1 << 20);
    server.export(&largest);
    over_grpc(&server.grpc, None, largest).unwrap();
    assert_eq!((count(&scratch, "calls"), server.metric("in_flight_")), (1, 0));
}

#[test]
fn by_default_a_batch_may_be_larger_than_grpc_libraries_allow() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    over_grpc(&server.grpc, None, padded(1, 5 << 20)).unwrap();
    assert_eq!(count(&scratch, "calls"), 1);
}

#[test]
fn overload_gets_a_retryable_reply_until_there_is_room() {
    for limits in ["limits.in_flight_requests = 1", "limits = { request_mib = 1, in_flight_mib = 1 }"] {
        let scratch = Scratch::new();
        let server = Server::with_config(&scratch, limits);
        let first = Unfinished::post(&server, &padded(1, 600_000));
        eventually(|| server.metric("in_flight_bytes") >= 600_000);

        let second = padded(2, 600_000);
        for compression in ["identity", "gzip"] {
            let post = server.post("/v1/traces", compress(compression, &second.encode_to_vec()));
            let reply = post.header("content-encoding", compression).reply();
            reply.assert_refused(503, "in flight");
            assert_eq!(reply.headers["retry-after"], "1");
        }
        let status = over_grpc(&server.grpc, None, second.clone()).unwrap_err();
        assert!(status.code() == Code::Unavailable && has_retry_info(&status), "{status}");

        assert!(first.finish().starts_with("HTTP/1.1 200"));
        server.export(&second);
        assert_eq!(count(&scratch, "calls"), 2);
    }
}

#[test]
fn stalled_uploads_leave_room_for_a_healthy_sender() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "limits = { request_mib = 1, in_flight_mib = 2, client_seconds = 600 }");
    let declared = [0; 8].map(|_| {
        let mut stream = connect(&server.http);
        stream.write_all(post_head(1 << 20).as_bytes()).unwrap();
        stream
    });
    eventually(|| server.metric("in_flight_requests") == 8);
    assert_eq!(server.metric("in_flight_bytes"), 0);

    let sent = [1, 2].map(|number| Unfinished::post(&server, &padded(number, 1_000_000)));
    eventually(|| server.metric("requests_refused_total") == 1);
    server.export(&padded(3, 1_000_000));
    assert_eq!(count(&scratch, "calls"), 1);
    drop((declared, sent));
}

#[test]
fn a_sender_that_hangs_up_gives_its_room_back() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let post = Unfinished::post(&server, &calls(1..2));
    eventually(|| server.metric("in_flight_requests") == 1);
    drop(post);
    eventually(|| server.metric("in_flight_") == 0);
}

#[test]
fn slow_and_silent_clients_are_let_go() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "limits.client_seconds = 2\napi.query_seconds = 1");
    let mut no_query = connect(&server.api);
    no_query.write_all(post_head(9).replace("/v1/traces", "/api/v1/sql").as_bytes()).unwrap();
    let no_body = Unfinished::post(&server, &calls(1..2));
    let openings = ["", "POST /v1/traces HTTP/1.1\r\nHost: loc", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"].map(|opening| {
        let mut stream = connect(&server.grpc);
        stream.write_all(opening.as_bytes()).unwrap();
        stream
    });
    let reply = read_all(no_body.stream);
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("limits.client_seconds"), "{reply}");
    assert!(read_all(no_query).starts_with("HTTP/1.1 408"));
    for stream in openings {
        read_all(stream);
    }
    server.export(&calls(1..2));
}

#[test]
fn connections_past_the_limit_are_closed_and_the_other_ports_go_on() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "limits = { connections = 2, client_seconds = 600 }");
    let held = [connect(&server.http), connect(&server.http)];
    assert_eq!(read_all(connect(&server.http)), "");
    eventually(|| server.metric("connections_refused_total") == 1);
    drop(held);
    eventually(|| server.post("/v1/traces", Vec::new()).send().is_ok_and(|reply| reply.status() == 200));
}

#[test]
fn a_small_body_that_would_take_huge_memory_is_refused() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    server.post_as("application/json", "/v1/traces", "[".repeat(1 << 20)).reply().assert_refused(400, "JSON");
    let empty_resources = [0x0a, 0x02, 0x12, 0x00].repeat(4_100_000);
    server.post("/v1/traces", empty_resources).reply().assert_refused(413, "values");
    server.export(&calls(1..2));
}
