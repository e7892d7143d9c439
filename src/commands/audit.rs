use std::path::PathBuf;
use std::process::ExitCode;

use callgauge_analyzer::Filter;
use callgauge_analyzer::advice::audit::{FailedCheck, Flaw, Severity, audit, definitions_seen};
use callgauge_analyzer::text::{count, counted};
use callgauge_collector::privacy::Privacy;
use callgauge_collector::schema::ToolListFile;
use callgauge_derive::tables::name;
use callgauge_store::HashKey;
use serde::Serialize;

use super::filters::Filters;
use crate::context::Context;
use crate::terminal::{self, Format, Markup, Page, Tone};

/// How many flaws of each serious check are shown, where there are more than a screen holds.
const SHOWN: usize = 3;
const SCREENFUL: usize = 25;

/// Review tool definitions, from a file or as seen in traces
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge audit tools.json
  callgauge audit tools.json --fail-on medium
  callgauge audit --service shop --tool refund_order
  callgauge audit tools.json --format json | jq '.[] | select(.check == \"missing-enum\")'")]
pub struct Args {
    /// An MCP tools/list result, or an OpenAI or Anthropic tool list [default: the definitions in the store]
    file: Option<PathBuf>,
    /// List every flaw, not only the worst of each kind
    #[arg(long)]
    all: bool,
    /// Exit with 1 if a flaw is this severe or worse: high, medium or low
    #[arg(long, value_name = "SEVERITY", value_parser = severity)]
    fail_on: Option<Severity>,
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

fn severity(text: &str) -> Result<Severity, &'static str> {
    let is_named = |severity: &Severity| name(*severity).eq_ignore_ascii_case(text.trim());
    [Severity::High, Severity::Medium, Severity::Low].into_iter().find(is_named).ok_or("expected high, medium or low")
}

#[derive(Serialize)]
struct Row<'a> {
    check: &'static str,
    severity: Severity,
    #[serde(flatten)]
    flaw: &'a Flaw,
    change: &'static str,
    pattern: &'static str,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let filter = args.filters.filter()?;
    let definitions = match &args.file {
        Some(path) => {
            anyhow::ensure!(
                filter.with_any_tool() == Filter::default(),
                "of the filters, only --tool applies to a file"
            );
            // Nothing is stored, so any key will do.
            ToolListFile::read(path)?.definitions(&Privacy::new(&context.config.privacy, &HashKey::from_text("audit")))
        }
        None => definitions_seen(&context.engine().await?, &filter).await?,
    };
    anyhow::ensure!(
        !definitions.is_empty(),
        "there are no tool definitions to audit; give a file, or record them (`callgauge explain instrument-first`)"
    );
    let names = || definitions.iter().map(|definition| definition.tool.as_str());
    if let Some(tool) = filter.tools().find(|&tool| !tool.contains(',') && !names().any(|name| name == tool)) {
        anyhow::bail!("there is no definition of `{tool}`{}", callgauge_analyzer::did_you_mean(tool, names()));
    }
    let mut groups = audit(&definitions, &context.config.tiers);
    groups.iter_mut().for_each(|group| group.flaws.retain(|flaw| filter.admits_tool(&flaw.tool)));
    groups.retain(|group| !group.flaws.is_empty());

    let printed = match args.format.markup() {
        Some(markup) => {
            let tools = names().filter(|tool| filter.admits_tool(tool)).count();
            terminal::print(page(markup, tools, &groups, args.all))
        }
        None => {
            let rows = groups.iter().flat_map(|FailedCheck { check, flaws }| {
                let (severity, change, pattern) = (check.severity, check.change, check.pattern);
                flaws.iter().map(move |flaw| Row { check: check.id, severity, flaw, change, pattern })
            });
            terminal::print_json(&Vec::from_iter(rows))
        }
    };
    // Severities sort with the worst first. The exit code is settled before printing, because a closed pipe ends a
    // command with 0.
    let failing = groups.iter().filter(|group| args.fail_on.is_some_and(|limit| group.check.severity <= limit));
    match failing.map(|group| group.flaws.len() as u64).sum() {
        0 => Ok(printed.map(|()| ExitCode::SUCCESS)?),
        flaws => {
            terminal::note(format_args!("Failed: {} as severe as --fail-on, or worse.", counted(flaws, "flaw")));
            Ok(ExitCode::FAILURE)
        }
    }
}

fn page(markup: Markup, tools: usize, groups: &[FailedCheck], all: bool) -> Page {
    let mut page = Page::new(markup);
    let flaws: usize = groups.iter().map(|group| group.flaws.len()).sum();
    let found = if flaws == 0 { "nothing to fix".to_owned() } else { counted(flaws as u64, "flaw") };
    page.heading(&format!("{}: {found}", counted(tools as u64, "tool")));
    let all = all || flaws <= SCREENFUL;
    for group @ FailedCheck { check, flaws } in groups {
        let tone = if check.severity == Severity::High { Tone::Warning } else { Tone::Strong };
        let size = counted(group.tools() as u64, "tool");
        page.gap();
        page.paragraph(tone, &format!("{} ({}, {}): {size}", check.title, check.id, name(check.severity)));
        page.item("  ", Tone::Accent, check.change);
        let shown = match check.severity {
            _ if all => flaws.len(),
            Severity::Low => 0,
            _ => SHOWN,
        };
        for Flaw { tool, parameter, detail, .. } in flaws.iter().take(shown) {
            let parameter = parameter.as_ref().map(|parameter| format!(".{parameter}")).unwrap_or_default();
            page.item("  - ", Tone::Plain, &format!("{tool}{parameter}: {detail}"));
        }
    }
    if !all {
        page.gap();
        let rest =
            format!("--all lists all {}, --tool one tool's, and --format json adds the schemas.", count(flaws as u64));
        page.paragraph(Tone::Faint, &rest);
    }
    page
}
