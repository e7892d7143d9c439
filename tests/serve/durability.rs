//! Acknowledged means stored, whatever happens next.

use std::collections::BTreeSet;
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use prost::Message;
use rand::{Rng, SeedableRng};
use tonic::Code;

use super::senders::*;
use super::{Ask, Server, eventually};
use crate::support::Scratch;

const BATCH: u64 = 8;

#[test]
fn killed_twenty_times_under_load_it_has_each_acknowledged_span_once() {
    let scratch = Scratch::new();
    let mut dice = rand::rngs::StdRng::seed_from_u64(4);
    let (next, acknowledged, unanswered) = (AtomicU64::new(1), Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    for _ in 0..20 {
        // It compacts as it starts, so some kills fall within a compaction.
        let server = Server::start(&scratch);
        let (client, url) = (server.client.clone(), format!("{}/v1/traces", server.http));
        let send_until_it_dies = || loop {
            // As an exporter does, it first sends again what got no answer, which may have been stored.
            let first = unanswered.lock().unwrap().pop().unwrap_or_else(|| next.fetch_add(BATCH, Ordering::Relaxed));
            match client
                .post(&url)
                .header("content-type", "application/x-protobuf")
                .body(calls(first..first + BATCH).encode_to_vec())
                .send()
            {
                Ok(reply) if reply.status() == 200 => acknowledged.lock().unwrap().extend(first..first + BATCH),
                _ => return unanswered.lock().unwrap().push(first),
            }
        };
        let enough = acknowledged.lock().unwrap().len() as u64 + BATCH * dice.random_range(1..30);
        std::thread::scope(|senders| {
            (0..4).for_each(|_| drop(senders.spawn(send_until_it_dies)));
            eventually(|| acknowledged.lock().unwrap().len() as u64 >= enough);
            std::thread::sleep(Duration::from_micros(dice.random_range(0..5000)));
            drop(server);
        });
    }
    for table in ["spans", "calls"] {
        let rows = scratch.sql(&format!("SELECT span_id FROM {table}"));
        let number = |row: &serde_json::Value| u64::from_str_radix(row["span_id"].as_str().unwrap(), 16).unwrap();
        let stored: BTreeSet<u64> = rows.iter().map(number).collect();
        assert_eq!(stored.len(), rows.len(), "{table} has a span twice");
        assert_eq!(
            acknowledged.lock().unwrap().iter().find(|number| !stored.contains(number)),
            None,
            "lost from {table}"
        );
    }
}

#[test]
fn sigterm_closes_the_ports_and_finishes_the_requests_in_flight() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let (post, _idle) = (Unfinished::post(&server, &calls(1..4)), connect(&server.grpc));
    eventually(|| server.metric("in_flight_requests") == 1);
    let port = post.stream.peer_addr().unwrap();
    server.terminate();
    eventually(|| TcpStream::connect(port).is_err());
    assert!(post.finish().starts_with("HTTP/1.1 200"));
    let (status, log) = server.wait();
    assert!(status.success() && !log.contains("cut off"), "{status}: {log}");
    assert_eq!(count(&scratch, "calls"), 3);
}

#[test]
fn a_store_that_cannot_be_written_gets_a_retryable_reply_and_ingest_resumes() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    server.export(&calls(1..2));
    std::fs::rename(scratch.data(), scratch.path("away")).unwrap();
    std::fs::write(scratch.data(), "a file where the folder was").unwrap();

    let reply = server.post("/v1/traces", calls(2..4).encode_to_vec()).reply();
    reply.assert_refused(503, "cannot be written");
    assert_eq!(reply.headers["retry-after"], "1");
    assert_eq!(over_grpc(&server.grpc, None, calls(2..4)).unwrap_err().code(), Code::Unavailable);
    assert_eq!(server.metric(r#"records_refused_total{signal="traces",reason="store_failing"}"#), 4);

    std::fs::remove_file(scratch.data()).unwrap();
    std::fs::rename(scratch.path("away"), scratch.data()).unwrap();
    server.export(&calls(2..4));
    assert_eq!(count(&scratch, "calls"), 3);
    assert_eq!(server.stop().matches("cannot write to the store").count(), 1);
}
