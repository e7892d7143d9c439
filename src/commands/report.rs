use std::process::ExitCode;

use callgauge_analyzer::metrics::Dimension;
use callgauge_analyzer::report::Report;
use callgauge_analyzer::{Engine, Filter};
use callgauge_web::page;
use itertools::Itertools;

use super::cluster::Placement;
use super::filters::Filters;
use crate::context::Context;
use crate::terminal::{self, Markup, Page};

/// Show the four numbers, a row for each tool, the top rejections and what to fix next
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge report --since 24h --environment production
  callgauge report --by version --tool refund_order
  callgauge report --by attribute:tenant
  callgauge report --format json | jq .recovery
  callgauge report --since 7d --format html > report.html")]
pub struct Args {
    /// What the rows are: tool, server, agent, model, environment, service, version, task, prompt, day, team or attribute:KEY
    #[arg(long, default_value = "tool", value_delimiter = ',', value_name = "DIMENSION")]
    by: Vec<String>,
    /// Show every row, the breakdowns of recovery, and the related numbers
    #[arg(long)]
    full: bool,
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    pub(super) format: Format,
    #[command(flatten)]
    placement: Placement,
    #[command(flatten)]
    pub(super) filters: Filters,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
    Markdown,
    Html,
}

impl Format {
    /// `None` for those that are a whole document, to which nothing may be added.
    pub(super) fn markup(self) -> Option<Markup> {
        match self {
            Self::Table => Some(Markup::Terminal),
            Self::Markdown => Some(Markup::Markdown),
            Self::Json | Self::Html => None,
        }
    }
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let by: Vec<Dimension> = args.by.iter().map(|name| name.parse()).try_collect()?;
    let filter = args.filters.filter()?;
    let engine = args.placement.place(context.engine().await?, &Default::default()).await?;
    let config = &context.config;
    if args.format == Format::Html {
        terminal::print(page::file(&engine, &filter, &by, &config.advice, config.trace_url.as_deref()).await?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let report = Report::new(&engine, &filter, &by, &config.advice, config.trace_url.as_deref()).await?;
    let Some(markup) = args.format.markup() else {
        report.warnings.iter().for_each(terminal::note);
        terminal::print_json(&report)?;
        return Ok(ExitCode::SUCCESS);
    };
    terminal::print(written(&report, &filter, markup, args.full || markup == Markup::Markdown))?;
    Ok(ExitCode::SUCCESS)
}

/// The report as it is with no option.
pub(super) async fn screen(engine: &Engine, filter: &Filter, context: &Context) -> anyhow::Result<Page> {
    let config = &context.config;
    let report = Report::new(engine, filter, &["tool".parse()?], &config.advice, config.trace_url.as_deref()).await?;
    Ok(written(&report, filter, Markup::Terminal, false))
}

fn written(report: &Report, filter: &Filter, markup: Markup, full: bool) -> Page {
    let mut page = Page::new(markup);
    terminal::report::write(&mut page, report, filter, full);
    if report.numbers.runs > 0 {
        super::advise::brief(&mut page, &report.advice, if full { usize::MAX } else { super::advise::ON_A_SCREEN });
    }
    page
}
