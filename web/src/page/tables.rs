//! The report's tables.

use itertools::Itertools;
use maud::{Markup, html};

use super::address::{Links, View};
use super::parts::{bar, empty, link, name, nothing, rate, section, table, words};
use callgauge_analyzer::compare::Number;
use callgauge_analyzer::metrics::{Dimension, Share};
use callgauge_analyzer::report::Report;
use callgauge_analyzer::text::{count, percent, plain, shortened};

const MOST_GROUPS: usize = 100;

pub fn groups(report: &Report, links: &Links) -> Markup {
    let Report { by, groups, numbers: whole, .. } = report;
    let by_tool = by.contains(&Dimension::Tool);
    let title = match by[..] {
        [Dimension::Tool] => "Tools".into(),
        _ => format!("By {}", by.iter().map(|dimension| dimension.name()).join(" and ")),
    };
    if groups.is_empty() {
        return section(&title, html! {}, empty("These runs called no tool."));
    }
    // A tool has no selection accuracy of its own, only that of the runs that called it.
    let is_shown =
        |number: &Number| whole.rate(*number).total > 0 && !(by_tool && *number == Number::SelectionAccuracy);
    let shown = Number::ALL.iter().copied().filter(is_shown).collect_vec();
    let most = groups.iter().map(|group| group.numbers.calls).max().unwrap_or_default().max(1);
    let head = html! {
        @for dimension in by { th { (dimension.name()) } }
        th.number { "Calls" } td.track {} th.number { "Runs" } th.rate { "Failed" }
        @for number in &shown {
            th.rate { @if by_tool && *number == Number::TaskSuccess { "Its runs' success" } @else { (number.title()) } }
        }
    };
    let rows = html! {
        @for group in groups.iter().take(MOST_GROUPS) {
            @let numbers = &group.numbers;
            tr {
                @for dimension in by {
                    @let value = group.key(dimension);
                    th scope="row" { (link(links.narrowed(dimension.name(), value), name(value))) }
                }
                td.number { (count(numbers.calls)) }
                td.track { (bar(0.0, numbers.calls as f64 / most as f64)) }
                td.number { (count(numbers.runs)) }
                td.number { (rate(&numbers.failure_rate, None)) }
                @for number in &shown { td.number { (rate(numbers.rate(*number), whole.rate(*number).rate)) } }
            }
        }
    };
    let aside = html! {
        @if groups.len() > MOST_GROUPS { "The first " (MOST_GROUPS) " of " (count(groups.len() as u64)) ". " }
        "A marked rate is clearly below the whole."
    };
    section(&title, aside, table(&title, head, rows))
}

/// Groups of rejections or failures: the cells that `keys` gives, then how many there are and what recovery followed.
pub fn shares(label: &str, titles: &[&str], shares: &[Share], keys: impl Fn(&Share) -> Markup) -> Markup {
    let head = html! {
        @for title in titles { th { (title) } }
        th.number { "Count" } th.number { "Share" } td.track {} th.rate { "Recovery" }
    };
    let rows = html! {
        @for share in shares {
            tr {
                (keys(share))
                td.number { (count(share.count)) }
                td.number { (percent(share.share, 0)) }
                td.track { (bar(0.0, share.share)) }
                td.number { (rate(&share.recovery, None)) }
            }
        }
    };
    table(label, head, rows)
}

pub fn term(share: &Share, column: &str) -> Markup {
    share.key(column).map_or_else(nothing, |term| html! { (words(term)) })
}

pub fn rejections(report: &Report, links: &Links) -> Markup {
    if report.rejections.is_empty() {
        return section("Rejections", html! {}, empty("No call is known to have had its arguments rejected."));
    }
    let keys = |share: &Share| {
        let (tool, parameter) = (share.key("tool"), share.key("parameter"));
        let runs = links.to(View::Runs, &[("tool", tool), ("parameter", parameter), ("with", Some("rejection"))]);
        html! {
            th scope="row" { (link(links.narrowed("tool", tool), name(tool))) }
            td { (link(runs, parameter.map_or(html! { "none named" }, |parameter| name(Some(parameter))))) }
            td { (term(share, "rule")) }
            td.text title=[share.key("expected").map(plain)] {
                (name(share.key("expected").map(|expected| shortened(expected, 60)).as_deref()))
            }
        }
    };
    let aside = html! {
        "The commonest faults in arguments." @if links.are_served() { " A parameter leads to its runs." }
    };
    let titles = ["Tool", "Parameter", "Rule", "Expected"];
    section("Rejections", aside, shares("Rejections", &titles, &report.rejections, keys))
}

pub fn failures(report: &Report, links: &Links) -> Markup {
    if report.numbers.failures == 0 {
        return html! {};
    }
    let split = |title: &str, column: &str, failures: &[Share]| {
        shares(title, &[title], failures, |share| html! { th scope="row" { (term(share, column)) } })
    };
    let body = html! {
        div.pair {
            (split("What would help", "recoverability", &report.by_recoverability))
            (split("What the model did", "reaction", &report.by_reaction))
        }
    };
    let runs = links.to(View::Runs, &[("with", Some("failure"))]);
    section("Failed calls", html! { @if let Some(runs) = runs { a.onward href=(runs) { "Runs with one" } } }, body)
}

pub fn confusions(report: &Report, links: &Links) -> Markup {
    if report.confusions.is_empty() {
        return html! {};
    }
    let head = html! { th { "Expected" } th { "Called instead" } th.number { "Runs" } };
    let rows = html! {
        @for pair in &report.confusions {
            tr {
                @for tool in [&pair.missed, &pair.wrong] {
                    td { (link(links.narrowed("tool", Some(tool)), name(Some(tool)))) }
                }
                td.number { (count(pair.runs)) }
            }
        }
    };
    section("Confused tools", html! {}, html! { div.pair { (table("Confused tools", head, rows)) } })
}
