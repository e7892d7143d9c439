//! The real binary, serving on loopback ports that the system chose.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::support::Scratch;

pub const ANY_PORTS: [&str; 3] = ["--otlp-grpc=127.0.0.1:0", "--otlp-http=127.0.0.1:0", "--api=127.0.0.1:0"];

/// Killed on drop. A URL is empty where the server's role has no such port.
pub struct Server {
    pub grpc: String,
    pub http: String,
    pub api: String,
    pub client: Client,
    process: Child,
    log: Option<JoinHandle<String>>,
}

impl Server {
    pub fn start(scratch: &Scratch) -> Self {
        Self::spawn(scratch.command().arg("serve"))
    }

    pub fn with_config(scratch: &Scratch, toml: &str) -> Self {
        Self::spawn(scratch.command().args(["serve", "--config", &scratch.write("config.toml", toml)]))
    }

    /// Runs a command that serves, and returns once it has printed its addresses.
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.args(ANY_PORTS).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut errors = BufReader::new(process.stderr.take().unwrap());
        let mut log = String::new();
        let url = |log: &str, label| {
            log.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_default().trim().to_owned()
        };
        while url(&log, "API ").is_empty() {
            assert_ne!(errors.read_line(&mut log).unwrap(), 0, "the server did not start: {log}");
        }
        Self {
            grpc: url(&log, "OTLP/gRPC "),
            http: url(&log, "OTLP/HTTP "),
            api: url(&log, "API "),
            client: Client::builder().no_proxy().timeout(PATIENCE).build().unwrap(),
            process,
            log: Some(std::thread::spawn(move || errors.read_to_string(&mut log).map(|_| log).unwrap())),
        }
    }

    /// A protobuf post to the OTLP/HTTP port.
    pub fn post(&self, path: &str, body: impl Into<reqwest::blocking::Body>) -> RequestBuilder {
        self.post_as("application/x-protobuf", path, body)
    }

    pub fn post_as(&self, media_type: &str, path: &str, body: impl Into<reqwest::blocking::Body>) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.http)).header("content-type", media_type).body(body)
    }

    #[track_caller]
    pub fn export(&self, request: &ExportTraceServiceRequest) {
        let reply = self.post("/v1/traces", request.encode_to_vec()).reply();
        assert_eq!((reply.status, reply.text()), (200, String::new()));
    }

    /// A request to the API port.
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.api))
    }

    pub fn sql(&self, query: &str) -> RequestBuilder {
        self.client.post(format!("{}/api/v1/sql", self.api)).body(json!({ "sql": query }).to_string())
    }

    pub fn label(&self, file: &str) -> RequestBuilder {
        self.client.post(format!("{}/api/v1/labels", self.api)).body(file.to_owned())
    }

    /// The sum of the series of `/metrics` that start with `callgauge_` and this text.
    pub fn metric(&self, start: &str) -> u64 {
        let (text, start) = (self.get("/metrics").reply().text(), format!("callgauge_{start}"));
        let series = text.lines().filter(|line| line.starts_with(&start));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    pub fn terminate(&self) {
        assert!(
            Command::new("sh").arg("-c").arg(format!("kill -TERM {}", self.process.id())).status().unwrap().success()
        );
    }

    /// The exit status, and all that it wrote to standard error.
    pub fn wait(mut self) -> (ExitStatus, String) {
        (self.process.wait().unwrap(), self.log.take().unwrap().join().unwrap())
    }

    pub fn stop(self) -> String {
        self.terminate();
        let (status, log) = self.wait();
        assert!(status.success(), "{status}: {log}");
        log
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{}: {}", self.status, self.text()))
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, naming: &str) {
        assert!(self.status == status && self.text().contains(naming), "{}: {}", self.status, self.text());
    }
}

pub trait Ask {
    /// Sends the request and reads the whole reply.
    fn reply(self) -> Reply;
}

impl Ask for RequestBuilder {
    #[track_caller]
    fn reply(self) -> Reply {
        let response = self.send().unwrap();
        Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().unwrap().into(),
        }
    }
}

/// Only a test that is going to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never came to hold");
        std::thread::sleep(Duration::from_millis(20));
    }
}
