//! The list of runs.

use callgauge_analyzer::choices::Choices;
use callgauge_analyzer::runs::{Listed, RunSummary, Which, list};
use callgauge_analyzer::text::{count, counted, duration};
use callgauge_analyzer::{Engine, Filter, Result};
use maud::{Markup, Render, html};

use super::address::{Address, Links, View};
use super::filters::{Form, title};
use super::frame::Content;
use super::parts::{badge, empty, from_millis, link, minute, name, run_name, warnings, words};
use super::table::{Kind, Table};
use crate::api::Page;

const RUNS_ON_A_PAGE: u16 = 50;
/// A label, with its value of `with`.
const KINDS: [(&str, Option<&str>); 6] = [
    ("All", None),
    ("Task failed", Some("failed_task")),
    ("Failed call", Some("failure")),
    ("Unrecovered", Some("unrecovered")),
    ("Invalid arguments", Some("invalid_call")),
    ("Red line", Some("red_line")),
];

pub async fn content(engine: Engine, (filter, page, which): (Filter, Page, Which), here: Address) -> Result<Content> {
    let rows = Page { limit: page.limit.or(RUNS_ON_A_PAGE.try_into().ok()), ..page }.rows();
    let is_first_page = rows.start == 0 && which.cursor.is_none();
    let (Listed { runs, next }, choices) =
        tokio::try_join!(list(&engine, &filter, &which, rows, None), Choices::read(&engine, &filter))?;
    let misses = filter.misses(&engine, !runs.is_empty()).await?;
    let size = html! { (counted(runs.len() as u64, "run")) @if next.is_some() || !is_first_page { " on this page" } };
    let body = html! {
        (title(html! { "Runs" }, size, &filter))
        (Form::new(&here, &choices))
        (warnings(&misses))
        div.toolbar {
            nav.tabs aria-label="Which runs" {
                @for (label, with) in KINDS {
                    a href=(here.with("with", with)) aria-current=[(here.get("with") == with).then_some("true")] { (label) }
                }
            }
            (search(&here))
        }
        @if runs.is_empty() { (empty("No runs match.")) } @else { (table(&runs, &Links::Served(here.clone()))) }
        nav.pages aria-label="Pages" {
            span.faint { @if runs.len() > 1 { "The newest first." } }
            @if !is_first_page { a href=(here.with("cursor", None)) { "Newest" } }
            @if let Some(next) = next { a href=(here.with("cursor", Some(next.to_string().as_str()))) rel="next" { "Older" } }
        }
    };
    Ok(Content::new("Runs", body))
}

/// The form that opens a run by an id. The filters go along, for the way back.
pub fn search(here: &Address) -> Markup {
    html! {
        form.find action=(View::Run.path()) autocomplete="off" role="search" {
            @for (name, value) in &here.to(View::Run).parameters { input type="hidden" name=(name) value=(value); }
            input name="id" value=[here.get("id")] aria-label="Run, trace or task id" placeholder="Run, trace or task id" required;
            button { "Open" }
        }
    }
}

pub fn table(runs: &[RunSummary], links: &Links) -> Markup {
    let number = |number: u64| html! { span.faint[number == 0] { (count(number)) } };
    Table::new("Runs", runs)
        .column(Kind::Word, "Run", |run| link(links.run(&run.run_id, run.team.as_deref()), run_name(&run.run_id)))
        .column(Kind::Word, "Result", |run| result(run.success, run.open, &run.ending, run.completed))
        .column(Kind::Word, "Started", |run| minute(from_millis(run.time)))
        .column(Kind::Word, "Team", |run| name(run.team.as_deref()))
        .column(Kind::Word, "Service", |run| name(run.service.as_deref()))
        .column(Kind::Word, "Version", |run| name(run.version.as_deref()))
        .column(Kind::Word, "Task", |run| name(run.task_id.as_deref()))
        .column(Kind::Number, "Calls", |run| number(run.calls))
        .column(Kind::Number, "Failed", |run| number(run.failures))
        .column(Kind::Number, "Invalid", |run| number(run.invalid_calls))
        .column(Kind::Number, "Unrecovered", |run| number(run.unrecovered))
        .column(Kind::Number, "Took", |run| run.duration_ms.map(duration).unwrap_or_default())
        .render()
}

/// A run's verdict, or else how it ended.
pub fn result(success: Option<bool>, open: bool, ending: &str, completed: Option<bool>) -> Markup {
    match (success, ending) {
        (Some(true), _) => badge("good", "succeeded"),
        (Some(false), _) => badge("bad", "failed"),
        _ if open => badge("", "still open"),
        (None, "unknown") if completed == Some(false) => badge("warn", "ended in an error"),
        (None, "unknown") => badge("", "no verdict"),
        (None, "answered") => badge("", ending),
        (None, _) => badge("warn", &words(ending)),
    }
}
