//! The example agent's command line, which sends its traces to a collector or writes them to files.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use clap::Parser;
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanExporter;
use prost::Message;

use crate::{Batch, Detail, Plan, Release, bundle};

/// A support agent with real tools and a scripted model. The same options give the same traces.
#[derive(Parser)]
#[command(name = "example-agent", version)]
pub enum Command {
    /// Export to an OTLP collector
    Send {
        /// Such as http://127.0.0.1:4318/v1/traces, or with --grpc http://127.0.0.1:4317
        url: String,
        /// Use OTLP/gRPC instead of OTLP/HTTP
        #[arg(long)]
        grpc: bool,
        #[command(flatten)]
        traffic: Traffic,
    },
    /// Write an OTLP request a file into an empty folder
    Write {
        folder: PathBuf,
        /// Write OTLP/JSON instead of protobuf
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        traffic: Traffic,
    },
    /// Write a version's tool definitions to a file, to edit and pass as --tools
    Tools {
        file: PathBuf,
        #[arg(long, default_value = bundle::BEFORE)]
        version: Release,
    },
    /// Record the runs that `callgauge demo` shows
    Bundle { folder: PathBuf },
}

#[derive(clap::Args)]
pub struct Traffic {
    /// Runs in all, of about four calls each
    #[arg(long, default_value_t = 600)]
    runs: u32,
    /// The versions that are live in turn: 1.x has badly designed tools, 2.x took the advice
    #[arg(long, value_delimiter = ',', default_values = [bundle::BEFORE, bundle::AFTER])]
    versions: Vec<Release>,
    /// Offer the model the definitions in this file, in place of each version's own
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// Spread the runs over this many days
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u64).range(1..=3650))]
    days: u64,
    /// When those days end, in RFC 3339 [default: a minute ago]
    #[arg(long)]
    end: Option<DateTime<Utc>>,
    /// Decides the ids too: runs sent again with the same seed count as resends
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Leave out the messages
    #[arg(long)]
    lean: bool,
    /// About this many spans a request
    #[arg(long, default_value_t = 512)]
    batch: usize,
    /// Write each run's ground truth here, for `callgauge label`
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

impl Traffic {
    /// Hands each batch to `export`, and prints the totals as JSON.
    fn play(mut self, output: &mut impl Write, mut export: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        if let Some(path) = &self.tools {
            let mut redefine = || {
                let definitions = std::fs::read_to_string(path)?;
                self.versions.iter_mut().try_for_each(|release| release.redefine(&definitions))
            };
            redefine().with_context(|| format!("cannot take the tools from {}", path.display()))?;
        }
        let plan = Plan {
            seed: self.seed,
            releases: self.versions,
            runs: self.runs,
            end: self.end.map_or_else(|| SystemTime::now() - Duration::from_mins(1), Into::into),
            period: Duration::from_hours(24 * self.days),
            detail: if self.lean { Detail::Lean } else { Detail::Full },
            batch_spans: self.batch,
        };
        let create = |path: PathBuf| File::create(&path).with_context(|| format!("cannot write {}", path.display()));
        let mut labels = self.labels.map(create).transpose()?.map(BufWriter::new);
        let (mut calls, mut spans) = (0, 0);
        for batch in plan.batches() {
            calls += batch.calls;
            spans += batch.spans.len();
            if let Some(labels) = &mut labels {
                batch.write_labels(labels)?;
            }
            export(batch)?;
        }
        labels.as_mut().map(Write::flush).transpose()?;
        Ok(writeln!(output, "{}", serde_json::json!({"runs": plan.runs, "calls": calls, "spans": spans}))?)
    }
}

fn send(url: &str, grpc: bool, traffic: Traffic, output: &mut impl Write) -> Result<()> {
    // The gRPC client needs a runtime at hand, and the HTTP client blocks, so it must not run inside one.
    let runtime = tokio::runtime::Runtime::new()?;
    let _at_hand = runtime.enter();
    let builder = opentelemetry_otlp::SpanExporter::builder();
    let mut exporter = match grpc {
        true => builder.with_tonic().with_endpoint(url).build()?,
        false => builder.with_http().with_endpoint(url).build()?,
    };
    traffic.play(output, |batch| {
        exporter.set_resource(&Resource::builder_empty().with_attributes(batch.resource).build());
        futures::executor::block_on(exporter.export(batch.spans)).with_context(|| format!("cannot export to {url}"))
    })
}

fn write(folder: &Path, json: bool, traffic: Traffic, output: &mut impl Write) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    ensure!(folder.read_dir()?.next().is_none(), "{} is not empty", folder.display());
    let mut number = 0;
    traffic.play(output, |batch| {
        number += 1;
        let request = batch.into_request();
        let (extension, body) =
            if json { ("json", serde_json::to_vec(&request)?) } else { ("pb", request.encode_to_vec()) };
        let path = folder.join(format!("{number:06}.{extension}"));
        std::fs::write(&path, body).with_context(|| format!("cannot write {}", path.display()))
    })
}

impl Command {
    pub fn run(self, output: &mut impl Write) -> Result<()> {
        match self {
            Self::Send { url, grpc, traffic } => send(&url, grpc, traffic, output),
            Self::Write { folder, json, traffic } => write(&folder, json, traffic, output),
            Self::Tools { file, version } => {
                std::fs::write(&file, &version.tools.source).with_context(|| format!("cannot write {}", file.display()))
            }
            Self::Bundle { folder } => bundle::record(&folder),
        }
    }
}
