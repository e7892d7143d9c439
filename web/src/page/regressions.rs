//! What got worse.

use std::collections::HashSet;

use callgauge_analyzer::regressions::{Measure, Recent, Regression, Rename, Subject};
use callgauge_analyzer::text::{count, plain};
use itertools::Itertools;
use maud::{Markup, Render, html};

use super::address::{Links, View};
use super::parts::{self, empty, folded, from_millis, link, minute, name, warnings};
use super::table::{Kind, Table};

const TITLE: &str = "What got worse";
/// The others are folded away.
const SHOWN: usize = 10;

pub fn section(Recent { regressions, renames, range, .. }: &Recent, links: &Links) -> Markup {
    let body = html! { (list(regressions, links)) (warnings(&renames.iter().map(Rename::sentence).collect_vec())) };
    let aside = html! {
        @if let Some([from, _]) = range { "In each service, of all that changed since " (minute(from_millis(*from))) }
    };
    parts::section(TITLE, aside, body)
}

/// Each service's worst is among those shown, however many another has.
pub fn list(regressions: &[Regression], links: &Links) -> Markup {
    if regressions.is_empty() {
        return empty("Nothing is clearly worse.");
    }
    let mut places = HashSet::new();
    let is_shown = |(rank, row): &(usize, &Regression)| places.insert(row.place.clone()) || *rank < SHOWN;
    let (first, rest): (Vec<_>, Vec<_>) = regressions.iter().enumerate().partition(is_shown);
    let rows = first.iter().chain(&rest).map(|(_, row)| *row).collect_vec();
    html! { div.alarm { (folded(&rows, first.len(), "regression", links, |rows| table(rows, links))) } }
}

fn table(rows: &[&Regression], links: &Links) -> Markup {
    let within = |Regression { place, subject, .. }: &Regression| {
        let filters = [
            ("team", &place.team),
            ("environment", &place.environment),
            ("service", &place.service),
            ("tool", &subject.tool),
        ];
        links.within(&filters.map(|(name, value)| (name, value.as_deref())))
    };
    let cause = |row: &Regression| {
        html! {
            @if let Some(cause) = &row.cause { (plain(cause)) }
            @else if row.since.is_some() { span.faint { "nothing changed then" } }
        }
    };
    Table::new(TITLE, rows.iter().copied())
        .column(Kind::Text, "Regression", |row| link(within(row).to(View::Overview, &[]), plain(&row.text).render()))
        .column(Kind::Word, "Service", |row| name(Some(row.place.name().as_str()).filter(|name| !name.is_empty())))
        .column(Kind::Word, "Since", |row| row.since.map(from_millis).map(minute).unwrap_or_default())
        .column(Kind::Text, "Cause", cause)
        .column(Kind::Number, "Calls", |row| count(row.calls_affected))
        .column(
            Kind::Word,
            "",
            |row| html! { @if let Some(runs) = runs(row, &within(row)) { a.onward href=(runs) { "Runs" } } },
        )
        .render()
}

/// The runs that show it, since it began.
fn runs(
    Regression { subject: Subject { measure, detail, .. }, since, .. }: &Regression,
    links: &Links,
) -> Option<String> {
    let showing = match measure {
        Measure::FailureRate => ("with", Some("failure")),
        Measure::ArgumentValidity => ("with", Some("invalid_call")),
        Measure::Recovery => ("with", Some("unrecovered")),
        Measure::TaskSuccess => ("with", Some("failed_task")),
        Measure::SelectionAccuracy => ("with", Some("wrong_choice")),
        Measure::Ending => ("ending", detail.as_deref()),
        Measure::NewError => ("error_template", detail.as_deref()),
        Measure::Latency | Measure::ResultSize | Measure::Tokens => ("with", None),
    };
    let since = since.map(from_millis).map(minute);
    links.within(&[("from", since.as_deref())]).to(View::Runs, &[showing])
}
