//! What the newest version changed.

use itertools::Itertools;
use maud::{Markup, html};

use super::address::{Links, View};
use super::parts::{badge, empty, from_millis, link, minute, name, section, table, warnings};
use callgauge_analyzer::changes::{self, Kind};
use callgauge_analyzer::compare::{Change, Comparison, Number, Verdict};
use callgauge_analyzer::text::{counted, percent, plain};
use callgauge_analyzer::{Engine, Error, Filter, Result};

const MOST_ROWS: usize = 8;

pub struct Release {
    change: changes::Change,
    comparison: Comparison,
    of_one_tool: bool,
}

impl Release {
    /// The last new version in the range, against the one before it in the same environment and service.
    pub async fn read(engine: &Engine, filter: &Filter, changes: &[changes::Change]) -> Result<Option<Self>> {
        let newest = changes.iter().rfind(|change| change.kind == Kind::Version);
        let Some(change) = newest.filter(|_| filter.version.is_empty()) else { return Ok(None) };
        let owner = [("environment", &change.environment), ("service", &change.service)];
        let unnamed = owner.into_iter().filter(|(_, value)| value.is_none());
        let filter = &unnamed.fold(filter.clone(), |filter, (column, _)| filter.and(&format!("{column} IS NULL")));
        let [before, after] = [&change.previous, &change.value].map(|version| Filter {
            environment: Vec::from_iter(change.environment.clone()),
            service: Vec::from_iter(change.service.clone()),
            version: vec![version.clone()],
            ..filter.clone()
        });
        match Comparison::without_findings(engine, &before, &after).await {
            // The filters leave one of the two with no run.
            Err(Error::Parameter { .. }) => Ok(None),
            compared => {
                Ok(Some(Self { change: change.clone(), comparison: compared?, of_one_tool: filter.names_one_tool() }))
            }
        }
    }

    pub fn section(&self, links: &Links) -> Markup {
        let Self { change, comparison, of_one_tool } = self;
        let whose = [&change.environment, &change.service].into_iter().flatten().map(|part| plain(part)).join(" / ");
        let aside = html! {
            @if !whose.is_empty() { (whose) " · " }
            "first seen " (minute(from_millis(change.time))) " · "
            (counted(comparison.candidate_runs, "run")) " against " (counted(comparison.baseline_runs, "run"))
        };
        // The other two numbers belong to a run, and would blame every tool that it called.
        let of_tools = comparison.tools.iter().flat_map(|tool| {
            [Number::ArgumentValidity, Number::Recovery].map(|number| (&tool.tool, number, tool.numbers.get(number)))
        });
        let moved = of_tools.filter(|(.., change)| change.verdict != Verdict::Unclear);
        let moved = moved.sorted_by_key(|(.., change)| change.verdict != Verdict::Worse).take(MOST_ROWS).collect_vec();
        let overall = Number::ALL.iter().map(|number| (*number, comparison.numbers.get(*number)));
        let overall = overall.filter(|(_, change)| change.change.is_some()).collect_vec();
        let head = |subject: &str| {
            html! {
                th { (subject) } th.number { "Before" } th.number { "After" } th.rate.wide { "Points" } th { "Verdict" }
            }
        };
        let numbers = html! {
            @for (number, change) in overall { tr { th scope="row" { (number.title()) } (cells(change)) } }
        };
        let tools = html! {
            @for (tool, number, change) in &moved {
                tr {
                    th scope="row" {
                        (link(self.address(links, tool), name(Some(tool)))) " "
                        span.faint { @if *number == Number::Recovery { "recovery" } @else { "validity" } }
                    }
                    (cells(change))
                }
            }
        };
        let tools = match moved.is_empty() {
            true => empty("No tool's validity or recovery clearly moved."),
            false => table("Tools that moved", head("Tools that moved"), tools),
        };
        let body = html! {
            div.pair {
                (table("The release's numbers", head("Number"), numbers))
                @if !of_one_tool { (tools) }
            }
            (warnings(&comparison.warnings))
        };
        section(&format!("Version {} against {}", plain(&change.value), plain(&change.previous)), aside, body)
    }

    fn address(&self, links: &Links, tool: &str) -> Option<String> {
        let (environment, service) = (self.change.environment.as_deref(), self.change.service.as_deref());
        links.to(View::Overview, &[("environment", environment), ("service", service), ("tool", Some(tool))])
    }
}

fn cells(change: &Change) -> Markup {
    let (points, interval) = change.in_points().unwrap_or_default();
    let tone = match change.verdict {
        Verdict::Better => "good",
        Verdict::Worse => "bad",
        Verdict::Unclear => "",
    };
    html! {
        @for share in [change.baseline, change.candidate] {
            td.number { (share.map(|share| percent(share, 0)).unwrap_or_default()) }
        }
        td.number { (points.replace('-', "−")) " " small.interval.wide { (interval.replace('-', "−")) } }
        td { (badge(tone, &change.verdict.to_string())) }
    }
}
