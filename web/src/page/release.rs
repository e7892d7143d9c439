//! What the newest version changed, and the way to it from an older one.

use callgauge_analyzer::changes::{Change, Kind};
use callgauge_analyzer::choices::Choices;
use callgauge_analyzer::compare::Comparison;
use callgauge_analyzer::regressions::Place;
use callgauge_analyzer::text::{counted, plain};
use callgauge_analyzer::{Engine, Error, Filter, Result};
use maud::{Markup, html};

use super::address::{Links, View};
use super::compare;
use super::parts::{from_millis, link, minute, name, section, warnings};
use crate::api::Axis;

pub struct Release {
    change: Change,
    place: Place,
    comparison: Comparison,
}

impl Release {
    /// The last new version in the range, against the one before it in the same environment and service.
    pub async fn read(engine: &Engine, filter: &Filter, changes: &[Change]) -> Result<Option<Self>> {
        let newest = changes.iter().rfind(|change| change.kind == Kind::Version);
        let Some(change) = newest.filter(|_| filter.version.is_empty()) else { return Ok(None) };
        let place = Place {
            team: change.team.clone(),
            service: change.service.clone(),
            environment: change.environment.clone(),
        };
        let [before, after] =
            [&change.previous, &change.value].map(|version| Axis::Version.slice(&place.narrow(filter), version));
        match Comparison::overall(engine, &before, &after).await {
            // The filters leave one of the two with no run.
            Err(Error::Parameter { .. }) => Ok(None),
            compared => Ok(Some(Self { change: change.clone(), place, comparison: compared? })),
        }
    }

    pub fn section(&self, links: &Links) -> Markup {
        let Self { change, place, comparison } = self;
        let links = links.within(&[
            ("team", place.team.as_deref()),
            ("environment", place.environment.as_deref()),
            ("service", place.service.as_deref()),
        ]);
        let aside = html! {
            @if !place.name().is_empty() { (plain(&place.name())) " · " }
            "first seen " (minute(from_millis(change.time))) " · "
            (counted(comparison.candidate_runs, "run")) " against " (counted(comparison.baseline_runs, "run"))
            @if let Some(address) = between(&change.previous, &change.value, &links) {
                " · " a.onward href=(address) { "In full" }
            }
        };
        let body = html! { (compare::four_numbers(comparison)) (warnings(&comparison.warnings)) };
        section(&format!("Version {} against {}", plain(&change.value), plain(&change.previous)), aside, body)
    }
}

/// A note on the view of one version, where its service has a newer one.
pub fn newer_version(choices: &Choices, filter: &Filter, links: &Links) -> Markup {
    let [shown] = filter.names("version")[..] else { return html! {} };
    let peers = choices.peers("version", shown, filter);
    let newest = peers.first().copied().filter(|newest| *newest != shown && peers.contains(&shown));
    html! {
        @if let Some((newest, comparison)) = newest.and_then(|newest| Some((newest, between(shown, newest, links)?))) {
            p.notice {
                "There is a newer version. "
                (link(links.narrowed("version", Some(newest)), html! { "See version " (name(Some(newest))) })) ", or "
                a href=(comparison) { "compare the two" } "."
            }
        }
    }
}

fn between(baseline: &str, candidate: &str, links: &Links) -> Option<String> {
    links.to(View::Compare, &[("version", None), ("baseline", Some(baseline)), ("candidate", Some(candidate))])
}
