//! The list of runs.

use maud::{Markup, html};

use super::address::{Address, Links, View};
use super::filters::Choices;
use super::frame::Content;
use super::parts::{self, badge, empty, from_millis, link, minute, name, nothing, run_name, warnings};
use crate::api::Page;
use callgauge_analyzer::runs::{RunSummary, Which, list};
use callgauge_analyzer::text::{count, duration};
use callgauge_analyzer::{Engine, Filter, Result};

const RUNS_ON_A_PAGE: u16 = 50;
/// A label, with its values of `with` and `success`.
const KINDS: [(&str, Option<&str>, Option<&str>); 6] = [
    ("All", None, None),
    ("Task failed", None, Some("false")),
    ("Failed call", Some("failure"), None),
    ("Unrecovered", Some("unrecovered"), None),
    ("Rejected arguments", Some("rejection"), None),
    ("Red line", Some("red_line"), None),
];

pub async fn content(engine: &Engine, filter: &Filter, which: &Which, page: Page, here: Address) -> Result<Content> {
    let page = Page { limit: page.limit.or(RUNS_ON_A_PAGE.try_into().ok()), ..page };
    let ((runs, older), choices) =
        tokio::try_join!(list(engine, filter, which, page.rows(), None), Choices::read(engine, filter))?;
    let misses = filter.misses(engine, !runs.is_empty()).await?;
    let rows = page.rows();
    let newer = (rows.start > 0).then(|| rows.start.saturating_sub(rows.len()));
    let at = |offset: usize| here.with("offset", Some(offset.to_string().as_str()));
    let body = html! {
        header.title {
            h1 { "Runs" }
            form.find action=(View::Run.path()) role="search" {
                input name="id" aria-label="Run or trace id" placeholder="Run or trace id" required;
                button { "Open" }
            }
        }
        (choices.form(&here, filter))
        (warnings(&misses))
        nav.tabs aria-label="Which runs" {
            @for (label, with, success) in KINDS {
                @let is_current = (here.get("with"), here.get("success")) == (with, success);
                a href=(here.with("with", with).with("success", success)) aria-current=[is_current.then_some("true")] {
                    (label)
                }
            }
        }
        @if runs.is_empty() {
            (empty(if engine.is_empty() { "No traces yet." } else { "No runs match." }))
        } @else {
            (table(&runs, &Links::Served(here.clone())))
        }
        nav.pages aria-label="Pages" {
            @if !runs.is_empty() {
                span.faint {
                    (count(rows.start as u64 + 1)) " to " (count((rows.start + runs.len()) as u64)) ", the newest first"
                }
            }
            @if let Some(offset) = newer { a href=(at(offset)) rel="prev" { "Newer" } }
            @if let Some(offset) = older { a href=(at(offset)) rel="next" { "Older" } }
        }
    };
    Ok(Content { title: "Runs".into(), body })
}

pub fn table(runs: &[RunSummary], links: &Links) -> Markup {
    let head = html! {
        th { "Run" } th { "Verdict" } th { "Started" } th { "Service" } th { "Version" } th { "Task" }
        @for title in ["Calls", "Failed", "Invalid", "Unrecovered", "Took"] { th.number { (title) } }
    };
    let rows = html! {
        @for run in runs {
            tr {
                th scope="row" { (link(links.run(&run.run_id), run_name(&run.run_id))) }
                td { (verdict(run.success, run.open, run.completed)) }
                td { (minute(from_millis(run.time))) }
                @for value in [&run.service, &run.version, &run.task_id] { td { (name(value.as_deref())) } }
                @for number in [run.calls, run.failures, run.invalid_calls, run.unrecovered] {
                    td.number.faint[number == 0] { (count(number)) }
                }
                td.number { (run.duration_ms.map_or_else(nothing, |millis| html! { (duration(millis)) })) }
            }
        }
    };
    parts::table("Runs", head, rows)
}

pub fn verdict(success: Option<bool>, open: bool, completed: Option<bool>) -> Markup {
    match (success, open, completed) {
        (Some(true), ..) => badge("good", "succeeded"),
        (Some(false), ..) => badge("bad", "failed"),
        (None, true, _) => badge("", "still open"),
        (None, false, Some(false)) => badge("warn", "ended in an error"),
        (None, false, _) => badge("", "no verdict"),
    }
}
