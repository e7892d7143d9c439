//! The process between a proxy and the user's command, which ends the command if the proxy is killed.

use std::ffi::OsString;
use std::process::ExitCode;

use callgauge_proxy::child::{exit_as, keep};

use crate::terminal;

/// What a shell gives for a command that cannot be run.
const CANNOT_RUN: u8 = 126;

#[derive(clap::Args)]
pub struct Args {
    proxy: i32,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args) -> ExitCode {
    keep(args.proxy, &args.command[0], &args.command[1..]).map(exit_as).unwrap_or_else(|error| {
        terminal::note(format_args!("error: cannot run `{}`: {error}", args.command[0].display()));
        ExitCode::from(CANNOT_RUN)
    })
}
