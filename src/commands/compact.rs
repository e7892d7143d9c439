//! `callgauge compact`.

use std::process::ExitCode;

use callgauge_analyzer::text::{count, counted};
use callgauge_model::Time;
use callgauge_store::{CompactionSummary, Store};

use crate::context::Context;
use crate::terminal;

/// Put new spans into the tables, apply retention and delete replaced files
///
/// `serve` and `import` do this by themselves. It is safe at any time, beside any other command.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  callgauge compact\n  callgauge compact --repair")]
pub struct Args {
    /// First check every byte of the store, and rebuild the damaged files that can be rebuilt
    #[arg(long)]
    repair: bool,
    /// Like --repair, and delete the damaged files that cannot be rebuilt, with the spans in them
    #[arg(long)]
    discard_damaged: bool,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let compact = async |context: &Context| {
        let store = context.store().await?;
        if args.repair || args.discard_damaged {
            repair(&store, args.discard_damaged).await?;
        }
        let summary = store.compact(callgauge_analyzer::deriver(), Time::now()).await?;
        Ok(terminal::print(describe(&summary, &context.line_start()))?)
    };
    context.in_each_store(compact).await.map(|()| ExitCode::SUCCESS)
}

async fn repair(store: &Store, may_discard: bool) -> anyhow::Result<()> {
    let damage = store.verify().await?;
    for found in &damage {
        let outlook = match (found.rebuildable, found.rows) {
            (true, _) => "It can be rebuilt.".into(),
            (false, 0) if found.is_in_inbox() => "Only its damaged writes are lost.".into(),
            (false, rows) if found.is_in_inbox() => format!("Its damaged writes hold {}.", counted(rows, "record")),
            (false, 0) if found.file.ends_with(".catalog.parquet") => {
                "It holds tool definitions or task labels.".into()
            }
            (false, rows) => format!("The part that cannot be read holds {}.", counted(rows, "record")),
        };
        terminal::note(format_args!("{}: {}. {outlook}", found.file, found.reason));
    }
    let lost = damage.iter().filter(|found| !found.rebuildable).count() as u64;
    if lost > 0 {
        anyhow::ensure!(
            may_discard,
            "{} cannot be rebuilt; restore from a backup, or go on without with `callgauge compact --discard-damaged` \
             and send those traces again",
            counted(lost, "file")
        );
        store.discard(&damage).await?;
        terminal::note(format_args!("Discarded {}.", counted(lost, "file")));
    } else if damage.is_empty() {
        terminal::note("No file is damaged.");
    }
    Ok(())
}

fn describe(summary: &CompactionSummary, line_start: &str) -> String {
    let mut lines = vec![match summary.files_compacted {
        0 => "Nothing new to compact.\n".into(),
        files => format!("Compacted {} from {}.\n", counted(summary.rows_compacted, "record"), counted(files, "file")),
    }];
    if summary.rows_expired > 0 {
        lines.push(format!("Retention removed {}.\n", counted(summary.rows_expired, "record")));
    }
    lines.extend(summary.damaged.iter().map(|file| format!("{file} is damaged; run `callgauge compact --repair`.\n")));
    let (records, segments) = (counted(summary.rows, "record"), counted(summary.segments, "segment"));
    lines.push(format!("The store holds {records} in {segments}, {} bytes.\n", count(summary.bytes)));
    lines.extend(summary.replaced_files_stay_until.map(|time| {
        format!("Replaced files go at the first compaction after {}.\n", time.utc().format("%Y-%m-%d %H:%M:%S UTC"))
    }));
    lines.iter().flat_map(|line| [line_start, line]).collect()
}
