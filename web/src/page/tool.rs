//! What the overview adds when it is about one tool.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::address::{Links, View};
use super::parts::{badge, facts, from_rfc3339, minute, name, section};
use super::{runs, tables};
use crate::api::Page;
use callgauge_analyzer::metrics::percentiles::{self, Measure, Spread};
use callgauge_analyzer::metrics::{self, Share};
use callgauge_analyzer::runs::{RunSummary, Trouble, Which, list};
use callgauge_analyzer::text::{count, duration, plain, plain_lines};
use callgauge_analyzer::{Engine, Filter, Result};

const MOST_ERRORS: usize = 20;
const MOST_DEFINITIONS: usize = 4;
const FAILED_RUNS: u16 = 5;

pub struct Tool {
    pub name: String,
    errors: Vec<Share>,
    duration: Option<Spread>,
    size: Option<Spread>,
    definitions: Vec<Definition>,
    failed_runs: Vec<RunSummary>,
}

#[derive(Deserialize)]
struct Definition {
    service: Option<String>,
    description: Option<String>,
    input_schema: Option<String>,
    tier: Option<String>,
    first_seen: Option<String>,
}

impl Tool {
    /// `None` unless the filter names one tool.
    pub async fn read(engine: &Engine, filter: &Filter) -> Result<Option<Self>> {
        let name = filter.tool.first().filter(|_| filter.names_one_tool());
        let Some(name) = name else { return Ok(None) };
        let definitions = format!(
            "SELECT service, description, input_schema, tier, first_seen FROM tools WHERE {}
             ORDER BY first_seen DESC NULLS LAST LIMIT {MOST_DEFINITIONS}",
            filter.on_table("tools")
        );
        let failed = Which { with: Some(Trouble::Failure), ..Which::default() };
        let page = Page { limit: FAILED_RUNS.try_into().ok(), offset: None };
        let (mut errors, duration, size, definitions, (failed_runs, _)) = tokio::try_join!(
            metrics::failures(engine, filter, &["error_class", "error_template"]),
            percentiles::overall(engine, filter, Measure::DurationMs),
            percentiles::overall(engine, filter, Measure::ResultBytes),
            engine.rows::<Definition>(&definitions),
            list(engine, filter, &failed, page.rows(), None),
        )?;
        errors.truncate(MOST_ERRORS);
        Ok(Some(Self { name: name.clone(), errors, duration, size, definitions, failed_runs }))
    }

    pub fn errors(&self) -> Markup {
        if self.errors.is_empty() {
            return html! {};
        }
        let keys = |share: &Share| {
            html! {
                th scope="row" { (tables::term(share, "error_class")) }
                td.text { (name(share.key("error_template"))) }
            }
        };
        let aside = html! { "The commonest, with their values taken out." };
        section("Errors", aside, tables::shares("Errors", &["Class", "Message"], &self.errors, keys))
    }

    pub fn details(&self, links: &Links) -> Markup {
        let bytes = |size: f64| format!("{} B", count(size as u64));
        html! {
            @if !self.failed_runs.is_empty() {
                @let all = links.to(View::Runs, &[("with", Some("failure"))]);
                @let aside = html! { @if let Some(all) = all { a.onward href=(all) { "All of them" } } };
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
            @if !self.definitions.is_empty() {
                (section("Definition", html! { "As the model was given it, the newest first." }, html! {
                    div.pair { @for one in &self.definitions { (definition(one)) } }
                }))
            }
        }
    }
}

fn spread(title: &str, spread: &Option<Spread>, show: fn(f64) -> String) -> Markup {
    let Some(Spread { p50, p95, p99, max, .. }) = spread else { return html! {} };
    let figures = [("Median", p50), ("95th percentile", p95), ("99th", p99), ("Most", max)];
    let figures = figures.map(|(name, value)| (name, Some(html! { (show(*value)) })));
    html! { div.card.padded { h3 { (title) } (facts(figures)) } }
}

fn definition(Definition { service, description, input_schema, tier, first_seen }: &Definition) -> Markup {
    let first_seen = first_seen.as_deref().and_then(from_rfc3339);
    let schema = input_schema.as_deref().and_then(|text| serde_json::from_str::<Value>(text).ok());
    html! {
        div.card.padded {
            h3 {
                @if let Some(time) = first_seen { "Since " (minute(time)) } @else { "Supplied" }
                @if let Some(service) = service { " in " (plain(service)) }
                @if let Some(tier) = tier { " " (badge("", tier)) }
            }
            @if let Some(description) = description { p { (plain_lines(description)) } }
            @if let Some(schema) = schema { pre tabindex="0" { (plain_lines(&format!("{schema:#}"))) } }
        }
    }
}
