//! `callgauge proxy`: stands between an agent and its model or its tools.

mod mcp;
mod model;
pub mod options;

use std::process::ExitCode;

use crate::context::Context;

/// Relay an agent's traffic, record its tool calls and inject faults
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge proxy model --upstream https://api.openai.com
  callgauge proxy mcp -- python server.py")]
pub struct Args {
    #[command(subcommand)]
    protocol: Protocol,
}

#[derive(clap::Subcommand)]
enum Protocol {
    Model(model::Args),
    Mcp(mcp::Args),
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    match args.protocol {
        Protocol::Model(args) => model::run(args, context).await,
        Protocol::Mcp(args) => mcp::run(args, context).await,
    }
}
