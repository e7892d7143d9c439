//! `callgauge proxy`: stands between an agent and its model or its tools.

mod mcp;
#[allow(dead_code)]
pub mod options;

use std::process::ExitCode;

use crate::context::Context;

/// Relay an agent's traffic, record its tool calls and inject faults
#[derive(clap::Args)]
#[command(after_help = "Example:
  callgauge proxy model --upstream https://api.openai.com")]
pub struct Args {
    #[command(subcommand)]
    protocol: Protocol,
}

#[derive(clap::Subcommand)]
enum Protocol {
    Mcp(mcp::Args),
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    match args.protocol {
        Protocol::Mcp(args) => mcp::run(args, context).await,
    }
}
