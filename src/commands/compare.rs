use std::process::ExitCode;

use callgauge_analyzer::compare::Comparison;
use callgauge_analyzer::{Error, parse_condition};

use super::filters::Filters;
use crate::context::Context;
use crate::terminal::{self, Format, Markup, Page};

/// Tell whether a change helped: two slices of runs, overall, by tool and by finding
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge compare --baseline \"version = '1.4'\" --candidate \"version = '1.5'\"
  callgauge compare --baseline \"time < '2026-10-01'\" --candidate \"time >= '2026-10-01'\" --since 30d
  callgauge compare --baseline \"model = 'a'\" --candidate \"model = 'b'\" --format json | jq .recovery")]
pub struct Args {
    /// The runs before the change: a SQL condition on the table `runs`
    #[arg(long, value_name = "SQL", value_parser = parse_condition)]
    baseline: String,
    /// The runs after it
    #[arg(long, value_name = "SQL", value_parser = parse_condition)]
    candidate: String,
    /// Show every tool and finding, and not only the first few
    #[arg(long)]
    full: bool,
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let (filter, engine) = (args.filters.filter()?, context.engine().await?);
    let (baseline, candidate) = (filter.and(&args.baseline), filter.and(&args.candidate));
    let comparison = match Comparison::new(&engine, &baseline, &candidate, &context.config.advice).await {
        Err(error @ Error::Parameter { .. }) => anyhow::bail!("--{error}"),
        compared => compared?,
    };
    let Some(markup) = args.format.markup() else {
        comparison.warnings.iter().for_each(terminal::note);
        terminal::print_json(&comparison)?;
        return Ok(ExitCode::SUCCESS);
    };
    let (mut page, full) = (Page::new(markup), args.full || markup == Markup::Markdown);
    terminal::comparison::overall(&mut page, &comparison, [&args.baseline, &args.candidate]);
    terminal::comparison::regressions(&mut page, &comparison, full);
    terminal::comparison::by_tool(&mut page, &comparison, full);
    terminal::comparison::by_finding(&mut page, &comparison, full);
    terminal::print(page)?;
    Ok(ExitCode::SUCCESS)
}
