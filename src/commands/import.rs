//! `callgauge import`: a pass over the files for their tool definitions and their links, and then one that judges and stores.

mod pass;
mod source;
mod summary;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;
use callgauge_collector::files::Names;
use callgauge_collector::judge::{Collector, Judgement, Receipt};
use callgauge_model::Time;
use callgauge_store::{Batch, HashKey, Store, Writer};
use clap::builder::NonEmptyStringValueParser;
use pass::Sink;
pub use source::Source;
pub use summary::Summary;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::context::Context;
use crate::terminal;

/// Read traces, logs and transcripts from files
///
/// OTLP as JSON, JSON Lines or protobuf, and downloads from Jaeger and Tempo. Transcripts from Claude Code, Codex,
/// Harbor (ATIF), Inspect, Langfuse and LangSmith, and lists of messages. Plain, gzip or zstd. The form is told from the
/// bytes. Importing a file again changes nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge import traces.jsonl.gz exports/
  callgauge import ~/.claude/projects ~/.codex/sessions
  callgauge import --service support --version v2 conversations.jsonl
  callgauge import --tools tools.json traces.pb
  callgauge import --dry-run --config callgauge.toml trace.json")]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Tool definitions to check arguments against: an MCP tools/list result, or an OpenAI or Anthropic tool list
    #[arg(long, value_name = "FILE")]
    tools: Vec<PathBuf>,
    /// The service to give to records that name none
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    service: Option<String>,
    /// The version to give to records that name none
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    version: Option<String>,
    /// The environment to give to records that name none
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    environment: Option<String>,
    /// Print what would be stored, as JSON lines, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let sources = Source::all_at(&args.paths);
    let names = Names { service: args.service, version: args.version, environment: args.environment };
    let summary = match args.dry_run {
        true => dry_run(sources, names, &args.tools, &context).await?,
        false => store(sources, names, &args.tools, &context).await?,
    };
    summary.lines(if args.dry_run { "Would store" } else { "Stored" }).iter().for_each(terminal::note);
    summary.outcome().map(|()| ExitCode::SUCCESS)
}

/// Stores all that can be read of the sources, and compacts it so that queries are plain scans.
pub async fn store(
    sources: Vec<Source>,
    names: Names,
    tools: &[PathBuf],
    context: &Context,
) -> anyhow::Result<Summary> {
    let store = context.store().await?;
    let collector = context.collector(&store, tools).await?;
    let (threads, runtime) = (pass::threads_for(&sources), Handle::current());
    let sink = || Batches::new(&collector, store.writer(), runtime.clone());
    let mut summary = block_in_place(|| pass::read_all(sources, names, &collector, threads, sink))?;
    if summary.stored() + summary.forgotten() > 0 {
        let _spinner = pass::spinner("Assembling runs");
        let compacted =
            store.compact_for(callgauge_store::Occasion::AfterWrite, callgauge_analyzer::deriver(), Time::now()).await;
        summary.expired = compacted.context("the spans are stored, but could not be compacted")?.rows_expired;
    }
    Ok(summary)
}

/// Gathers what one thread reads into large batches, since each costs a file and an fsync.
struct Batches<'a> {
    collector: &'a Collector,
    writer: Writer,
    runtime: Handle,
    batch: Batch,
    receipts: Vec<Receipt>,
}

impl<'a> Batches<'a> {
    const ROWS: usize = 16_384;
    /// The most catalogue entries in a batch. Definitions come again with every request until they are stored, and are
    /// far larger than rows.
    const ENTRIES: usize = 2_048;

    fn new(collector: &'a Collector, writer: Writer, runtime: Handle) -> Self {
        Self { collector, writer, runtime, batch: Batch::default(), receipts: Vec::new() }
    }
}

impl Sink for Batches<'_> {
    fn writer(&self) -> &Writer {
        &self.writer
    }

    fn take(&mut self, Judgement { batch, receipt, .. }: Judgement) -> anyhow::Result<()> {
        self.receipts.extend((!batch.entries.is_empty()).then_some(receipt));
        self.batch.evidence.append(batch.evidence);
        self.batch.entries.extend(batch.entries);
        if self.batch.evidence.len() >= Self::ROWS || self.batch.entries.len() >= Self::ENTRIES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        if !self.batch.is_empty() {
            let written = self.runtime.block_on(self.writer.append(std::mem::take(&mut self.batch)));
            written.context("the import stopped part way, and can safely be run again")?;
            self.receipts.drain(..).for_each(|receipt| self.collector.stored(receipt));
        }
        Ok(())
    }
}

async fn dry_run(sources: Vec<Source>, names: Names, tools: &[PathBuf], context: &Context) -> anyhow::Result<Summary> {
    let store = context.store().await?;
    let collector =
        context.collector_with(&store, &context.tool_lists(tools)?, &key_at_hand(&store, context).await?).await?;
    // One thread keeps the files' order.
    block_in_place(|| pass::read_all(sources, names, &collector, 1, || Printer(&collector, store.writer())))
}

/// The key that an import would use. If the store has none yet, this gives a throwaway key.
async fn key_at_hand(store: &Store, context: &Context) -> anyhow::Result<HashKey> {
    let supplied = context.hash_key.as_deref();
    let known = store.known_keys(&[supplied]).await?.into_iter().next();
    Ok(supplied.map(HashKey::from_text).or(known).unwrap_or_else(|| {
        terminal::note("This store's hash key is not at hand or not made yet, so a real import gives other hashes.");
        HashKey::from_text(&format!("{:?}", [0, 1].map(|half| RandomState::new().hash_one(half))))
    }))
}

struct Printer<'a>(&'a Collector, Writer);

impl Sink for Printer<'_> {
    fn writer(&self) -> &Writer {
        &self.1
    }

    fn take(&mut self, Judgement { batch, receipt, .. }: Judgement) -> anyhow::Result<()> {
        let entries = batch.entries.iter().map(serde_json::to_string);
        let mut out = io::BufWriter::new(io::stdout().lock());
        for line in entries.chain(batch.evidence.decode()?.iter().map(serde_json::to_string)) {
            writeln!(out, "{}", line?)?;
        }
        self.0.stored(receipt);
        Ok(out.flush()?)
    }
}
