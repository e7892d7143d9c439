//! Runs the example agent.

use clap::Parser;

fn main() -> anyhow::Result<()> {
    callgauge_sample_traces::cli::Command::parse().run(&mut std::io::stdout())
}
