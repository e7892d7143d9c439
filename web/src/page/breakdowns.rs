//! What went wrong, the commonest first: errors, rejections, failed calls and confused tools.

use callgauge_analyzer::metrics::{ErrorTrend, Share};
use callgauge_analyzer::report::Report;
use callgauge_analyzer::text::{count, percent, shortened};
use maud::{Markup, Render, html};

use super::address::Links;
use super::chart::Trend;
use super::parts::{bar, empty, folded, from_millis, link, minute, name, onward, rate, section, words};
use super::table::{Kind, Table};

const ERRORS_SHOWN: usize = 8;
/// With those that are folded away. A tool's own view has its commonest.
const MOST_ERRORS: usize = 50;
/// In characters. A longer list of values is in the tool's definition.
const LONGEST_EXPECTED: usize = 120;

pub fn errors(errors: &[ErrorTrend], trend: &Trend, links: &Links) -> Markup {
    if errors.is_empty() {
        return html! {};
    }
    let message = |share: &Share| {
        let template = share.key("error_template");
        let text = template.map_or(html! { "no message" }, |template| name(Some(template)));
        link(runs(share, ["error_class", "error_template"], links), text)
    };
    let table = |errors: &[ErrorTrend]| {
        Table::new("Errors", errors)
            .column(
                Kind::Text,
                "Error",
                |error| html! { (message(&error.share)) div.faint { (term(&error.share, "error_class")) } },
            )
            .column(Kind::Word, "Tool", |error| tool(&error.share, links))
            .column(Kind::Number, "Calls", |error| count(error.share.count))
            .column(Kind::Rate, "Recovery", |error| rate(&error.share.recovery, None))
            .column(Kind::Trend, "Trend", |error| trend.counts(&error.steps))
            .column(Kind::Word, "Last seen", |error| minute(from_millis(error.last_seen)))
            .render()
    };
    let aside = html! {
        @if errors.len() > MOST_ERRORS { "The commonest " (MOST_ERRORS) " of " (count(errors.len() as u64)) ". " }
        "Values are taken out of each message."
    };
    section("Errors", aside, folded(&errors[..errors.len().min(MOST_ERRORS)], ERRORS_SHOWN, "error", links, table))
}

pub fn rejections(report: &Report, links: &Links) -> Markup {
    if report.rejections.is_empty() {
        return section("Rejections", html! {}, empty("No call is known to have had its arguments rejected."));
    }
    let parameter = |share: &Share| {
        let text = share.key("parameter").map_or(html! { "none named" }, |parameter| name(Some(parameter)));
        link(runs(share, ["parameter", "rule"], links), text)
    };
    let expected = |share: &Share| name(share.key("expected").map(|text| shortened(text, LONGEST_EXPECTED)).as_deref());
    let table = Table::new("Rejections", &report.rejections)
        .column(Kind::Word, "Tool", |share| tool(share, links))
        .column(Kind::Word, "Parameter", parameter)
        .column(Kind::Word, "Rule", |share| term(share, "rule"))
        .column(Kind::Text, "Expected", expected);
    let aside = html! {
        "The commonest faults in arguments." @if links.here().is_some() { " A parameter leads to its runs." }
    };
    section("Rejections", aside, shares(table))
}

pub fn failures(report: &Report, links: &Links) -> Markup {
    if report.numbers.failures == 0 {
        return html! {};
    }
    let split = |title: &str, column: &str, failures: &[Share]| {
        shares(Table::new(title, failures).column(Kind::Word, title, |share| term(share, column)))
    };
    let body = html! {
        div.pair {
            (split("What would help", "recoverability", &report.by_recoverability))
            (split("What the model did", "reaction", &report.by_reaction))
        }
    };
    section("Failed calls", onward(links.runs_with("failure"), "Runs with one"), body)
}

pub fn confusions(report: &Report, links: &Links) -> Markup {
    if report.confusions.is_empty() {
        return html! {};
    }
    let tool = |tool: &str| link(links.narrowed("tool", Some(tool)), name(Some(tool)));
    let table = Table::new("Confused tools", &report.confusions)
        .column(Kind::Word, "Expected", |pair| tool(&pair.missed))
        .column(Kind::Word, "Called instead", |pair| tool(&pair.wrong))
        .column(Kind::Number, "Runs", |pair| count(pair.runs));
    section("Confused tools", html! {}, html! { div.pair { (table) } })
}

/// Ends a table of groups with how large each is, and what recovery followed.
fn shares(table: Table<&Share>) -> Markup {
    table
        .column(Kind::Number, "Count", |share| count(share.count))
        .column(Kind::Number, "Share", |share| percent(share.share, 0))
        .column(Kind::Track, "", |share| bar(0.0, share.share))
        .column(Kind::Rate, "Recovery", |share| rate(&share.recovery, None))
        .render()
}

fn term(share: &Share, column: &str) -> String {
    share.key(column).map(words).unwrap_or_default()
}

fn tool(share: &Share, links: &Links) -> Markup {
    link(links.narrowed("tool", share.key("tool")), name(share.key("tool")))
}

/// The runs of a group's tool that have its values in these columns.
fn runs(share: &Share, columns: [&str; 2], links: &Links) -> Option<String> {
    links.within(&[("tool", share.key("tool"))]).runs(&columns.map(|column| (column, share.key(column))))
}
