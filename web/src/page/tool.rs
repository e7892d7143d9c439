//! What the overview adds when it is about one tool.

use callgauge_analyzer::definitions::{self, UsedDefinition};
use callgauge_analyzer::metrics::percentiles::{self, Measure, Spread};
use callgauge_analyzer::runs::{RunSummary, Trouble, Which, list};
use callgauge_analyzer::text::{count, counted, duration, plain, plain_lines};
use callgauge_analyzer::{Engine, Filter, Result};
use itertools::Itertools;
use maud::{Markup, html};
use serde_json::Value;

use super::address::Links;
use super::parts::{badge, empty, facts, from_millis, minute, onward, section};
use super::runs;

const MOST_DEFINITIONS: usize = 4;
/// How many of the versions that used a definition are named.
const MOST_VERSIONS: usize = 3;
const FAILED_RUNS: usize = 5;

pub struct Tool {
    pub name: String,
    duration: Option<Spread>,
    size: Option<Spread>,
    definitions: Vec<UsedDefinition>,
    failed_runs: Vec<RunSummary>,
}

impl Tool {
    /// `None` unless the filter names one tool.
    pub async fn read(engine: &Engine, filter: &Filter) -> Result<Option<Self>> {
        let Some(name) = filter.tools().exactly_one().ok().map(str::to_owned) else { return Ok(None) };
        let failed = Which { with: Some(Trouble::Failure), ..Which::default() };
        let (duration, size, definitions, failed) = tokio::try_join!(
            percentiles::overall(engine, filter, Measure::DurationMs),
            percentiles::overall(engine, filter, Measure::ResultBytes),
            definitions::used(engine, filter),
            list(engine, filter, &failed, 0..FAILED_RUNS, None),
        )?;
        Ok(Some(Self { name, duration, size, definitions, failed_runs: failed.runs }))
    }

    pub fn details(&self, links: &Links) -> Markup {
        let bytes = |size: f64| format!("{} B", count(size as u64));
        html! {
            @if !self.failed_runs.is_empty() {
                @let aside = onward(links.runs_with("failure"), "All of them");
                (section("Newest runs in which it failed", aside, runs::table(&self.failed_runs, links)))
            }
            @if self.duration.is_some() || self.size.is_some() {
                (section("Time and size", html! {}, html! {
                    div.pair {
                        (spread("Duration", &self.duration, duration))
                        (spread("Result size", &self.size, bytes))
                    }
                }))
            }
            (self.definitions())
        }
    }

    fn definitions(&self) -> Markup {
        if self.definitions.is_empty() {
            return section("Definition", html! {}, empty("No definition is known for these calls."));
        }
        let aside = html! {
            "What these calls were made under, the last used first."
            @if self.definitions.len() > MOST_DEFINITIONS { " There are " (self.definitions.len()) " in all." }
        };
        let body =
            html! { div.pair { @for one in self.definitions.iter().take(MOST_DEFINITIONS) { (definition(one)) } } };
        section("Definition", aside, body)
    }
}

fn spread(title: &str, spread: &Option<Spread>, show: fn(f64) -> String) -> Markup {
    let Some(Spread { p50, p95, p99, max, .. }) = spread else { return html! {} };
    let figures = [("Median", p50), ("95th percentile", p95), ("99th", p99), ("Most", max)];
    let figures = figures.map(|(name, value)| (name, Some(html! { (show(*value)) })));
    html! { div.card.padded { h3 { (title) } (facts(figures)) } }
}

fn definition(UsedDefinition { description, input_schema, tier, uses, .. }: &UsedDefinition) -> Markup {
    let schema = input_schema.as_deref().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let users = uses.iter().map(|used| {
        let version = used.version.as_ref().map(|version| format!("version {version}"));
        used.service.iter().chain(&version).join(" ")
    });
    let users = users.filter(|user| !user.is_empty()).collect_vec();
    html! {
        div.card.padded {
            h3 {
                (counted(uses.iter().map(|used| used.calls).sum(), "call"))
                @if !users.is_empty() { " in " (plain(&users.iter().take(MOST_VERSIONS).join(", "))) }
                @if users.len() > MOST_VERSIONS { " and " (users.len() - MOST_VERSIONS) " more" }
                @if let Some(last) = uses.first() { ", last on " (minute(from_millis(last.last))) }
                @if let Some(tier) = tier { " " (badge("", tier)) }
            }
            @if let Some(description) = description { p { (plain_lines(description)) } }
            @if let Some(schema) = schema { pre tabindex="0" { (plain_lines(&format!("{schema:#}"))) } }
        }
    }
}
