//! `callgauge forget`.

use std::process::ExitCode;

use anyhow::{bail, ensure};
use callgauge_analyzer::deriver;
use callgauge_analyzer::text::{counted, plain};
use callgauge_collector::judge::hides_a_user;
use callgauge_collector::privacy::{Privacy, identifies_a_person};
use callgauge_model::Time;
use callgauge_store::{Forget, Matches, StoredIds};
use itertools::Itertools;

use super::rotate_key::OLD_HASH_KEY;
use crate::context::{Context, supplied_key};
use crate::terminal;

/// Erase runs from every file of the store, by id or by user
///
/// Sending them again stores nothing. The id of a session erases all its runs. Users, and ids that are stored as
/// hashes, are looked for under every hash key so far; one that `rotate-key` did not have is read from
/// CALLGAUGE_OLD_HASH_KEY. Without --team, they are erased in every team.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  callgauge forget order-1042 order-1043\n  callgauge forget --user u-77 --dry-run")]
pub struct Args {
    /// The id of a run, or of any of its traces
    #[arg(value_name = "RUN_ID", required_unless_present = "user")]
    runs: Vec<String>,
    /// Erase every run of this user, as the traces name them, such as in user.id
    #[arg(long, value_name = "ID")]
    user: Vec<String>,
    /// Say what would be erased, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    ensure!(args.runs.iter().chain(&args.user).all(|id| !id.trim().is_empty()), "an id is empty");
    let mut unknown = args.runs.clone();
    context.in_each_store(async |context| forget(&args, context, &mut unknown).await).await?;
    if !unknown.is_empty() {
        bail!("no stored run has the id {}", unknown.iter().map(|id| format!("`{}`", plain(id))).join(", "));
    }
    Ok(ExitCode::SUCCESS)
}

/// Erases what matches in one store, and takes the ids that it has out of `unknown`.
async fn forget(args: &Args, context: &Context, unknown: &mut Vec<String>) -> anyhow::Result<()> {
    let (store, start) = (context.store().await?, context.line_start());
    let old_key = supplied_key(OLD_HASH_KEY, context.team())?;
    let keys = store.known_keys(&[context.hash_key.as_deref(), old_key.as_deref()]).await?;
    let stored_ids = StoredIds::new(&keys);
    let spellings = |id: &String| stored_ids.of(id);
    let hashers = keys.iter().map(|key| Privacy::new(&context.config.privacy, key));
    let wanted = Forget {
        ids: args.runs.iter().flat_map(spellings).unique().collect(),
        users: hashers.flat_map(|hasher| args.user.iter().flat_map(move |user| hasher.user_hashes(user))).collect(),
        names_a_user: Some(identifies_a_person),
        hides_a_user: Some(hides_a_user),
    };
    ensure!(
        args.user.is_empty() || !keys.is_empty() || store.snapshot(deriver(), Time::now()).await?.is_empty(),
        "users are stored as hashes, and this store's key is not at hand; set CALLGAUGE_HASH_KEY to it"
    );

    if !args.dry_run {
        store.convert(deriver(), Time::now()).await?;
    }
    let matches = store.find_runs(wanted, deriver(), Time::now()).await?;
    let found = describe(&matches);
    if args.dry_run {
        terminal::print(format_args!("{start}Would erase {found}.\n"))?;
    } else if matches.groups > 0 || !matches.ids.is_empty() || !args.user.is_empty() {
        store.erase(&matches, deriver(), Time::now()).await?;
        terminal::print(format_args!("{start}Erased {found}.\n"))?;
        if matches.groups > 0 {
            terminal::print(format_args!(
                "The last copy in {} is gone now. Backups, exports and a bucket's older versions are not reached.\n",
                context.location()
            ))?;
        }
    }

    unknown.retain(|id| !spellings(id).iter().any(|id| matches.ids.contains(id)));
    let unreached = matches.key_ids.iter().filter(|id| keys.iter().all(|key| key.id != **id)).join(", ");
    ensure!(
        unreached.is_empty(),
        "runs stored under another hash key (id {unreached}) could not be searched for the user; set \
         CALLGAUGE_OLD_HASH_KEY to that key and run this again"
    );
    ensure!(
        matches.unsearched.is_empty(),
        "{} from release 0.1.0 could not be searched, since that release hashed a framework's metadata as a whole; \
         look up the user's runs in your own records and forget them by id. The first ids are {}",
        counted(matches.unsearched.len() as u64, "run"),
        matches.unsearched.iter().take(5).map(|id| format!("`{}`", plain(id))).join(", ")
    );
    Ok(())
}

fn describe(matches: &Matches) -> String {
    match matches.groups {
        0 => "nothing: no such run is stored".into(),
        runs => {
            format!(
                "{}: {} in {}",
                counted(runs, "run"),
                counted(matches.rows, "record"),
                counted(matches.traces, "trace")
            )
        }
    }
}
