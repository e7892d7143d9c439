use std::process::ExitCode;

use callgauge_analyzer::advice::Pattern;

use crate::context::Context;
use crate::terminal::{self, Markup, Page, Tone};

/// Show what a pattern finds, why it matters and what to change
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge explain
  callgauge explain tighten-schema")]
pub struct Args {
    /// A pattern, or a finding's id. Without one, all patterns are listed
    pattern: Option<String>,
}

pub async fn run(args: Args, _context: Context) -> anyhow::Result<ExitCode> {
    let mut page = Page::new(Markup::Terminal);
    let title = |pattern: &Pattern| format!("{}{}", pattern.id, if pattern.safety { " (safety)" } else { "" });
    match args.pattern.as_deref().map(Pattern::named).transpose()? {
        Some(pattern) => {
            page.heading(&title(pattern));
            for (heading, text) in pattern.page() {
                page.heading(heading);
                page.item("  ", Tone::Plain, &text);
            }
        }
        None => {
            for pattern in Pattern::all() {
                page.paragraph(Tone::Strong, &title(pattern));
                page.item("  ", Tone::Plain, pattern.finds);
            }
        }
    }
    terminal::print(page)?;
    Ok(ExitCode::SUCCESS)
}
