//! What to fix next.

use callgauge_analyzer::advice::{Advice, EarlyFailure, Finding};
use callgauge_analyzer::metrics::Dimension;
use callgauge_analyzer::services::Services;
use callgauge_analyzer::text::{count, counted, plain, plain_lines};
use maud::{Markup, html};

use super::address::Links;
use super::parts::{self, badge, empty, from_rfc3339, link, minute, name, prose, run_name, service, trace_link};

const TITLE: &str = "What to fix next";
/// The others are folded away.
const SHOWN: usize = 5;

pub fn section(Services { rows, advice, .. }: &Services, links: &Links) -> Markup {
    if let ([row], [advice]) = (&rows[..], &advice[..]) {
        let ranking = html! { @if !advice.findings.is_empty() { (advice.summary()) } };
        return parts::section(TITLE, ranking, list(advice, row.key(&Dimension::Team), links));
    }
    let body = html! {
        @for (row, advice) in rows.iter().zip(advice) {
            @let (team, own) = (row.key(&Dimension::Team), row.key(&Dimension::Service));
            @let links = &links.within(&[("team", team), ("service", own)]);
            h3.service {
                @if team.is_some() { (name(team)) " / " }
                (link(links.narrowed("service", own), service(own))) " " span.faint { (counted(row.numbers.runs, "run")) }
            }
            (list(advice, team, links))
        }
    };
    let aside = html! {
        "Each service's own findings, the most harmful first."
        @if rows.len() > advice.len() {
            " These are the busiest " (advice.len()) " of " (count(rows.len() as u64)) ". Filter by a service for its own."
        }
    };
    parts::section(TITLE, aside, body)
}

/// A file folds nothing away, so that all of it is printed.
fn list(advice: &Advice, team: Option<&str>, links: &Links) -> Markup {
    let is_file = links.here().is_none();
    let (first, rest) = advice.findings.split_at(advice.findings.len().min(SHOWN));
    let card = |findings: &[Finding], ranked_from: Option<usize>| {
        html! {
            div.card {
                @for (place, one) in findings.iter().enumerate() {
                    (finding(one, ranked_from.map(|first| first + place), links))
                }
            }
        }
    };
    let folded =
        [("More", rest, Some(SHOWN + 1)), ("Resolved", &advice.resolved, None), ("Muted", &advice.muted, None)];
    html! {
        @if first.is_empty() { (empty(&advice.summary())) } @else { (card(first, Some(1))) }
        @if !advice.early_failures.is_empty() {
            ul.card.failures.early { @for failure in &advice.early_failures { (early(failure, team, links)) } }
        }
        @for (title, findings, ranked_from) in folded.into_iter().filter(|(_, findings, _)| !findings.is_empty()) {
            details.folded open[is_file || (first.is_empty() && title == "Resolved")] {
                summary { span.more { (title) ": " (counted(findings.len() as u64, "finding")) } }
                (card(findings, ranked_from))
            }
        }
    }
}

/// A failure among runs that are too few for findings.
fn early(EarlyFailure { headline, change, run_id, .. }: &EarlyFailure, team: Option<&str>, links: &Links) -> Markup {
    html! {
        li {
            p.headline { (plain(headline)) }
            p.faint { @if let Some(change) = change { (change) " " } "See run " (link(links.run(run_id, team), run_name(run_id))) }
        }
    }
}

fn finding(finding: &Finding, rank: Option<usize>, links: &Links) -> Markup {
    html! {
        details.finding open[links.here().is_none()] {
            summary {
                span.rank { @if let Some(rank) = rank { (rank) } }
                span.headline { @if finding.safety { (badge("bad", "safety")) " " } (plain(&finding.headline)) }
            }
            div.pair {
                div {
                    h4 { "Evidence" }
                    ul { @for sentence in &finding.evidence { li { (prose(sentence)) } } }
                    @if !finding.examples.is_empty() {
                        h4 { "Example runs" }
                        ul.examples {
                            @for example in &finding.examples {
                                li {
                                    (link(links.run(&example.run_id, example.team.as_deref()), run_name(&example.run_id))) " "
                                    (trace_link(example.url.as_deref(), "trace"))
                                }
                            }
                        }
                    }
                    @if let Some(tool) = links.narrowed("tool", finding.tool.as_deref()) {
                        p { a.onward href=(tool) { (name(finding.tool.as_deref())) " in depth" } }
                    }
                }
                div {
                    h4 { "The fix" }
                    p { (prose(&finding.change)) }
                    @if let Some(schema) = &finding.schema { pre { (plain_lines(&format!("{schema:#}"))) } }
                    p.faint { "Should move: " (prose(finding.metric)) "." }
                }
            }
            details.source {
                summary {
                    (name(Some(&finding.id)))
                    @if let Some(time) = from_rfc3339(&finding.last_seen) { " · last seen " (minute(time)) }
                    " · " span.more { "SQL" }
                }
                pre { (plain_lines(&finding.sql)) }
            }
        }
    }
}
