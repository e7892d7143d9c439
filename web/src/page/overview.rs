//! The report, for everything or for one tool.

use itertools::Itertools;
use maud::{Markup, html};

use super::address::{Links, View};
use super::chart::Trend;
use super::frame::Content;
use super::parts::{from_rfc3339, link, minute, name, prose, warnings};
use super::release::Release;
use super::tool::Tool;
use super::{findings, regressions, tables};
use callgauge_analyzer::compare::Number;
use callgauge_analyzer::metrics::{Dimension, Headline};
use callgauge_analyzer::regressions::Recent;
use callgauge_analyzer::report::Report;
use callgauge_analyzer::text::{count, counted, fraction, interval, percent, plain};
use callgauge_analyzer::{Engine, Filter, Result, advice};

pub struct Overview {
    pub report: Report,
    filter: Filter,
    recent: Recent,
    trend: Trend,
    release: Option<Release>,
    tool: Option<Tool>,
    store_is_empty: bool,
}

impl Overview {
    pub async fn read(
        engine: &Engine,
        filter: &Filter,
        by: &[Dimension],
        settings: &advice::Settings,
        trace_url: Option<&str>,
    ) -> Result<Self> {
        let history = async {
            let trend = Trend::read(engine, filter).await?;
            let release = Release::read(engine, filter, &trend.changes).await?;
            Ok((trend, release))
        };
        let (report, recent, (trend, release), tool) = tokio::try_join!(
            Box::pin(Report::new(engine, filter, by, settings, trace_url)),
            Box::pin(Recent::find(engine, filter)),
            Box::pin(history),
            Box::pin(Tool::read(engine, filter)),
        )?;
        Ok(Self { report, filter: filter.clone(), recent, trend, release, tool, store_is_empty: engine.is_empty() })
    }

    pub fn content(&self, form: Markup, links: &Links) -> Content {
        let (report, tool) = (&self.report, self.tool.as_ref());
        let body = html! {
            header.title {
                h1 {
                    @if let Some(tool) = tool { span.faint { "Tool " } (name(Some(&tool.name))) } @else { "Overview" }
                }
                @if report.numbers.runs > 0 { p.faint { (self.scope(links)) } }
            }
            @if !self.store_is_empty { (form) }
            (warnings(&report.warnings))
            @if report.numbers.runs == 0 {
                (self.no_runs(links))
            } @else {
                (regressions::section(&self.recent, links))
                div.four { @for headline in report.numbers.headlines() { (self.card(&headline, links)) } }
                @if report.numbers.lacks_ground_truth() {
                    p.faint { "Selection accuracy and task success need labels: " code { "callgauge label --help" } }
                }
                details.steps {
                    summary { (self.trend.legend()) " " span.more { "Table of steps" } }
                    (self.trend.figures(links))
                }
                @if let Some(release) = &self.release { (release.section()) }
                (findings::section(&report.advice, links))
                (tables::groups(report, links))
                (tables::rejections(report, links))
                @if let Some(tool) = tool { (tool.errors()) }
                (tables::failures(report, links))
                (tables::confusions(report, links))
                @if let Some(tool) = tool { (tool.details(links)) }
            }
        };
        Content { title: tool.map_or("Overview", |tool| &tool.name).to_owned(), body }
    }

    /// What the numbers are of. A file has no form to show its filters.
    fn scope(&self, links: &Links) -> Markup {
        let Report { numbers, first_run, last_run, .. } = &self.report;
        let times = [first_run, last_run].into_iter().filter_map(|time| from_rfc3339(time.as_ref()?));
        html! {
            (link(links.to(View::Runs, &[]), html! { (counted(numbers.runs, "run")) }))
            " · " (counted(numbers.calls, "call")) " · " (times.map(minute).dedup().join(" to "))
            @if !links.are_served() {
                @for (dimension, values) in self.filter.dimensions() {
                    " · " (dimension) " " (plain(&values.join(", ")))
                }
                @if let Some(condition) = &self.filter.condition { " · where " (name(Some(condition))) }
            }
        }
    }

    /// Only the four numbers have a trend. The rates that stand in for two of them explain themselves.
    fn card(&self, headline: &Headline<'_>, links: &Links) -> Markup {
        let rate = headline.rate;
        let number = Number::ALL.iter().copied().find(|number| number.title() == headline.title);
        let (meaning, unknown, runs) = match number {
            Some(Number::ArgumentValidity) => ("Calls with valid arguments", "call", Some(("with", "rejection"))),
            Some(Number::Recovery) => {
                ("First failures that the next try fixed", "failure", Some(("with", "unrecovered")))
            }
            Some(Number::SelectionAccuracy) => ("Choices of tool that were right", "run", None),
            Some(Number::TaskSuccess) => ("Runs that did their task", "run", Some(("success", "false"))),
            None => ("", "run", None),
        };
        let runs = runs.filter(|_| rate.hits < rate.total);
        let runs = runs.and_then(|(parameter, value)| links.to(View::Runs, &[(parameter, Some(value))]));
        html! {
            section.card.gauge {
                h2 { (headline.title) }
                @if !meaning.is_empty() { p.faint { (meaning) } }
                @if let Some(share) = rate.rate {
                    p.figure { strong { (percent(share, 1)) } " " span.faint { (interval(rate).unwrap_or_default()) } }
                    p.counts { span { (fraction(rate)) } " " span.faint { (count(rate.unknown)) " unknown" } }
                    @if let Some(number) = number { (self.trend.chart(number, links)) }
                } @else {
                    p.figure.faint { strong { @if rate.unknown > 0 { "Unknown" } @else { "–" } } }
                    p.counts.faint {
                        @if rate.unknown > 0 { "for " (counted(rate.unknown, unknown)) } @else { "Nothing to count" }
                    }
                }
                ul.remarks { @for remark in &headline.remarks { li { (prose(remark)) } } }
                @if let Some(runs) = runs { a.onward href=(runs) { "Runs that fell short" } }
            }
        }
    }

    fn no_runs(&self, links: &Links) -> Markup {
        html! {
            div.card.blank {
                @if self.store_is_empty {
                    h2 { "No traces yet" }
                    p {
                        "Point your agent's OTLP exporter at the address that " code { "callgauge serve" } " prints, "
                        "or load files with " code { "callgauge import" } ". A run shows here as soon as it arrives."
                    }
                    p.faint { "To look around first: " code { "callgauge demo --serve" } }
                } @else {
                    h2 { "No runs match" }
                    p { "Nothing started in this time range under these filters." }
                    @if links.are_served() { p { a href=(View::Overview.path()) { "Show everything" } } }
                }
            }
        }
    }
}
