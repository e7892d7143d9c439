//! The child process in which `serve` runs the SQL that it is sent.

use std::process::ExitCode;

/// This command's name.
pub const NAME: &str = "sql-worker";

pub async fn run() -> anyhow::Result<ExitCode> {
    tokio::task::spawn_blocking(callgauge_analyzer::sandbox::worker::serve).await??;
    Ok(ExitCode::SUCCESS)
}
