//! Tokens, TLS, and what keeps a server with no token to its own user.

use std::io::Write;
use std::sync::Arc;

use prost::Message;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tonic::Code;

use super::senders::*;
use super::{ANY_PORTS, Ask, Server};
use crate::support::Scratch;

#[test]
fn each_token_opens_its_own_half_only() {
    let scratch = Scratch::new();
    let tokens = [("CALLGAUGE_INGEST_TOKEN", "to-write\n"), ("CALLGAUGE_READ_TOKEN", "to-read")];
    let server = Server::spawn(scratch.command().arg("serve").envs(tokens));
    let post = |number| server.post("/v1/traces", calls(number..number + 1).encode_to_vec());
    let grpc = |number, token: &str| {
        let mut request = tonic::Request::new(calls(number..number + 1));
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        over_grpc(&server.grpc, None, request).map(drop).map_err(|status| status.code())
    };
    let reads = || [server.get("/metrics"), server.get("/api/v1/summary"), server.sql("SELECT 1")];

    post(1).reply().assert_refused(401, "CALLGAUGE_INGEST_TOKEN");
    for wrong in ["to-read", "to-writ", "to-write2", "TO-WRITE", ""] {
        post(1).bearer_auth(wrong).reply().assert_refused(401, "CALLGAUGE_INGEST_TOKEN");
        assert_eq!(grpc(1, wrong), Err(Code::Unauthenticated));
    }
    assert!(Unfinished::post(&server, &calls(10..100_000)).finish().starts_with("HTTP/1.1 401"));
    for read in reads().into_iter().chain(reads().map(|read| read.bearer_auth("to-write"))) {
        read.reply().assert_refused(401, "CALLGAUGE_READ_TOKEN");
    }

    assert_eq!(post(2).bearer_auth("to-write").header("host", "collector.example").reply().status, 200);
    assert_eq!(post(3).basic_auth("public-key", Some("to-write")).reply().status, 200);
    let label = |token| server.label(r#"{"run_id": "one", "success": true}"#).bearer_auth(token).reply().status;
    assert_eq!(["to-read", "to-write"].map(label), [401, 200]);
    assert_eq!(server.get("/absent").bearer_auth("to-read").reply().status, 404);
    assert_eq!(grpc(4, "to-write"), Ok(()));
    assert_eq!(reads().map(|read| read.bearer_auth("to-read").reply().status), [200; 3]);
    assert_eq!(server.get("/healthz").reply().status, 200);
    assert_eq!(count(&scratch, "calls"), 3);
    assert!(!server.stop().contains("to-"), "a token is in the log");
}

#[test]
fn with_no_token_a_web_page_can_neither_read_nor_write() {
    let scratch = Scratch::new();
    let server = Server::spawn(scratch.command().args(["serve", "--allow-host", "gauge.example"]));
    let requests =
        || [server.post("/v1/traces", calls(1..2).encode_to_vec()), server.get("/metrics"), server.sql("SELECT 1")];
    let pages = [
        ("origin", "https://site.example", "Origin"),
        ("origin", "http://127.0.0.1:1", "Origin"),
        ("origin", "null", "Origin"),
        ("host", "site.example:4319", "--allow-host"),
        ("host", "localhost.site.example", "--allow-host"),
    ];
    for (header, value, named) in pages {
        requests().into_iter().for_each(|request| request.header(header, value).reply().assert_refused(403, named));
    }
    server.label("").header("origin", "https://site.example").reply().assert_refused(403, "Origin");
    assert_eq!(server.metric("records_received_total"), 0);

    for host in ["LOCALHOST:4319", "[::1]:4319", "gauge.example"] {
        assert_eq!(requests().map(|request| request.header("host", host).reply().status), [200; 3], "{host}");
    }
    assert_eq!(server.sql("SELECT 1").header("origin", &server.api).reply().status, 200);
}

#[test]
fn a_port_beyond_loopback_needs_its_own_token() {
    let scratch = Scratch::new();
    let tokens = ["CALLGAUGE_INGEST_TOKEN", "CALLGAUGE_READ_TOKEN"];
    for (place, needed, other) in [(0, tokens[0], tokens[1]), (1, tokens[0], tokens[1]), (2, tokens[1], tokens[0])] {
        // An address kept for documentation, which no machine can listen on even if the check were broken.
        let mut ports = ANY_PORTS.map(String::from);
        ports[place] = ports[place].replace("127.0.0.1", "192.0.2.1");
        let output = scratch.command().arg("serve").args(ports).env(other, "set").output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(2) && error.contains(needed) && error.contains("--allow-anonymous"),
            "{error}"
        );
    }
}

#[test]
fn an_empty_token_is_not_taken_for_none() {
    let output =
        Scratch::new().command().arg("serve").args(ANY_PORTS).env("CALLGAUGE_READ_TOKEN", " ").output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("CALLGAUGE_READ_TOKEN must be"));
}

#[test]
fn with_a_certificate_every_port_speaks_tls_and_nothing_else() {
    let scratch = Scratch::new();
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let certificate = scratch.write("cert.pem", identity.cert.pem());
    let key = scratch.write("key.pem", identity.signing_key.serialize_pem());
    let server =
        Server::spawn(scratch.command().args(["serve", "--tls-cert", &certificate]).env("CALLGAUGE_TLS_KEY", key));
    let open = |url: &str, protocol: &str| {
        let mut roots = RootCertStore::empty();
        roots.add(identity.cert.der().clone()).unwrap();
        #[expect(deprecated, reason = "the server's provider")]
        let mut config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        StreamOwned::new(
            ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap(),
            connect(url),
        )
    };

    let body = calls(1..3).encode_to_vec();
    let post = [post_head(body.len()).as_bytes(), &body].concat();
    let health = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    for (url, request) in [(&server.http, &post[..]), (&server.api, health)] {
        let (mut plain, mut secure) = (connect(url), open(url, "http/1.1"));
        plain.write_all(request).unwrap();
        secure.write_all(request).unwrap();
        assert!(url.starts_with("https://") && !read_all(plain).contains("HTTP/1.1"));
        assert!(read_all(secure).starts_with("HTTP/1.1 200"));
    }
    let mut grpc = open(&server.grpc, "h2");
    grpc.flush().unwrap();
    assert_eq!(grpc.conn.alpn_protocol(), Some(&b"h2"[..]));
    assert_eq!(count(&scratch, "calls"), 2);
}

#[test]
fn a_certificate_that_cannot_be_used_is_named() {
    let scratch = Scratch::new();
    let [one, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".into()]).unwrap());
    scratch.write("cert.pem", one.cert.pem());
    scratch.write("other-key.pem", other.signing_key.serialize_pem());
    for (certificate, key, named) in [
        ("absent.pem", "other-key.pem", "certificate from absent.pem"),
        ("other-key.pem", "cert.pem", "certificate from other-key.pem"),
        ("cert.pem", "cert.pem", "private key from cert.pem"),
        ("cert.pem", "other-key.pem", "cannot use cert.pem with the key in other-key.pem"),
    ] {
        let error = scratch.refuse(&[&["serve", "--tls-cert", certificate, "--tls-key", key], &ANY_PORTS[..]].concat());
        assert!(error.contains(named), "{error}");
    }
}
