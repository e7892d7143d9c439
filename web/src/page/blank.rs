//! What stands in the place of a view that has no runs to show.

use maud::{Markup, html};

use super::address::{Links, View};
use super::frame::Content;

/// The view of an empty store, which loads again until traces have come.
pub fn waiting(sender: Option<&str>, team: Option<&str>) -> Content {
    let body = html! {
        div.card.blank {
            h1 { "No traces yet" }
            p.faint role="status" { "This page looks again every few seconds, and shows the first run when it arrives." }
            (ways_to_fill(sender, team))
        }
    };
    Content { reloads: true, ..Content::new("No traces yet", body) }
}

pub fn empty_file() -> Content {
    Content::new("No traces yet", html! { div.card.blank { h1 { "No traces yet" } (ways_to_fill(None, None)) } })
}

fn ways_to_fill(sender: Option<&str>, team: Option<&str>) -> Markup {
    let team = team.map(|team| format!(" --team {team}")).unwrap_or_default();
    html! {
        @if let Some(sender) = sender {
            h2 { "If your agent has OpenTelemetry, start it with these settings" }
            pre { (sender) }
        }
        h2 { "Record an agent that has no instrumentation" }
        pre { "callgauge run" (team) " -- python agent.py" }
        h2 { "Load trace files or transcripts that you have" }
        pre { "callgauge import" (team) " FILE" }
        p.faint { "Give those two commands the same " code { "--data" } " and " code { "--config" } " as this one." }
        h2 { "Look around with sample traces" }
        pre { "callgauge demo --serve" }
    }
}

pub fn no_match(links: &Links) -> Markup {
    html! {
        div.card.blank {
            h2 { "No runs match" }
            p { "Nothing started in this time range under these filters." }
            @if links.here().is_some() { p { a href=(View::Overview.path()) { "Show everything" } } }
        }
    }
}
