//! What got worse.

use callgauge_analyzer::regressions::{Recent, Regression, Rename};
use callgauge_analyzer::text::{count, plain};
use itertools::Itertools;
use maud::{Markup, html};

use super::address::{Links, View};
use super::parts::{self, empty, from_millis, link, minute, table, warnings};

const TITLE: &str = "What got worse";
const MOST_ROWS: usize = 10;

pub fn section(recent: &Recent, links: &Links) -> Markup {
    let Recent { regressions, renames, range, .. } = recent;
    let head = html! { th { "Regression" } th { "Service" } th { "Since" } th { "Cause" } th.number { "Calls" } };
    let rows = html! { @for regression in regressions.iter().take(MOST_ROWS) { (row(regression, links)) } };
    let body = html! {
        @if regressions.is_empty() { (empty("Nothing is clearly worse.")) } @else { (table(TITLE, head, rows)) }
        (warnings(&renames.iter().map(Rename::sentence).collect_vec()))
    };
    let aside = html! {
        @if regressions.len() > MOST_ROWS { "The worst " (MOST_ROWS) " of " (count(regressions.len() as u64)) ". " }
        @if let Some([from, _]) = range { "Of all that changed since " (minute(from_millis(*from))) }
    };
    parts::section(TITLE, aside, body)
}

fn row(row: &Regression, links: &Links) -> Markup {
    let Regression { place, subject, text, since, cause, calls_affected, .. } = row;
    let filters = [("environment", &place.environment), ("service", &place.service), ("tool", &subject.tool)];
    let address = links.to(View::Overview, &filters.map(|(name, value)| (name, value.as_deref())));
    html! {
        tr {
            td.text { (link(address, html! { (plain(text)) })) }
            td { (plain(&place.name())) }
            td { @if let Some(since) = since { (minute(from_millis(*since))) } }
            td.text { @if let Some(cause) = cause { (plain(cause)) } @else { span.faint { "nothing changed then" } } }
            td.number { (count(*calls_affected)) }
        }
    }
}
