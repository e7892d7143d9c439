//! How runs end, what they cost and waste, and what came of injected faults.

use callgauge_analyzer::metrics::EndingShare;
use callgauge_analyzer::report::Report;
use callgauge_analyzer::text::{count, counted, duration, percent, rough_count, rough_money, shortened};
use maud::{Markup, Render, html};

use super::address::Links;
use super::parts::{bar, empty, facts, link, name, onward, rate, section, words};
use super::table::{Kind, Table};

/// In characters. A run's own view has the whole.
const LONGEST_TEMPLATE: usize = 100;

pub fn endings_and_waste(report: &Report, links: &Links) -> Markup {
    html! {
        div.pair.sections {
            (section("How runs end", html! {}, endings(&report.endings, links)))
            (section("Tokens, money and time", html! {}, cost(report)))
        }
    }
}

fn endings(endings: &[EndingShare], links: &Links) -> Markup {
    if endings.iter().all(|share| share.ending == "unknown") {
        return empty("The telemetry does not show how these runs ended.");
    }
    let ending = |share: &EndingShare| {
        html! {
            (link(links.runs(&[("ending", Some(&share.ending))]), words(&share.ending).render()))
            @if share.template.is_some() { div.faint { (name(share.template.as_deref().map(|text| shortened(text, LONGEST_TEMPLATE)).as_deref())) } }
        }
    };
    Table::new("How runs end", endings)
        .column(Kind::Text, "Ending", ending)
        .column(Kind::Number, "Runs", |share| count(share.runs))
        .column(Kind::Number, "Share", |share| percent(share.share, 0))
        .column(Kind::Track, "", |share| bar(0.0, share.share))
        .render()
}

fn cost(Report { numbers, failed_calls: waste, tokens, latency_ms, .. }: &Report) -> Markup {
    let figure = |text: Option<String>| text.map(|text| text.render());
    let estimated = if waste.tokens_estimated { ", estimated" } else { "" };
    let wasted = facts([
        ("Tokens wasted on failed calls", figure(Some(format!("{}{estimated}", rough_count(waste.wasted_tokens))))),
        ("Money wasted", figure(waste.wasted_cost.map(rough_money))),
    ]);
    let used = facts([
        ("Tokens a run", figure(tokens.map(|tokens| count(tokens.per_run.round() as u64)))),
        ("Tokens in", figure(tokens.map(|tokens| rough_count(tokens.input)))),
        ("Tokens out", figure(tokens.map(|tokens| rough_count(tokens.output)))),
        ("Median call", figure(latency_ms.map(|latency| duration(latency.p50)))),
        ("95th percentile", figure(latency_ms.map(|latency| duration(latency.p95)))),
    ]);
    html! {
        div.card.padded {
            @if waste.wasted_tokens == 0 {
                p.faint { "No tokens are known to have gone on failed calls." }
            } @else {
                div.large { (wasted) }
                @if waste.wasted_cost.is_none() {
                    p.note.faint { "To see this as money, give each model's price under " code { "[prices]" } "." }
                }
            }
            (used)
            @if let Some(tokens) = tokens.filter(|tokens| tokens.runs < numbers.runs) {
                p.note.faint { "The telemetry counts tokens for " (count(tokens.runs)) " of " (counted(numbers.runs, "run")) "." }
            }
        }
    }
}

pub fn faults(Report { faults, .. }: &Report, links: &Links) -> Markup {
    let Some(first) = faults.first() else { return html! {} };
    let table = Table::new("Injected faults", faults)
        .column(Kind::Word, "Fault", |row| words(&row.kind))
        .column(Kind::Word, "Tool", |row| link(links.narrowed("tool", row.tool.as_deref()), name(row.tool.as_deref())))
        .column(Kind::Number, "Faults", |row| count(row.faults));
    let table = first.rates().into_iter().enumerate().fold(table, |table, (place, (title, _))| {
        table.column(Kind::Rate, title, |row| rate(row.rates()[place].1, None))
    });
    let aside = html! { "No other figure counts these. " (onward(links.runs_with("injected_fault"), "Runs with one")) };
    section("Recovery from injected faults", aside, table.render())
}
