use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{ChildStderr, Command};

use serde_json::{Value, json};

use super::{Client, order, request, shop, stored};
use crate::support::Scratch;

/// `proxy mcp` on a port.
struct Proxy {
    client: Client,
    log: BufReader<ChildStderr>,
    address: String,
}

impl Proxy {
    fn start(scratch: &Scratch, arguments: &[&str]) -> Self {
        let mut client = Client::start(scratch, &[&["--listen", "127.0.0.1:0"], arguments].concat());
        let (mut log, mut line) = (BufReader::new(client.proxy.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        Self { address: line.split('/').nth(2).expect(&line).into(), client, log }
    }

    fn send(&self, start: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = format!("Host: localhost\r\nConnection: close\r\nContent-Length: {}\r\n{headers}", body.len());
        write!(stream, "{start} HTTP/1.1\r\n{head}\r\n{body}").unwrap();
        stream
    }

    /// The whole response.
    fn ask(&self, start: &str, headers: &str, body: &str) -> String {
        std::io::read_to_string(self.send(start, headers, body)).unwrap()
    }

    fn call(&self, headers: &str, meta: Value) -> String {
        let params = json!({"name": "get_order", "arguments": order(), "_meta": meta});
        self.ask("POST /mcp", headers, &request(1, "tools/call", params))
    }

    /// What it has said since it started.
    fn stop(&mut self) -> String {
        Command::new("sh").args(["-c", &format!("kill {}", self.client.proxy.id())]).status().unwrap();
        assert!(self.client.proxy.wait().unwrap().success());
        std::io::read_to_string(&mut self.log).unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.client.proxy.kill();
    }
}

/// A server that gives these responses in turn. Its thread gives the first line of each request.
fn scripted(responses: Vec<String>) -> (String, std::thread::JoinHandle<Vec<String>>) {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v2/shop", socket.local_addr().unwrap());
    let answer = move |response: String| {
        let mut stream = BufReader::new(socket.accept().unwrap().0);
        let head = Vec::from_iter(stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        stream.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
        stream.get_mut().write_all(response.as_bytes()).unwrap();
        head[0].clone()
    };
    (url, std::thread::spawn(move || responses.into_iter().map(answer).collect()))
}

fn response(status: &str, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n{body}", body.len())
}

const EVENTS: &str = "Content-Type: text/event-stream\r\n";
const STREAM: &str = ": ping\r\n\r\nid: 7\r\ndata: {\"id\" : 1,\r\ndata: \"result\":{\"content\":[{\"type\":\"text\",\"text\":\"paid\"}]}}\r\n\r\n";

#[test]
fn a_stream_and_a_refusal_pass_unchanged_and_each_is_a_call() {
    let (url, server) = scripted(vec![
        response("200 OK", EVENTS, STREAM),
        response("429 Too Many Requests", "Retry-After: 3\r\n", "<p>later</p>"),
        format!("HTTP/1.1 200 OK\r\n{EVENTS}Transfer-Encoding: chunked\r\n\r\n3\r\n:\n\n\r\n"),
    ]);
    let scratch = Scratch::new();
    let mut proxy = Proxy::start(&scratch, &["--upstream", &url]);
    assert!(proxy.call("", json!({})).ends_with(STREAM));
    let refused = proxy.call("", json!({}));
    assert!(refused.contains(" 429 ") && refused.contains("Retry-After: 3") && refused.ends_with("<p>later</p>"));
    assert!(proxy.call("", json!({})).ends_with(":\n\n\r\n"), "a stream that was cut must not seem whole");
    assert_eq!(server.join().unwrap(), ["POST /v2/shop HTTP/1.1"; 3]);
    assert_eq!(proxy.call("", json!({})), "");
    assert!(proxy.stop().contains("Requests that the server did not answer: 1"));
    assert_eq!(stored(&scratch, "seq, error_class"), ["1 -", "2 rate_limited", "3 unavailable", "4 unavailable"]);
}

#[test]
fn a_fault_changes_only_the_event_that_holds_the_result() {
    let (url, _) = scripted(vec![response("200 OK", EVENTS, STREAM); 2]);
    let scratch = Scratch::new();
    let mut proxy = Proxy::start(&scratch, &["--upstream", &url, "--fault", "get_order:lost_reply"]);
    let lost = proxy.call("", json!({}));
    assert!(lost.contains(": ping\r\n\r\n") && lost.contains("id: 7\n") && lost.contains("timed out"), "{lost}");
    assert!(!lost.contains("paid") && proxy.call("", json!({})).contains("paid"));
    proxy.stop();
    assert_eq!(stored(&scratch, "fault_kind, recovered"), ["lost_reply true", "- -"]);
}

#[test]
fn each_session_trace_and_named_run_gets_its_own_fault() {
    let (scratch, server) = (Scratch::new(), Scratch::new());
    let mock = Proxy::start(&server, &["--mock", &shop()]);
    let mut proxy =
        Proxy::start(&scratch, &["--upstream", &format!("http://{}/mcp", mock.address), "--fault", "*:truncated"]);
    let greeted = proxy.ask("POST /", "", &request(1, "initialize", json!({})));
    let session = format!("{}\r\n", greeted.lines().find(|line| line.starts_with("mcp-session-id")).unwrap());
    let trace = json!({"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"});
    let runs = [(&*session, json!({})), ("", trace), ("x-callgauge-run: ticket-1\r\n", json!({})), ("", json!({}))];
    for is_retry in [false, true] {
        for (headers, meta) in &runs {
            assert_eq!(proxy.call(headers, meta.clone()).contains("delivered"), is_retry);
        }
    }
    proxy.stop();
    assert_eq!(stored(&scratch, "seq, fault_kind"), [["1 truncated"; 4], ["2 -"; 4]].concat());
    assert_eq!(stored(&scratch, "run_id")[1..3], ["0af7651916cd43dd8448eb211c80319c", "ticket-1"]);
}

#[test]
fn an_oauth_login_and_a_web_page_are_refused() {
    let (url, server) = scripted(vec![
        response("404 Not Found", "", ""),
        response("401 Unauthorized", "WWW-Authenticate: Bearer\r\n", ""),
        response("200 OK", "", r#"{"resource": "elsewhere"}"#),
    ]);
    let scratch = Scratch::new();
    let mut proxy = Proxy::start(&scratch, &["--upstream", &url]);
    let metadata = || proxy.ask("GET /.well-known/oauth-protected-resource", "", "");
    assert!(metadata().contains(" 404 "));
    assert!(proxy.call("", json!({})).contains("WWW-Authenticate: Bearer"));
    assert!(metadata().contains("an OAuth login cannot pass"));
    assert_eq!(server.join().unwrap()[0], "GET /.well-known/oauth-protected-resource HTTP/1.1");
    assert!(proxy.call("Origin: https://page.example\r\n", json!({})).contains(" 403 "));
    assert!(proxy.stop().contains("Authorization header"));
}
