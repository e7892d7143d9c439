//! What the newest version changed.

use itertools::Itertools;
use maud::{Markup, html};

use super::parts::{badge, from_millis, minute, section, table, warnings};
use callgauge_analyzer::changes::{self, Kind};
use callgauge_analyzer::compare::{Change, Comparison, Number, Verdict};
use callgauge_analyzer::text::{counted, percent, plain};
use callgauge_analyzer::{Engine, Error, Filter, Result};

pub struct Release {
    change: changes::Change,
    comparison: Comparison,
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
        match Comparison::overall(engine, &before, &after).await {
            // The filters leave one of the two with no run.
            Err(Error::Parameter { .. }) => Ok(None),
            compared => Ok(Some(Self { change: change.clone(), comparison: compared? })),
        }
    }

    pub fn section(&self) -> Markup {
        let Self { change, comparison } = self;
        let whose = [&change.environment, &change.service].into_iter().flatten().map(|part| plain(part)).join(" / ");
        let aside = html! {
            @if !whose.is_empty() { (whose) " · " }
            "first seen " (minute(from_millis(change.time))) " · "
            (counted(comparison.candidate_runs, "run")) " against " (counted(comparison.baseline_runs, "run"))
        };
        let head = html! {
            th { "Number" } th.number { "Before" } th.number { "After" } th.rate.wide { "Points" } th { "Verdict" }
        };
        let overall = Number::ALL.iter().map(|number| (*number, comparison.numbers.get(*number)));
        let numbers = html! {
            @for (number, change) in overall.filter(|(_, change)| change.change.is_some()) {
                tr { th scope="row" { (number.title()) } (cells(change)) }
            }
        };
        let body = html! { (table("The release's numbers", head, numbers)) (warnings(&comparison.warnings)) };
        section(&format!("Version {} against {}", plain(&change.value), plain(&change.previous)), aside, body)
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
