//! `proxy mcp`: its two transports, its faults and its mocks.

mod faults;
mod http;
mod mocks;
mod stdio;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Output, Stdio};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Scratch, project_path};

const CALLGAUGE: &str = env!("CARGO_BIN_EXE_callgauge");

/// The mock file of the manual's walk.
fn shop() -> String {
    project_path("docs/examples/shop.jsonl").display().to_string()
}

fn request(id: u64, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
}

fn order() -> Value {
    json!({"order_id": "A-1"})
}

/// A client of `proxy mcp` on stdio.
struct Client {
    proxy: Child,
    replies: BufReader<ChildStdout>,
    requests: u64,
}

impl Client {
    fn start(scratch: &Scratch, arguments: &[&str]) -> Self {
        let mut command = scratch.command();
        command.env("PATH", std::env::var_os("PATH").unwrap()).args(["proxy", "mcp"]).args(arguments);
        let mut proxy = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(proxy.stdout.take().unwrap()), proxy, requests: 0 }
    }

    /// It has shaken hands and listed the tools.
    fn connect(scratch: &Scratch, arguments: &[&str]) -> Self {
        let mut client = Self::start(scratch, arguments);
        assert_eq!(client.ask("initialize", json!({"protocolVersion": "2025-06-18"}))["protocolVersion"], "2025-06-18");
        assert!(client.ask("tools/list", json!({}))["tools"].is_array());
        client
    }

    /// The server behind the proxy is a second one that mocks the shop, and stores the calls that reach it in `server`.
    fn connect_to_shop(scratch: &Scratch, server: &Scratch, options: &[&str]) -> Self {
        let (data, shop) = (server.data().display().to_string(), shop());
        Self::connect(
            scratch,
            &[options, &["--", CALLGAUGE, "proxy", "mcp", "--data", &data, "--mock", &shop]].concat(),
        )
    }

    fn send(&mut self, line: &str) {
        writeln!(self.proxy.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn read(&mut self) -> String {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        line
    }

    /// The result, else the error.
    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        self.send(&request(self.requests, method, params));
        let reply: Value = serde_json::from_str(&self.read()).unwrap();
        assert_eq!(reply["id"], self.requests);
        reply.get("result").unwrap_or(&reply["error"]).clone()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    fn close(self) -> Output {
        self.proxy.wait_with_output().unwrap()
    }
}

/// These columns of each call, in order, with `-` for null.
fn stored(scratch: &Scratch, columns: &str) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string().replace("null", "-"), String::from);
    let rows = scratch.sql(&format!("SELECT {columns} FROM calls ORDER BY time, seq"));
    rows.iter().map(|row| columns.split(", ").map(|column| cell(&row[column])).join(" ")).collect()
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}
