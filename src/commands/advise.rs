use std::process::ExitCode;

use callgauge_analyzer::advice::{self, Advice, Finding, Mute};
use callgauge_analyzer::text::counted;
use callgauge_analyzer::{Engine, Filter};
use itertools::Itertools;

use super::filters::{Filters, note_misses};
use crate::context::Context;
use crate::terminal::{self, Format, Markup, Page, Tone};

/// In a terminal, later findings get a line each.
const IN_FULL: usize = 5;

/// Rank the changes to your tools that would save the most runs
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
        Some(_) => picked.iter().for_each(|finding| ticket(&mut page, "", finding, true)),
        None => everything(&mut page, &advice, args.all || markup == Markup::Markdown),
    }
    terminal::print(page)?;
    Ok(ExitCode::SUCCESS)
}

pub async fn advice_for(context: &Context, engine: &Engine, filter: &Filter) -> anyhow::Result<Advice> {
    Ok(advice::advise(engine, filter, &context.config.advice, context.config.trace_url.as_deref()).await?)
}

/// The end of the report: the first `shown` findings of each list, and the change for each.
pub fn brief(page: &mut Page, advice: &Advice, shown: usize) {
    page.heading("What to fix next");
    let mut left_out = 0;
    for (_, findings) in lists(advice) {
        for (lead, finding) in findings.iter().take(shown) {
            let lost = finding.runs_lost.map(f64::round).filter(|&lost| lost >= 1.0 && !finding.safety);
            let lost = lost.map(|lost| format!(", about {} lost", counted(lost as u64, "run"))).unwrap_or_default();
            page.item(lead, tone(finding), &finding.headline);
            page.item("   ", Tone::Plain, &format!("{} ({}{lost})", finding.change, finding.pattern));
        }
        left_out += findings.len().saturating_sub(shown);
    }
    let more = match (advice.findings.is_empty(), left_out) {
        (true, _) => advice.summary(),
        (false, 0) => "`callgauge advise` has the evidence. Runs lost are an association, not proof.".to_owned(),
        (false, _) => format!("`callgauge advise` has {left_out} more. Runs lost are an association, not proof."),
    };
    page.paragraph(Tone::Faint, &more);
}

/// The safety findings and the others, each with what it is listed under.
fn lists(advice: &Advice) -> [(&'static str, Vec<(String, &Finding)>); 2] {
    let (safety, others): (Vec<_>, Vec<_>) = advice.findings.iter().partition(|finding| finding.safety);
    let marked = safety.into_iter().map(|finding| ("!  ".to_owned(), finding));
    let numbered = others.into_iter().zip(1..).map(|(finding, rank)| (format!("{rank}. "), finding));
    [("Safety", marked.collect()), ("What to fix next", numbered.collect())]
}

fn tone(finding: &Finding) -> Tone {
    if finding.safety { Tone::Warning } else { Tone::Strong }
}

fn everything(page: &mut Page, advice: &Advice, in_full: bool) {
    for (title, findings) in lists(advice).iter().filter(|(_, findings)| !findings.is_empty()) {
        page.heading(title);
        for (place, (lead, finding)) in findings.iter().enumerate() {
            if in_full || place < IN_FULL {
                ticket(page, lead, finding, in_full);
            } else {
                page.item(lead, Tone::Plain, &format!("{} ({})", finding.headline, finding.id));
            }
        }
    }
    page.gap();
    page.paragraph(Tone::Plain, &advice.summary());
    if !in_full && !advice.findings.is_empty() {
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

fn ticket(page: &mut Page, lead: &str, finding: &Finding, with_sql: bool) {
    let line = |page: &mut Page, tone, label: &str, text: &str| page.item(&format!("   {label:<10}"), tone, text);
    page.gap();
    page.item(lead, tone(finding), &finding.headline);
    line(page, Tone::Plain, "Evidence:", &finding.evidence.join(" "));
    line(page, Tone::Accent, "Change:", &finding.change);
    if let Some(schema) = &finding.schema {
        page.code(&format!("{schema:#}"));
    }
    line(page, Tone::Plain, "Watch:", finding.metric);
    if !finding.symptoms.is_empty() {
        line(page, Tone::Plain, "Explains:", &finding.symptoms.join(", "));
    }
    let example = |example: &advice::Example| match &example.url {
        Some(url) => format!("{} ({url})", example.run_id),
        None => example.run_id.clone(),
    };
    line(page, Tone::Plain, "Runs:", &finding.examples.iter().map(example).join(", "));
    line(page, Tone::Faint, "Id:", &format!("{}, last seen {}", finding.id, finding.last_seen));
    if with_sql {
        page.code(&finding.sql);
    }
    page.gap();
}
