//! The report, for everything or for one tool: what got worse, what to fix, and how the agents are doing.

use callgauge_analyzer::advice;
use callgauge_analyzer::changes::changes;
use callgauge_analyzer::choices::Choices;
use callgauge_analyzer::metrics::{self, Dimension, ErrorTrend};
use callgauge_analyzer::regressions::Recent;
use callgauge_analyzer::report::Report;
use callgauge_analyzer::services::Services;
use callgauge_analyzer::text::counted;
use callgauge_analyzer::{Engine, Filter, Result, RunName};
use itertools::Itertools;
use maud::{Markup, html};

use super::address::{Links, View};
use super::chart::Trend;
use super::filters::{Form, title};
use super::frame::Content;
use super::parts::{from_rfc3339, link, minute, name, section, warnings};
use super::release::{self, Release};
use super::tool::Tool;
use super::{blank, breakdowns, findings, gauges, outcomes, regressions, tools};

pub struct Overview {
    filter: Filter,
    choices: Choices,
    report: Report,
    services: Services,
    recent: Recent,
    trend: Trend,
    errors: Vec<ErrorTrend>,
    release: Option<Release>,
    tool: Option<Tool>,
}

impl Overview {
    pub async fn read(
        engine: &Engine,
        filter: &Filter,
        by: &[Dimension],
        settings: &advice::Settings,
        trace_url: Option<&str>,
        most_advised: usize,
    ) -> Result<Self> {
        let over_time = async {
            // These charts are half as wide as a dashboard's.
            let step = metrics::step(engine, filter, None).await? * 2;
            let steps = metrics::grouped(engine, filter, &[], Some(step));
            let (steps, errors) = tokio::try_join!(steps, metrics::error_trends(engine, filter, step))?;
            Ok((step, steps, errors))
        };
        let history = async {
            let changes = changes(engine, filter).await?;
            Ok((Release::read(engine, filter, &changes).await?, changes))
        };
        let (services, mut report, recent, (step, steps, errors), (release, changes), tool, choices) = tokio::try_join!(
            Box::pin(Services::read(engine, filter, settings, trace_url, most_advised)),
            Box::pin(Report::without_advice(engine, filter, by)),
            Box::pin(Recent::find(engine, filter)),
            Box::pin(over_time),
            Box::pin(history),
            Box::pin(Tool::read(engine, filter)),
            Box::pin(Choices::read(engine, filter)),
        )?;
        if by == [Dimension::Version] {
            choices.sort_by_version(&mut report.groups, filter);
        }
        let trend = Trend::new(filter, step, steps, changes);
        Ok(Self { filter: filter.clone(), choices, report, services, recent, trend, errors, release, tool })
    }

    /// The runs that its advice points to.
    pub fn examples(&self) -> impl Iterator<Item = RunName> {
        self.services.rows.iter().zip(&self.services.advice).flat_map(|(row, advice)| {
            let of_findings = advice.all().flat_map(|finding| &finding.examples).map(|example| &example.run_id);
            let ids = of_findings.chain(advice.early_failures.iter().map(|failure| &failure.run_id));
            ids.map(|id| RunName::new(id, row.key(&Dimension::Team)))
        })
    }

    pub fn content(&self, links: &Links) -> Content {
        let (report, tool) = (&self.report, self.tool.as_ref());
        let heading = html! {
            @if let Some(tool) = tool { span.faint { "Tool " } (name(Some(&tool.name))) } @else { "Overview" }
        };
        let body = html! {
            (title(heading, self.size(links), &self.filter))
            @if let Some(here) = links.here() { (Form::new(here, &self.choices)) }
            (release::newer_version(&self.choices, &self.filter, links))
            (warnings(&report.warnings))
            @if report.numbers.runs == 0 {
                (blank::no_match(links))
            } @else {
                (regressions::section(&self.recent, links))
                (findings::section(&self.services, links))
                (section("How it is going", html! {}, gauges::four(&report.numbers, &self.trend, links)))
                (tools::services(&self.services, &report.numbers, links))
                @if let Some(release) = &self.release { (release.section(links)) }
                (outcomes::endings_and_waste(report, links))
                (breakdowns::errors(&self.errors, &self.trend, links))
                (tools::groups(report, links))
                (breakdowns::rejections(report, links))
                (breakdowns::failures(report, links))
                (outcomes::faults(report, links))
                (breakdowns::confusions(report, links))
                @if let Some(tool) = tool { (tool.details(links)) }
            }
        };
        Content::new(tool.map_or("Overview", |tool| &tool.name), body)
    }

    fn size(&self, links: &Links) -> Markup {
        let Report { numbers, first_run, last_run, .. } = &self.report;
        let times = [first_run, last_run].into_iter().filter_map(|time| from_rfc3339(time.as_ref()?));
        html! {
            @if numbers.runs > 0 {
                (link(links.to(View::Runs, &[]), html! { (counted(numbers.runs, "run")) }))
                " · " (counted(numbers.calls, "call")) " · " (times.map(minute).dedup().join(" to "))
            }
        }
    }
}
