//! The small pieces that views are made of.

use chrono::{DateTime, Utc};
use maud::{Markup, html};

use super::address::Links;
use callgauge_analyzer::metrics::Rate;
use callgauge_analyzer::text::{counted, fraction, interval, percent, plain};

/// In characters. A longer name may wrap in a table.
const LONG_NAME: usize = 20;
/// What a 64-bit trace id is padded with.
const PADDING: &str = "0000000000000000";

/// A name that came from a trace, or nothing.
pub fn name(name: Option<&str>) -> Markup {
    html! { @if let Some(name) = name { code.long[name.chars().count() > LONG_NAME] { (plain(name)) } } }
}

pub fn service(service: Option<&str>) -> Markup {
    html! { @if service.is_some() { (name(service)) } @else { "No service named" } }
}

/// A run's id in full, since ids may differ in any place. A 64-bit trace id is shown as its sender knows it.
pub fn run_name(id: &str) -> Markup {
    name(id.strip_prefix(PADDING).filter(|half| half.len() == PADDING.len()).or(Some(id)))
}

/// A word of one of callgauge's vocabularies, such as `rate_limited`.
pub fn words(term: &str) -> String {
    term.replace('_', " ")
}

/// A sentence, with what it has between backticks as code.
pub fn prose(text: &str) -> Markup {
    let text = plain(text);
    if text.matches('`').count() % 2 == 1 {
        return html! { (text) };
    }
    html! {
        @for (place, part) in text.split('`').enumerate() {
            @if place % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn link(address: Option<String>, text: Markup) -> Markup {
    html! { @if let Some(address) = address { a href=(address) { (text) } } @else { (text) } }
}

/// A link to more of the same. A file has none.
pub fn onward(address: Option<String>, text: &str) -> Markup {
    html! { @if let Some(address) = address { a.onward href=(address) { (text) } } }
}

/// A link that the setting `trace_url` gave.
pub fn trace_link(url: Option<&str>, text: &str) -> Markup {
    html! { @if let Some(url) = url { a.trace href=(url) rel="noreferrer" { (text) } } }
}

/// `tone` is `good`, `bad`, `warn` or empty. The text says the same without the colour.
pub fn badge(tone: &str, text: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

/// A rate and its interval. One that is surely below the `usual` stands out.
pub fn rate(rate: &Rate, usual: Option<f64>) -> Markup {
    marked(rate, rate.high.zip(usual).is_some_and(|(high, usual)| high < usual))
}

/// The same for a rate that should be low.
pub fn failure_rate(rate: &Rate, usual: Option<f64>) -> Markup {
    marked(rate, rate.low.zip(usual).is_some_and(|(low, usual)| low > usual))
}

fn marked(rate: &Rate, is_worse: bool) -> Markup {
    let (Some(share), Some(interval)) = (rate.rate, interval(rate)) else { return html! {} };
    html! {
        span.worse[is_worse] title=(fraction(rate)) {
            // Rounded more coarsely than its interval, a rate could lie outside it.
            (percent(share, interval.contains('.').into()))
            @if is_worse { span.unseen { " (worse than the whole)" } }
        }
        " " small.interval { (interval) }
    }
}

/// A bar that goes from `start` for `length`, both as shares of its track.
pub fn bar(start: f64, length: f64) -> Markup {
    let length = length.clamp(0.01, 1.0);
    html! {
        svg.bar aria-hidden="true" {
            rect x=(across(start.clamp(0.0, 1.0 - length))) width=(across(length)) height="100%" rx="2" {}
        }
    }
}

/// A share as an SVG length.
pub fn across(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

pub fn section(title: &str, aside: Markup, body: Markup) -> Markup {
    html! { section { header { h2 { (title) } p.faint { (aside) } } (body) } }
}

/// A list whose first few items are in view, and whose others open on a click. A file shows them all.
pub fn folded<T>(items: &[T], shown: usize, noun: &str, links: &Links, list: impl Fn(&[T]) -> Markup) -> Markup {
    let (first, rest) = items.split_at(links.here().map_or(items.len(), |_| items.len().min(shown)));
    html! {
        (list(first))
        @if !rest.is_empty() {
            details.folded { summary { span.more { "More: " (counted(rest.len() as u64, noun)) } } (list(rest)) }
        }
    }
}

pub fn empty(text: &str) -> Markup {
    html! { p.empty { (prose(text)) } }
}

pub fn warnings(warnings: &[String]) -> Markup {
    html! { @for warning in warnings { p.warning role="note" { (prose(warning)) } } }
}

/// Those facts that are known, each under its name.
pub fn facts<const N: usize>(facts: [(&str, Option<Markup>); N]) -> Markup {
    html! {
        dl.facts {
            @for (name, fact) in facts { @if let Some(fact) = fact { div { dt { (name) } dd { (fact) } } } }
        }
    }
}

pub fn from_millis(millis: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}

pub fn from_rfc3339(text: &str) -> Option<DateTime<Utc>> {
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc())
}

pub fn minute(time: DateTime<Utc>) -> String {
    time.format("%-d %b %Y, %H:%M").to_string()
}
