//! The view of a request that could not be answered. It gives the cause, and the form back with what was typed.

use axum::http::StatusCode;
use callgauge_analyzer::RunName;
use callgauge_analyzer::choices::Choices;
use maud::html;

use super::address::{Address, Links, View};
use super::filters::Form;
use super::frame::Content;
use super::parts::{link, name, prose, run_name};
use super::runs;
use crate::api::Problem;

pub fn explain(problem: &Problem, here: &Address) -> Content {
    let title = match problem.status {
        _ if !problem.candidates.is_empty() => "Which run?",
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::BAD_REQUEST => "This cannot be shown as asked",
        _ => "This cannot be shown just now",
    };
    // A time stays, to be mended in its field. Any other parameter that was refused has no field, and is dropped.
    let refused = problem.error.split(':').next().filter(|name| !["from", "to"].contains(name));
    let usable = here.with(refused.unwrap_or_default(), None);
    let start = if here.view == View::Run { View::Runs } else { here.view };
    let body = html! {
        header.title { h1 { (title) } }
        p.warning role="alert" {
            @if problem.candidates.is_empty() { (prose(&problem.error)) } @else { "Several runs match. Pick one, or type more of its id." }
        }
        ul.candidates {
            @for RunName { run_id, team } in &problem.candidates {
                li {
                    (link(Links::Served(usable.clone()).run(run_id, team.as_deref()), run_name(run_id)))
                    @if team.is_some() { span.faint { " in team " (name(team.as_deref())) } }
                }
            }
        }
        @if here.view == View::Run {
            (runs::search(&usable))
        } @else {
            (Form::new(&usable, &Choices::default()))
        }
        p.again { a href=(start.path()) { "Start again with no filters" } }
    };
    Content { status: problem.status, ..Content::new(title, body) }
}
