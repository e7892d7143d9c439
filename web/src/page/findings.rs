//! What to fix next.

use maud::{Markup, html};

use super::address::Links;
use super::parts::{self, badge, empty, from_rfc3339, link, minute, name, prose, run_name, trace_link};
use callgauge_analyzer::advice::{Advice, Finding};
use callgauge_analyzer::text::{counted, plain, plain_lines};

pub fn section(advice: &Advice, links: &Links) -> Markup {
    let has_findings = !advice.findings.is_empty();
    let body = html! {
        @if has_findings {
            div.card.findings {
                @for (place, one) in advice.findings.iter().enumerate() { (finding(one, place == 0, links)) }
            }
        } @else {
            (empty(&advice.summary()))
        }
        @for (title, findings) in [("Resolved", &advice.resolved), ("Muted", &advice.muted)] {
            @if !findings.is_empty() {
                @let leads = !has_findings && title == "Resolved";
                details.past open[leads] {
                    summary { span.more { (title) ": " (counted(findings.len() as u64, "finding")) } }
                    div.card.findings { @for (place, one) in findings.iter().enumerate() { (finding(one, leads && place == 0, links)) } }
                }
            }
        }
    };
    parts::section("What to fix next", html! { @if has_findings { (advice.summary()) } }, body)
}

fn finding(finding: &Finding, open: bool, links: &Links) -> Markup {
    let lost = finding.runs_lost.map(f64::round).filter(|_| finding.runs_lost_low >= Some(1.0));
    let cost = match lost {
        Some(lost) => format!("about {} lost", counted(lost as u64, "run")),
        None => format!("in {}", counted(finding.runs_affected, "run")),
    };
    html! {
        details.finding open[open] {
            summary {
                span.headline { @if finding.safety { (badge("bad", "safety")) " " } (plain(&finding.headline)) }
                span.cost { (cost) }
            }
            div.pair {
                div {
                    h3 { "Evidence" }
                    ul { @for sentence in &finding.evidence { li { (prose(sentence)) } } }
                    @if !finding.examples.is_empty() {
                        h3 { "Example runs" }
                        ul.examples {
                            @for example in &finding.examples {
                                li {
                                    (link(links.run(&example.run_id), run_name(&example.run_id))) " "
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
                    h3 { "The fix" }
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
