use std::process::ExitCode;

use crate::terminal;

/// Print a script that completes callgauge's commands and options in your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge completions bash > ~/.local/share/bash-completion/completions/callgauge
  callgauge completions zsh > ~/.zfunc/_callgauge
  callgauge completions fish > ~/.config/fish/completions/callgauge.fish")]
pub struct Args {
    #[arg(value_enum, ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut program: clap::Command) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "callgauge", &mut script);
    terminal::print(String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
