use std::process::ExitCode;

use callgauge_analyzer::metrics;
use callgauge_analyzer::text::count;
use itertools::Itertools;

use super::filters::{Filters, note_misses};
use crate::context::Context;
use crate::terminal::{self, Format, Page, Tone};

/// Break down what was wrong with calls' arguments, with the recovery that followed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge rejections
  callgauge rejections --tool refund_order --by parameter,expected,got
  callgauge rejections --by version,rule --since 7d")]
pub struct Args {
    /// Any of tool, parameter, rule, layer, expected, got, value, outcome, definition_hash, server, agent, model, environment,
    /// service, version, task and day [default: tool,parameter,rule,layer, and value where `keep_parameters` kept any]
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    by: Vec<String>,
    /// Show only the commonest [default: 50 in a table, all in JSON]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let by = args.by.iter().map(|column| column.trim().to_lowercase()).unique().collect_vec();
    let mut by = by.iter().map(String::as_str).collect_vec();
    let filter = args.filters.filter()?;
    let engine = context.engine().await?;
    if by.is_empty() {
        let kept =
            metrics::rejections(&engine, &filter, &["value"]).await?.iter().any(|share| share.key("value").is_some());
        by = ["tool", "parameter", "rule", "layer"].into_iter().chain(kept.then_some("value")).collect();
    }
    let shares = metrics::rejections(&engine, &filter, &by).await?;
    note_misses(&filter, &engine, !shares.is_empty()).await?;

    let limit = args.limit.unwrap_or(if args.format == Format::Json { usize::MAX } else { 50 });
    let (shown, rest) = shares.split_at(limit.min(shares.len()));
    let Some(markup) = args.format.markup() else {
        terminal::print_json(&shown)?;
        return Ok(ExitCode::SUCCESS);
    };
    let mut page = Page::new(markup);
    match shares.is_empty() {
        true => page.paragraph(Tone::Plain, "No rejections."),
        false => page.table(terminal::report::shares(&by, shown, 60)),
    }
    if !rest.is_empty() {
        page.paragraph(Tone::Faint, &format!("and {} more: raise --limit", count(rest.len() as u64)));
    }
    terminal::print(page)?;
    Ok(ExitCode::SUCCESS)
}
