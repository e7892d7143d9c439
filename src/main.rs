//! The `callgauge` binary. It has a file for each command, and the wiring between the libraries.

mod allocator;
mod commands;
mod config;
mod context;
#[cfg(test)]
mod reference;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::commands::Cli;

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    let done = async {
        start_logging()?;
        let context = context::Context::new(cli.options);
        if !cli.command.can_start_again() {
            return cli.command.run(context).await;
        }
        // The caches are left to the end of the process, which frees them far more quickly.
        let context = &*Box::leak(Box::new(context?));
        context.analyzer().await?.healing(|| Cli::parse().command.run(Ok(context.clone()))).await
    };
    match done.await {
        Ok(code) => code,
        Err(error) if terminal::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::note_error(&error);
            ExitCode::from(2)
        }
    }
}

/// Starts the log. `CALLGAUGE_LOG` sets the level of callgauge's own lines. Libraries only warn, since their detail can
/// quote a request.
fn start_logging() -> anyhow::Result<()> {
    let level = std::env::var("CALLGAUGE_LOG").ok().filter(|level| !level.is_empty());
    let level = level.map_or(Ok(Level::INFO), |level| level.parse());
    let level = level.map_err(|_| anyhow::anyhow!("CALLGAUGE_LOG must be error, warn, info, debug or trace"))?;
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let levels = Targets::new().with_default(level.min(Level::WARN)).with_target("callgauge", level);
    Ok(tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(levels))?)
}
