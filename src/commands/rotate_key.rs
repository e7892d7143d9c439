//! `callgauge rotate-key`.

use std::env::{self, VarError};
use std::process::ExitCode;

use crate::context::Context;
use crate::terminal;

/// Start a new hash key; old data stays readable, and `forget` still reaches it
///
/// The new key is CALLGAUGE_HASH_KEY, or else a random one that is saved like the first. If the key so far is not in
/// the key folder, put it in CALLGAUGE_OLD_HASH_KEY: it is then kept, encrypted under the new one.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  callgauge rotate-key\n  \
                        CALLGAUGE_OLD_HASH_KEY=$OLD CALLGAUGE_HASH_KEY=$NEW callgauge rotate-key --data s3://traces/agents")]
pub struct Args {}

pub async fn run(_: Args, context: Context) -> anyhow::Result<ExitCode> {
    let rotation = context.store().await?.rotate_key(context.hash_key.as_deref(), old_key()?.as_deref()).await?;
    let place =
        rotation.file.as_ref().map_or("from CALLGAUGE_HASH_KEY".into(), |file| format!("saved in {}", file.display()));
    terminal::print(format_args!("The hash key is now {}, {place}.\n", rotation.id))?;
    terminal::note(match rotation.file {
        Some(_) => "Keep a backup of that file. Running servers take up the new key within seconds.",
        None => "Restart the servers with the new key: until then they tell senders to retry.",
    });
    terminal::note(
        "Equal values hash differently from now on, so store labels with `expected_calls` again for new runs.",
    );
    if let Some(id) = rotation.unreachable {
        terminal::note(format_args!(
            "The old key ({id}) was not at hand. To reach its runs, `forget --user` will need it in CALLGAUGE_OLD_HASH_KEY."
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads the old key from a variable. A flag would show in the list of processes.
pub(super) fn old_key() -> anyhow::Result<Option<String>> {
    match env::var("CALLGAUGE_OLD_HASH_KEY") {
        Err(VarError::NotUnicode(_)) => anyhow::bail!("CALLGAUGE_OLD_HASH_KEY is not UTF-8"),
        key => Ok(key.ok()),
    }
}
