//! A scripted upstream, and the proxy before it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStderr, Command, Stdio};

use itertools::Itertools;
use serde_json::Value;

use crate::support::Scratch;

/// An upstream that is answered from the test's own thread.
pub struct Upstream(TcpListener);

impl Upstream {
    pub fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    pub fn accept(&self) -> BufReader<TcpStream> {
        BufReader::new(self.0.accept().unwrap().0)
    }

    pub fn is_untouched(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        self.0.accept().is_err()
    }
}

/// Reads one HTTP message: the lines of its head, and its body if it states a length.
pub fn read_message(stream: &mut impl BufRead) -> (Vec<String>, Vec<u8>) {
    let head = stream.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect_vec();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).unwrap();
    (head, body)
}

pub fn message(start: &str, headers: &[&str], body: &[u8]) -> Vec<u8> {
    let head = [&[start], headers, &[&format!("Content-Length: {}\r\n\r\n", body.len())]].concat().join("\r\n");
    [head.as_bytes(), body].concat()
}

pub struct Proxy {
    pub upstream: Upstream,
    pub address: String,
    pub process: Child,
    said: BufReader<ChildStderr>,
}

impl Proxy {
    pub fn start(scratch: &Scratch, options: &[&str]) -> Self {
        let (upstream, mut command) = (Upstream::new(), scratch.command());
        command.args(["proxy", "model", "--listen", "127.0.0.1:0", "--upstream", &upstream.url()]).args(options);
        Self::announced(upstream, &mut command)
    }

    /// `run`, around a command that says where the proxy is, and then exits with the code that it reads.
    pub fn run(scratch: &Scratch, options: &[&str]) -> Self {
        let (upstream, mut command) = (Upstream::new(), scratch.command());
        command.env("ANTHROPIC_BASE_URL", upstream.url()).arg("run").args(options);
        command.args(["--", "/bin/sh", "-c", "echo Relaying $ANTHROPIC_BASE_URL >&2; read code; exit $code"]);
        Self::announced(upstream, &mut command)
    }

    pub fn announced(upstream: Upstream, command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(process.stderr.take().unwrap());
        let mut proxy = Self { upstream, address: String::new(), process, said };
        proxy.await_start();
        proxy
    }

    pub fn await_start(&mut self) {
        let mut lines = (&mut self.said).lines().map(Result::unwrap);
        let rest = lines.find_map(|line| Some(line.strip_prefix("Relaying http://")?.to_owned())).unwrap();
        self.address = rest.split(' ').next().unwrap().into();
    }

    pub fn send(&self, start: &str, headers: &[&str], body: &[u8]) -> BufReader<TcpStream> {
        let (mut stream, host) = (TcpStream::connect(&self.address).unwrap(), format!("Host: {}", self.address));
        stream.write_all(&message(&format!("{start} HTTP/1.1"), &[&[host.as_str()], headers].concat(), body)).unwrap();
        BufReader::new(stream)
    }

    /// One exchange, which gives the body that the upstream got.
    pub fn exchange(&self, path: &str, headers: &[&str], request: &[u8], status: u16, response: &str) -> String {
        let (mut client, mut server) = (self.send(&format!("POST {path}"), headers, request), self.upstream.accept());
        let (_, got) = read_message(&mut server);
        let start = format!("HTTP/1.1 {status} Whatever");
        server.get_mut().write_all(&message(&start, &["Connection: close"], response.as_bytes())).unwrap();
        assert_eq!(read_message(&mut client).1, response.as_bytes());
        String::from_utf8_lossy(&got).into()
    }

    pub fn exit_command(&self, code: u8) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{code}").unwrap();
    }

    /// Sends SIGTERM, and gives the rest of its standard error.
    pub fn stop(self) -> String {
        signal("TERM", self.process.id());
        self.wait().1
    }

    pub fn wait(mut self) -> (Option<i32>, String) {
        let mut said = String::new();
        self.said.read_to_string(&mut said).unwrap();
        (self.process.wait().unwrap().code(), said)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

pub fn signal(name: &str, process: u32) {
    assert!(Command::new("/bin/sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
}

/// Each row as its values, with `-` for null.
pub fn rows(scratch: &Scratch, query: &str) -> Vec<String> {
    let columns = query.strip_prefix("SELECT ").unwrap().split(" FROM ").next().unwrap();
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string().replace("null", "-"), String::from);
    scratch.sql(query).iter().map(|row| columns.split(", ").map(|column| cell(&row[column])).join(" ")).collect()
}

/// Each run as these columns of its calls.
pub fn calls_by_run(scratch: &Scratch, columns: &str) -> Vec<String> {
    let calls = rows(scratch, &format!("SELECT run_id, {columns} FROM calls ORDER BY run_time, seq"));
    let runs = calls.iter().map(|call| call.split_once(' ').unwrap()).chunk_by(|(run, _)| *run);
    runs.into_iter().map(|(_, calls)| calls.map(|(_, call)| call).join(", ")).collect()
}
