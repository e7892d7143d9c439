use std::process::ExitCode;

use callgauge_analyzer::advice::{self, Advice, Finding, Mute};
use callgauge_analyzer::{Engine, Filter};
use itertools::Itertools;

use super::filters::{Filters, note_misses};
use crate::context::Context;
use crate::terminal::{self, Format, Markup, Page, Tone};

/// How many findings are shown unless all are asked for.
pub const ON_A_SCREEN: usize = 5;

/// Rank the changes that would save the most runs and tokens
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge advise --since 7d --environment production
  callgauge advise tighten-schema:refund_order.reason --format markdown
  callgauge advise --format json | jq -r '.[0].sql' | callgauge sql -f -")]
pub struct Args {
    /// Show only this finding, or this pattern's, with its SQL
    #[arg(value_name = "ID|PATTERN")]
    only: Option<String>,
    /// Show every finding in full with its SQL, resolved and muted ones too
    #[arg(long)]
    all: bool,
    /// Leave out a finding, as `mute` under [advice] does: its id, PATTERN:TOOL or PATTERN
    #[arg(long, value_name = "ID", value_parser = |id: &str| Mute::try_from(id.to_owned()))]
    mute: Vec<Mute>,
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, mut context: Context) -> anyhow::Result<ExitCode> {
    context.config.advice.mute.extend(args.mute);
    let only = args.only.as_deref().map(|id| advice::Pattern::named(id).map(|pattern| (id, pattern))).transpose()?;
    let (filter, engine) = (args.filters.filter()?, context.engine().await?);
    let advice = advice_for(&context, &engine, &filter).await?;
    note_misses(&filter, &engine, advice.runs > 0 && filter.tool.is_empty()).await?;

    let picked = match only {
        Some((id, pattern)) if !id.contains([':', '/']) => {
            advice.all().filter(|one| one.pattern == pattern.id).collect()
        }
        Some((id, _)) => {
            let nearest = || callgauge_analyzer::did_you_mean(id, advice.all().map(|finding| finding.id.as_str()));
            vec![advice.finding(id).ok_or_else(|| anyhow::anyhow!("there is no finding `{id}`{}", nearest()))?]
        }
        None if args.all => advice.all().collect(),
        None => advice.findings.iter().collect_vec(),
    };
    let Some(markup) = args.format.markup() else {
        terminal::note(advice.summary());
        terminal::print_json(&picked)?;
        return Ok(ExitCode::SUCCESS);
    };
    let mut page = Page::new(markup);
    match only {
        Some((_, pattern)) if picked.is_empty() => {
            page.paragraph(Tone::Plain, &format!("No finding of {}.", pattern.id))
        }
        Some(_) => picked.iter().for_each(|finding| ticket(&mut page, None, finding, true)),
        None => everything(&mut page, &advice, args.all),
    }
    terminal::print(page)?;
    Ok(ExitCode::SUCCESS)
}

pub async fn advice_for(context: &Context, engine: &Engine, filter: &Filter) -> anyhow::Result<Advice> {
    Ok(advice::advise(engine, filter, &context.config.advice, context.config.trace_url.as_deref()).await?)
}

/// The end of the report: the first `shown` findings, and the change for each.
pub fn brief(page: &mut Page, advice: &Advice, shown: usize) {
    early_failures(page, advice);
    page.heading("What to fix next");
    for (rank, finding) in (1..).zip(&advice.findings).take(shown) {
        page.item(&format!("{rank}. "), tone(finding), &title(finding));
        page.item("   ", Tone::Plain, &format!("{} ({})", finding.change, finding.pattern));
    }
    let more = match advice.findings.len().saturating_sub(shown) {
        _ if advice.findings.is_empty() => advice.summary(),
        0 => "`callgauge advise` has the evidence.".to_owned(),
        more => format!("`callgauge advise --all` has {more} more."),
    };
    let has_estimates = advice.findings.iter().take(shown).any(|finding| finding.runs_lost.is_some());
    let caveat = if has_estimates { " Runs lost are an association, not proof." } else { "" };
    page.paragraph(Tone::Faint, &format!("{more}{caveat}"));
}

fn early_failures(page: &mut Page, advice: &Advice) {
    if !advice.early_failures.is_empty() {
        page.heading("What has failed so far");
    }
    for failure in &advice.early_failures {
        page.item("- ", Tone::Strong, &failure.headline);
        if let Some((change, pattern)) = failure.change.zip(failure.pattern) {
            page.item("  ", Tone::Plain, &format!("The usual fix: {change} ({pattern})"));
        }
        page.item("  ", Tone::Faint, &format!("`callgauge show {}` lists the calls of one such run.", failure.run_id));
    }
}

fn tone(finding: &Finding) -> Tone {
    if finding.safety { Tone::Warning } else { Tone::Strong }
}

fn title(finding: &Finding) -> String {
    format!("{}{}", if finding.safety { "Safety: " } else { "" }, finding.headline)
}

fn everything(page: &mut Page, advice: &Advice, all: bool) {
    let shown = if all { usize::MAX } else { ON_A_SCREEN };
    early_failures(page, advice);
    if !advice.findings.is_empty() && page.markup() == Markup::Terminal {
        page.heading("What to fix next");
    }
    for (rank, finding) in (1..).zip(&advice.findings).take(shown) {
        ticket(page, Some(rank), finding, all || page.markup() == Markup::Markdown);
    }
    page.gap();
    page.paragraph(Tone::Plain, &advice.summary());
    if let more @ 1.. = advice.findings.len().saturating_sub(shown) {
        page.paragraph(Tone::Plain, &format!("`callgauge advise --all` has {more} more."));
    }
    if !all && !advice.findings.is_empty() && page.markup() == Markup::Terminal {
        page.paragraph(
            Tone::Faint,
            "`callgauge advise ID` adds a finding's SQL; `callgauge explain ID` its background.",
        );
    }
    for (title, findings) in [("Resolved", &advice.resolved), ("Muted", &advice.muted)] {
        if !findings.is_empty() {
            page.heading(title);
        }
        for Finding { id, last_seen, .. } in findings {
            page.item("- ", Tone::Plain, &format!("{id}, last seen {last_seen}"));
        }
    }
}

/// In Markdown it is a section that stands by itself, to paste into a ticket.
fn ticket(page: &mut Page, rank: Option<usize>, finding: &Finding, with_sql: bool) {
    let is_markdown = page.markup() == Markup::Markdown;
    let line = |page: &mut Page, tone, label: &str, text: &str| {
        page.item(&if is_markdown { format!("**{label}** ") } else { format!("   {label:<10}") }, tone, text);
    };
    let rank = rank.map(|rank| format!("{rank}. ")).unwrap_or_default();
    page.gap();
    if is_markdown {
        page.heading(&format!("{rank}{}", title(finding)));
        finding.evidence.iter().for_each(|sentence| page.item("- ", Tone::Plain, sentence));
    } else {
        page.item(&rank, tone(finding), &title(finding));
        line(page, Tone::Plain, "Evidence:", &finding.evidence.join(" "));
    }
    line(page, Tone::Accent, "Change:", &finding.change);
    if let Some(schema) = &finding.schema {
        page.code(&format!("{schema:#}"));
    }
    line(page, Tone::Plain, "Watch:", finding.metric);
    if !finding.symptoms.is_empty() {
        line(page, Tone::Plain, "Explains:", &finding.symptoms.join(", "));
    }
    let example = |example: &advice::Example| {
        let team = example.team.as_ref().map(|team| format!(" in team {team}")).unwrap_or_default();
        let url = example.url.as_ref().map(|url| format!(" ({url})")).unwrap_or_default();
        format!("{}{team}{url}", example.run_id)
    };
    line(page, Tone::Plain, "Runs:", &finding.examples.iter().map(example).join(", "));
    line(page, Tone::Faint, "Id:", &format!("{}, last seen {}", finding.id, finding.last_seen));
    if with_sql {
        line(
            page,
            Tone::Faint,
            "Query:",
            "`callgauge sql` gives its figures with this, and `callgauge show RUN` a run.",
        );
        page.code(&finding.sql);
    }
    page.gap();
}
