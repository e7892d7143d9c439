use std::process::ExitCode;

use callgauge_analyzer::regressions::Recent;
use callgauge_analyzer::text::{count, counted, minute};
use itertools::Itertools;

use super::filters::{Filters, note_misses};
use crate::context::Context;
use crate::terminal::{self, Format, Markup, Page, Tone};

const ROWS_ON_A_SCREEN: usize = 10;

/// Show what got worse and still is, since when, and with which change
///
/// It searches the last week of runs, or from --since on, and exits with 0 whatever it finds: `check` is the gate.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge regressions
  callgauge regressions --service shop --environment production --since 30d
  callgauge regressions --format json | jq '.[] | select(.cause == null)'")]
pub struct Args {
    /// Show every regression, and not only the ten most harmful
    #[arg(long)]
    full: bool,
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let (filter, engine) = (args.filters.filter()?, context.engine().await?);
    let recent = Recent::find(&engine, &filter).await?;
    note_misses(&filter, &engine, !recent.regressions.is_empty()).await?;
    match args.format.markup() {
        Some(markup) => terminal::print(page(&recent, markup, args.full || markup == Markup::Markdown))?,
        None => {
            recent.renames.iter().for_each(|rename| terminal::note(rename.sentence()));
            terminal::print_json(&recent.regressions)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn page(recent: &Recent, markup: Markup, full: bool) -> Page {
    let (mut page, rows) = (Page::new(markup), &recent.regressions);
    let found =
        if rows.is_empty() { "Nothing is clearly worse".into() } else { counted(rows.len() as u64, "regression") };
    page.heading(&match recent.range {
        Some([from, to]) => format!("{found}, of all that changed from {} to {}", minute(from), minute(to)),
        None => "No run matches".into(),
    });
    let shown = &rows[..if full { rows.len() } else { rows.len().min(ROWS_ON_A_SCREEN) }];
    for place in shown.iter().map(|row| &row.place).unique() {
        page.heading(Some(&*place.name()).filter(|name| !name.is_empty()).unwrap_or("(no service)"));
        for (row, rank) in shown.iter().zip(1..).filter(|(row, _)| row.place == *place) {
            let lead = format!("{rank}. ");
            page.item(&lead, Tone::Warning, &row.text);
            page.item(&" ".repeat(lead.len()), Tone::Plain, &row.details());
        }
    }
    if shown.len() < rows.len() {
        page.paragraph(Tone::Faint, &format!("and {} more: add --full", count((rows.len() - shown.len()) as u64)));
    }
    for rename in &recent.renames {
        page.gap();
        page.item("! ", Tone::Accent, &rename.sentence());
    }
    page
}
