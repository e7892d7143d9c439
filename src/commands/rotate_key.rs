//! `callgauge rotate-key`.

use std::process::ExitCode;

use callgauge_store::Store;

use crate::config::variable_of;
use crate::context::{Context, HASH_KEY, supplied_key};
use crate::terminal;

/// Start a new hash key; old data stays readable, and `forget` still reaches it
///
/// The new key is CALLGAUGE_HASH_KEY, or else a random one that is saved like the first. If the key so far is not in
/// the key folder, put it in CALLGAUGE_OLD_HASH_KEY: it is then kept, encrypted under the new one. Without --team,
/// every team's key is changed.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  callgauge rotate-key\n  \
                        CALLGAUGE_OLD_HASH_KEY=$OLD CALLGAUGE_HASH_KEY=$NEW callgauge rotate-key --data s3://traces/agents")]
pub struct Args {}

/// The variable with the old key. A flag would show in the list of processes.
pub(super) const OLD_HASH_KEY: &str = "CALLGAUGE_OLD_HASH_KEY";

pub async fn run(_: Args, context: Context) -> anyhow::Result<ExitCode> {
    let (is_one_store, mut rotated) = (context.scope.teams().count() == 1, false);
    let rotate_if_written = async |own: &Context| {
        let store = own.store().await?;
        if is_one_store || store.has_key().await? {
            rotate(&store, own, context.scope.is_whole()).await?;
            rotated = true;
        }
        Ok(())
    };
    context.in_each_store(rotate_if_written).await?;
    anyhow::ensure!(rotated, "nothing has written to these stores yet, so there is no key to replace");
    terminal::note(
        "Equal values hash differently from now on, so store labels with `expected_calls` again for new runs.",
    );
    Ok(ExitCode::SUCCESS)
}

/// Changes one store's key. `with_all` says that every other store's is changed too.
async fn rotate(store: &Store, context: &Context, with_all: bool) -> anyhow::Result<()> {
    let old_key = supplied_key(OLD_HASH_KEY, context.team())?;
    let rotation = store.rotate_key(context.hash_key.as_deref(), old_key.as_deref()).await?;
    let place =
        rotation.file.as_ref().map_or(format!("from {HASH_KEY}"), |file| format!("saved in {}", file.display()));
    terminal::print(format_args!("{}The hash key is now {}, {place}.\n", context.line_start(), rotation.id))?;
    let variable =
        context.team().filter(|_| !with_all).map(|team| format!(" in {}", variable_of(HASH_KEY, Some(team))));
    terminal::note(match rotation.file {
        Some(_) => "Keep a backup of that file. Running servers take up the new key within seconds.".into(),
        None => format!(
            "Restart the servers with the new key{}: until then they tell senders to retry.",
            variable.unwrap_or_default()
        ),
    });
    if let Some(id) = rotation.unreachable {
        terminal::note(format_args!(
            "The old key ({id}) was not at hand. To reach its runs, `forget --user` will need it in {OLD_HASH_KEY}."
        ));
    }
    Ok(())
}
