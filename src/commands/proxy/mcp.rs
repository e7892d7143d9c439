//! `callgauge proxy mcp`: stands before an MCP server, or in its place.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use callgauge_proxy::child::{Signals, exit_as};
use callgauge_proxy::http::{Address, Listener};
use callgauge_proxy::mcp::{CallObserver, Mock, Recording, Relay, http, stdio};

use super::options::{self, FaultOptions};
use crate::commands::serve;
use crate::context::Context;
use crate::terminal;

const DEFAULT_ADDRESS: &str = "127.0.0.1:4321";
/// A client's stream of notifications never ends by itself, so the wait for requests in flight is short.
const DRAIN_TIME: Duration = Duration::from_secs(5);

/// Run in front of an MCP server, or mock one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge proxy mcp -- python server.py
  callgauge proxy mcp --upstream https://shop.example/mcp --listen 127.0.0.1:4321
  callgauge proxy mcp --record shop.jsonl -- python server.py
  callgauge proxy mcp --mock shop.jsonl --fault refund_order:lost_reply")]
#[command(group = clap::ArgGroup::new("server").required(true).args(["upstream", "mock", "command"]))]
pub struct Args {
    /// The endpoint of a Streamable HTTP server
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// Answer from this file, with no server. It speaks stdio, or HTTP with --listen
    #[arg(long, value_name = "FILE")]
    mock: Option<PathBuf>,
    /// Add the definitions, and each call's arguments and result, to this file for --mock
    #[arg(long, value_name = "FILE", conflicts_with = "mock")]
    record: Option<PathBuf>,
    /// Where to listen. Whoever reaches the port can call the server [default with --upstream: 127.0.0.1:4321]
    #[arg(long, value_name = "HOST:PORT", value_parser = serve::address, conflicts_with = "command")]
    listen: Option<SocketAddr>,
    /// A name that clients may call the proxy by, beside localhost and IP addresses
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with = "command")]
    allow_host: Vec<String>,
    /// The command that starts a stdio server
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    recording: options::Recording,
    #[command(flatten)]
    faults: FaultOptions,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let upstream = args.upstream.as_deref().map(|url| options::address("--upstream", url)).transpose()?;
    let faults = args.faults.faults(&context)?;
    let mock = args.mock.as_deref().map(read_mock).transpose()?;
    let recording = args.record.as_deref().map(start_recording).transpose()?;
    let mut signals = Signals::watch()?;
    let recorder = args.recording.start(CallObserver::default(), &context).await?;
    let relay = Arc::new(Relay::new(recorder.queue(), faults, mock, recording));

    let status = if upstream.is_some() || args.listen.is_some() {
        listen(&args, upstream, relay.clone(), &mut signals).await?;
        None
    } else if args.command.is_empty() {
        stdio::mock(relay.clone(), &mut signals).await?;
        None
    } else {
        Some(stdio::relay(relay.clone(), &args.command, &mut signals).await.context("cannot start the server")?)
    };
    relay.finish();
    recorder.finish().await;
    Ok(status.map_or(ExitCode::SUCCESS, exit_as))
}

fn read_mock(path: &Path) -> anyhow::Result<Mock> {
    const MOST_WARNINGS: usize = 10;
    let mock = Mock::read(path).with_context(|| format!("cannot read the mock {}", path.display()))?;
    for warning in mock.warnings.iter().take(MOST_WARNINGS) {
        terminal::note(format_args!("{}, {warning}", path.display()));
    }
    Ok(mock)
}

fn start_recording(path: &Path) -> anyhow::Result<Recording> {
    let recording = Recording::open(path).with_context(|| format!("cannot add a recording to {}", path.display()))?;
    terminal::note(format_args!(
        "Adding content to {}: definitions, arguments and results, with credentials masked.",
        path.display()
    ));
    Ok(recording)
}

async fn listen(
    args: &Args,
    upstream: Option<Address>,
    relay: Arc<Relay>,
    signals: &mut Signals,
) -> anyhow::Result<()> {
    let address = args.listen.map_or_else(|| DEFAULT_ADDRESS.parse(), Ok)?;
    let behind = upstream.as_ref().map_or_else(|| "the mock".into(), Address::origin);
    let server = upstream.map(|upstream| Arc::new(http::Server::new(upstream)));
    let handler = move |request| http::handle(relay.clone(), server.clone(), request);
    let listener =
        Listener::start(address, &args.allow_host, handler).with_context(|| format!("cannot listen on {address}"))?;
    terminal::note(format_args!("Relaying http://{}/mcp to {behind}", listener.address));
    signals.stop_asked().await;
    listener.stop(tokio::time::timeout(DRAIN_TIME, signals.stop_asked())).await;
    Ok(())
}
