//! `callgauge label`: stores ground truth, and says where it fits nothing that is stored.

mod template;

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;
use callgauge_analyzer::text::{counted, shortened};
use callgauge_analyzer::{Engine, Filter};
use callgauge_collector::labels::{self, LabelFile, Target};
use callgauge_collector::privacy::Privacy;
use callgauge_model::Time;
use callgauge_store::Store;
use itertools::Itertools;

use super::filters::Filters;
use crate::context::Context;
use crate::terminal;

/// Store ground truth about runs, or write a sheet of runs to label
///
/// A label has a run_id or a task_id, and any of success, expected_tools, allowed_tools, forbidden_tools and
/// expected_calls. A later label changes only the fields that it gives, and a null clears one.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge label --template --sample 50 --since 7d > sheet.csv
  callgauge label sheet.csv")]
pub struct Args {
    /// JSON Lines, a JSON array or CSV; - for standard input
    #[arg(required_unless_present = "template", conflicts_with = "template")]
    file: Option<PathBuf>,
    /// Print a CSV of runs to fill in
    #[arg(long)]
    template: bool,
    /// Draw this many runs at random, so that their labels speak for the rest
    #[arg(long, value_name = "N", conflicts_with = "file")]
    sample: Option<NonZeroUsize>,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let filter = args.filters.filter()?;
    match args.file {
        Some(_) if filter != Filter { team: filter.team.clone(), ..Filter::default() } => {
            anyhow::bail!("filters choose the runs of --template, and apply to no file")
        }
        Some(file) => store_file(&file, &context).await?,
        None => template::print(&filter, args.sample, &context).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn store_file(path: &Path, context: &Context) -> anyhow::Result<()> {
    let file = if path == "-" {
        labels::parse(std::io::stdin())
    } else {
        labels::parse(File::open(path).with_context(|| format!("cannot read {}", path.display()))?)
    };
    let file = file.with_context(|| format!("no label of {} was stored", path.display()))?;
    if let Some(note) = passed_over(&file) {
        terminal::note(note);
        anyhow::ensure!(
            file.count > 0,
            "no row of {} has success, expected_tools, allowed_tools, forbidden_tools or expected_calls",
            path.display()
        );
    }
    let mut line = format!("Stored {}", counted(file.count as u64, "label"));
    if file.blank > 0 {
        line += &format!("; {} left blank", counted(file.blank as u64, "row"));
    }
    if file.count > 0 {
        crate::allocator::keep_little();
        let analyzer = context.analyzer().await?;
        let collector = context.collector(analyzer.store(), &[]).await?;
        analyzer.store().convert(callgauge_analyzer::deriver(), Time::now()).await?;
        let notes = store(file, analyzer.store(), &analyzer.engine(Time::now()).await?, collector.privacy()).await?;
        notes.iter().for_each(terminal::note);
        let compacted = analyzer
            .store()
            .compact_for(callgauge_store::Occasion::AfterWrite, callgauge_analyzer::deriver(), Time::now())
            .await;
        compacted.context("the labels are stored, but could not be compacted")?;
    }
    terminal::note(line + ".");
    Ok(())
}

pub fn passed_over(file: &LabelFile) -> Option<String> {
    let names = file.ignored.iter().map(|name| shortened(name, 40)).join(", ");
    (!file.ignored.is_empty()).then(|| format!("Passed over what is no field of a label: {names}"))
}

/// Stores a file's labels, and gives the notes on them.
pub async fn store(file: LabelFile, store: &Store, engine: &Engine, privacy: &Privacy) -> anyhow::Result<Vec<String>> {
    let target = Target { store, privacy, index: engine, forms: &engine.stored_ids().await };
    Ok(target.store(file, Time::now()).await?)
}
