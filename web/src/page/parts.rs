//! The small pieces that views are made of.

use chrono::{DateTime, Utc};
use maud::{Markup, html};

use callgauge_analyzer::metrics::Rate;
use callgauge_analyzer::text::{fraction, interval, percent, plain, shortened};

/// Enough of a trace id to tell it from others.
const SHORT_ID: usize = 12;

/// What stands where there is nothing to count.
pub fn nothing() -> Markup {
    html! { span.faint { "–" } }
}

/// A name that came from a trace.
pub fn name(name: Option<&str>) -> Markup {
    name.map_or_else(nothing, |name| html! { code { (plain(name)) } })
}

pub fn run_name(id: &str) -> Markup {
    let is_trace = id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    let short = if is_trace { id[..SHORT_ID].into() } else { shortened(id, 40) };
    name(Some(&short))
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
    let Some(share) = rate.rate else { return html! { (nothing()) small.interval {} } };
    let is_low = rate.high.zip(usual).is_some_and(|(high, usual)| high < usual);
    html! {
        span.low[is_low] title=(fraction(rate)) {
            (percent(share, 0))
            @if is_low { span.unseen { " (below the whole)" } }
        }
        " " small.interval { (interval(rate).unwrap_or_default()) }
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

/// It scrolls sideways where the screen is narrow, also by keyboard.
pub fn table(label: &str, head: Markup, rows: Markup) -> Markup {
    html! {
        div.card.scroll tabindex="0" role="group" aria-label=(label) {
            table { thead { tr { (head) } } tbody { (rows) } }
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
