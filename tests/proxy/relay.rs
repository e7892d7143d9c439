//! What passes the proxy, and what does not.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;

use itertools::Itertools;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::agent::{Agent, Api, order};
use super::rig::{Proxy, Upstream, message, read_message};
use crate::support::Scratch;

const CHAT: &str = "POST /v1/chat/completions";
const STREAM: &[u8] = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n7\r\n: ping\n\r\n";

#[test]
fn only_the_host_and_the_hop_by_hop_headers_change_and_one_connection_is_kept() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &[]);
    let mut server = None;
    for start in [CHAT, "PATCH /v9/a%2Fb?key=Zuleika"] {
        let mut client = proxy.send(start, &["X-Api-Key: Zuleika", "Connection: x-hop", "X-Hop: 1"], b"{ Zuleika \xff");
        let server = server.get_or_insert_with(|| proxy.upstream.accept());
        let (head, body) = read_message(server);
        let host = proxy.upstream.url().replace("http://", "Host: ");
        let expected = [&format!("{start} HTTP/1.1"), "Content-Length: 11", &host, "X-Api-Key: Zuleika"];
        assert_eq!(
            (head.iter().map(String::as_str).sorted().collect_vec(), &body[..]),
            (expected.into_iter().sorted().collect(), &b"{ Zuleika \xff"[..])
        );

        let headers = ["Location: /elsewhere", "Set-Cookie: a=1", "Set-Cookie: b=2"];
        let response =
            message(if start == CHAT { "HTTP/1.1 400 No Way" } else { "HTTP/1.1 307 Moved" }, &headers, b"\xfe");
        server.get_mut().write_all(&response).unwrap();
        assert_eq!(read_message(&mut client), read_message(&mut &response[..]));
    }
    let said = proxy.stop();
    assert!(said.contains("not judged: 1 (a body could not be parsed)") && !said.contains("Zuleika"), "{said}");
}

#[test]
fn a_stream_passes_as_it_arrives_and_either_side_sees_the_other_hang_up() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &[]);
    for client_hangs_up in [true, false] {
        let (mut client, mut server) = (proxy.send(CHAT, &[], b"{}"), proxy.upstream.accept());
        read_message(&mut server);
        server.get_mut().write_all(STREAM).unwrap();
        assert!((&mut client).lines().any(|line| line.unwrap() == ": ping"));
        let (gone, mut left) = if client_hangs_up { (client, server) } else { (server, client) };
        drop(gone);
        // No last chunk says that the stream was whole.
        let mut rest = String::new();
        let _ = left.read_to_string(&mut rest);
        assert_eq!(rest.trim(), "");
    }
}

#[test]
fn an_upstream_that_is_down_is_a_connection_error_and_is_reported() {
    // A port that is bound and never listens always refuses. One that was closed may live on in another test's fork.
    let (scratch, down) = (Scratch::new(), tokio::net::TcpSocket::new_v4().unwrap());
    down.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (url, mut command) = (format!("http://{}", down.local_addr().unwrap()), scratch.command());
    command.args(["proxy", "model", "--listen", "127.0.0.1:0", "--upstream", &url]);
    let proxy = Proxy::announced(Upstream::new(), &mut command);
    assert_eq!(proxy.send(CHAT, &[], b"{}").read(&mut [0]).unwrap_or(0), 0);
    let said = proxy.stop();
    assert!(said.contains("gave no response: 1 (Connection refused"), "{said}");
}

#[test]
fn web_pages_and_websockets_are_refused_and_a_urls_key_is_not_shown() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &[]);
    for (header, status) in
        [("Origin: https://page.invalid", "403"), ("Sec-Fetch-Site: cross-site", "403"), ("Upgrade: websocket", "426")]
    {
        assert!(read_message(&mut proxy.send("GET /v1/responses", &[header], b"")).0[0].contains(status), "{header}");
    }
    assert!(read_message(&mut proxy.send("GET http://page.invalid/v1", &[], b"")).0[0].contains("403"));
    assert!(proxy.upstream.is_untouched());
    let said = scratch.refuse(&["proxy", "model", "--upstream", "ftp://127.0.0.1/?key=Zuleika"]);
    assert!(said.contains("--upstream") && !said.contains("Zuleika"), "{said}");
}

#[test]
fn traffic_goes_on_when_nothing_can_be_stored_and_the_gap_is_counted() {
    for is_broken_at_first in [true, false] {
        let scratch = Scratch::new();
        let break_store = || {
            let _ = std::fs::rename(scratch.data(), scratch.path("gone"));
            scratch.write("data", "")
        };
        is_broken_at_first.then(break_store);
        let proxy = Proxy::run(&scratch, &[]);
        break_store();
        let mut agent = Agent::new(&proxy, Api::Messages, "Find an order");
        agent.call("get_order", order(), "fine");
        agent.answer();
        proxy.exit_command(0);
        let (code, said) = proxy.wait();
        assert!(code == Some(0) && said.contains("Records not stored: 3 "), "{said}");
    }
}

#[test]
fn a_secure_upstream_is_reached_through_the_users_proxy_and_its_certificate_is_checked() {
    let own = rcgen::generate_simple_self_signed(["model.invalid".into()]).unwrap();
    let key = PrivateKeyDer::try_from(own.signing_key.serialize_der()).unwrap();
    #[expect(deprecated, reason = "it is the provider that the binary uses")]
    let tls = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![own.cert.der().clone()], key);
    let tls = Arc::new(tls.unwrap());
    for host in ["model.invalid", "other.invalid"] {
        let (scratch, tunnel) = (Scratch::new(), Upstream::new());
        let mut command = scratch.command();
        command.env("HTTPS_PROXY", tunnel.url()).env("SSL_CERT_FILE", scratch.write("roots.pem", own.cert.pem()));
        command.args(["proxy", "model", "--listen", "127.0.0.1:0", "--upstream", &format!("https://{host}")]);
        let proxy = Proxy::announced(tunnel, &mut command);
        let (mut client, mut tunnel) = (proxy.send(CHAT, &[], b"{}"), proxy.upstream.accept());
        assert_eq!(read_message(&mut tunnel).0[0], format!("CONNECT {host}:443 HTTP/1.1"));
        tunnel.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let mut server =
            BufReader::new(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), tunnel.into_inner()));
        assert_eq!(server.fill_buf().is_ok(), host == "model.invalid");
        if host == "model.invalid" {
            assert!(read_message(&mut server).0.contains(&format!("Host: {host}")));
            server.get_mut().write_all(&message("HTTP/1.1 200 OK", &[], b"secure")).unwrap();
            assert_eq!(read_message(&mut client).1, b"secure");
        }
    }
}
