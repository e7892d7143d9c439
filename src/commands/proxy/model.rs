//! `callgauge proxy model`: the model proxy, long-lived.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context as _;
use callgauge_proxy::child::Signals;
use callgauge_proxy::model::{Reader, Relay, Route};

use super::options::{FaultOptions, Port, Recording, address, drain_time};
use crate::context::Context;
use crate::terminal::note;

/// Run in front of a model's API, and record the tool calls of every agent that uses it
///
/// It reads OpenAI's Chat Completions and Responses, Anthropic's Messages and Gemini's generateContent, and relays all
/// else. Point the agent's base URL at it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge proxy model --upstream https://api.openai.com --service shop
  callgauge proxy model --upstream https://api.anthropic.com --listen 127.0.0.1:4321 --fault 'get_order:timeout:0.2'")]
pub struct Args {
    /// The API's address
    #[arg(long, value_name = "URL")]
    upstream: String,
    #[command(flatten)]
    port: Port,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten)]
    faults: FaultOptions,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let (upstream, faults) = (address("--upstream", &args.upstream)?, Arc::new(args.faults.faults(&context)?));
    let (origin, mut signals) = (upstream.origin(), Signals::watch()?);
    let recorder = args.recording.start(Reader::default(), &context).await?;
    let (relay, Port { listen, allow_host }) = (Relay::new(recorder.queue(), faults.clone()), args.port);
    let listener = relay.listen(listen, &allow_host, Route { upstream, chatgpt: None });
    let listener = listener.with_context(|| format!("cannot listen on {listen}, which --listen sets"))?;
    note(format_args!("Relaying http://{} to {origin}", listener.address));

    signals.stop_asked().await;
    listener.stop(drain_time(&mut signals)).await;
    recorder.finish().await;
    faults.finish();
    Ok(ExitCode::SUCCESS)
}
