use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;
use callgauge_analyzer::check::{Baseline, Checked, FailOn, Gates, Limit, Margin, Status, parse_share};
use callgauge_analyzer::text::{count, counted};
use itertools::Itertools;

use super::filters::{Filters, note_misses};
use crate::context::Context;
use crate::terminal::{self, Format, Markup, Page, Tone};

/// How many details of each gate are shown. JSON and JUnit XML have them all.
const DETAILS_ON_A_PAGE: usize = 10;

/// Gate a build: limits, no regression against a baseline, no unwanted finding, call sequences against labels
///
/// Exits with 1 if a gate fails, and with 2 if there is too little data to tell. With no gate given, it checks sequences.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge check --min recovery=0.6 --max failure_rate=10% --version 1.5
  callgauge check --fail-on safety --fail-on tighten-schema:refund_order
  callgauge check --save-baseline baseline.json --version 1.4
  callgauge check --baseline baseline.json --sequences --junit gates.xml --version 1.5")]
pub struct Args {
    /// A floor for argument_validity, recovery, selection_accuracy, task_success, pass^K or another rate of the report
    #[arg(long, value_name = "NUMBER=SHARE", value_parser = Limit::min)]
    min: Vec<Limit>,
    /// A ceiling for failure_rate or unrecovered_per_100_runs
    #[arg(long, value_name = "NUMBER=VALUE", value_parser = Limit::max)]
    max: Vec<Limit>,
    /// Fail if a number or a tool is worse than in this file, or one of its tasks has no run
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How much worse the shares may be, or one measure, as in latency=200% [default: 0.05 for the four numbers]
    #[arg(long, value_name = "[MEASURE=]SHARE", requires = "baseline")]
    margin: Vec<Margin>,
    /// Save these runs as the baseline, if every gate passes
    #[arg(long, value_name = "FILE")]
    save_baseline: Option<PathBuf>,
    /// Fail on an open finding of this pattern or with this id, or with `safety` on any safety finding
    #[arg(long, value_name = "PATTERN_OR_ID", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// Hold all runs, or this share, to their labels' expected_calls and forbidden_tools, and to their injected faults
    #[arg(long, value_name = "SHARE", num_args = 0..=1, default_missing_value = "1", value_parser = parse_share)]
    sequences: Option<f64>,
    /// The least total (calls, first failures or runs) on which a number is judged
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    min_trials: u64,
    /// Also write the gates as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write them as Markdown, for a pull request or a job's summary
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let limits = [args.min, args.max].concat();
    let has_no_gate =
        limits.is_empty() && args.fail_on.is_empty() && args.baseline.is_none() && args.save_baseline.is_none();
    let gates = Gates {
        limits,
        baseline: args.baseline.as_deref().map(read_baseline).transpose()?,
        margins: args.margin,
        sequences: args.sequences.or(has_no_gate.then_some(1.0)),
        fail_on: args.fail_on,
        advice: context.config.advice.clone(),
        min_trials: args.min_trials,
    };
    let (filter, engine) = (args.filters.filter()?, context.engine().await?);
    let checked = gates.check(&engine, &filter).await?;
    if checked.runs > 0 {
        note_misses(&filter, &engine, true).await?;
    }

    for (path, text) in [(args.junit, checked.junit()), (args.markdown, page(&checked, Markup::Markdown).to_string())] {
        path.iter().try_for_each(|path| terminal::save(path, &text))?;
    }
    match args.save_baseline {
        Some(path) if checked.status == Status::Passed => {
            terminal::save_json(&path, &Baseline::of(&engine, &filter).await?)?;
            terminal::note(format_args!("Saved {} as the baseline {}.", counted(checked.runs, "run"), path.display()));
        }
        Some(path) => terminal::note(format_args!("{} was not saved, as not every gate passed.", path.display())),
        None => {}
    }
    let printed = match args.format.markup() {
        Some(_) if checked.gates.is_empty() => Ok(()),
        Some(markup) => terminal::print(page(&checked, markup)),
        None => terminal::print_json(&checked),
    };
    // A failed gate is reported before any error of printing, because a closed pipe ends a command with 0.
    match checked.status {
        Status::Failed => Ok(ExitCode::FAILURE),
        Status::Undecided => {
            let undecided = checked.gates.iter().filter(|gate| gate.status == Status::Undecided);
            let hint = if has_no_gate && checked.runs > 0 { "; give a gate, such as --min recovery=0.6" } else { "" };
            anyhow::bail!("cannot decide: {}{hint}", undecided.map(|gate| &gate.message).join("; "))
        }
        Status::Passed | Status::Skipped => Ok(printed.map(|()| ExitCode::SUCCESS)?),
    }
}

fn read_baseline(path: &Path) -> anyhow::Result<Baseline> {
    let read = || Baseline::parse(&std::fs::read_to_string(path)?).map_err(anyhow::Error::msg);
    read().with_context(|| format!("cannot read the baseline {}", path.display()))
}

fn page(checked: &Checked, markup: Markup) -> Page {
    let mut page = Page::new(markup);
    let statuses = checked.gates.iter().map(|gate| gate.status).sorted().rev().dedup_with_count();
    let statuses = statuses.map(|(gates, status)| format!("{gates} {status}")).join(", ");
    page.heading(&format!(
        "{} on {}: {statuses}",
        counted(checked.gates.len() as u64, "gate"),
        counted(checked.runs, "run")
    ));
    page.gap();
    for gate in &checked.gates {
        let (word, tone) = match gate.status {
            Status::Failed => ("FAILED", Tone::Warning),
            Status::Undecided => ("UNDECIDED", Tone::Warning),
            Status::Passed => ("passed", Tone::Plain),
            Status::Skipped => ("skipped", Tone::Faint),
        };
        let (lead, indent) = match markup {
            Markup::Terminal => (format!("{word:<11}"), "           - "),
            Markup::Markdown => (format!("- {word}: "), "  - "),
        };
        page.item(&lead, tone, &gate.message);
        gate.details.iter().take(DETAILS_ON_A_PAGE).for_each(|detail| page.item(indent, Tone::Plain, detail));
        if let more @ 1.. = gate.details.len().saturating_sub(DETAILS_ON_A_PAGE) {
            page.item(indent, Tone::Faint, &format!("and {} more", count(more as u64)));
        }
    }
    page
}
