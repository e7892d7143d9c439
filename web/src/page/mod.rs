//! The built-in page: HTML and SVG made on the server, with no script, which loads nothing.
//!
//! `/` is the overview, and with one `tool` that tool in depth. `/runs` lists runs, and `/run?id=` shows one. All take
//! the API's filters. Names are parameters and not path segments, where a browser would rewrite `..`, and links are
//! relative, so that a proxy may add a prefix. Tokens are the server's business.

mod address;
mod chart;
mod filters;
mod findings;
mod frame;
mod overview;
mod parts;
mod regressions;
mod release;
mod run;
mod runs;
mod tables;
mod tool;

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use callgauge_model::Time;
use itertools::Itertools;
use maud::html;

use self::address::{Address, Links, View};
use self::filters::Choices;
pub use self::frame::sign_in;
use self::frame::{Content, Frame};
use self::overview::Overview;
use crate::api::{Api, Asked, Paged, Problem};
use callgauge_analyzer::metrics::Dimension;
use callgauge_analyzer::runs::Which;
use callgauge_analyzer::timeline::Timeline;
use callgauge_analyzer::{Engine, Error, Filter, Result, advice};

/// How many of the findings' example runs a file holds.
const RUNS_IN_A_FILE: usize = 12;

/// Marks a request that a session cookie let in, whose page then offers to sign out.
#[derive(Clone, Copy)]
pub struct SignedIn;

type Session = Option<Extension<SignedIn>>;

pub fn router(api: Arc<Api>) -> Router {
    Router::new().route("/", get(overview)).route("/runs", get(runs)).route("/run", get(run)).with_state(api)
}

async fn overview(State(api): State<Arc<Api>>, uri: Uri, session: Session, asked: Result<Asked, Problem>) -> Response {
    let (here, setup) = (Address::new(View::Overview, &uri), api.clone());
    let frame = Frame::new(&here, session.is_some());
    let content = async {
        let Asked(filter, _) = asked?;
        api.ask(async move |engine| {
            let by = [if filter.names_one_tool() { Dimension::Version } else { Dimension::Tool }];
            let overview = Overview::read(&engine, &filter, &by, &setup.advice, setup.trace_url.as_deref());
            let (overview, choices) = tokio::try_join!(overview, Choices::read(&engine, &filter))?;
            Ok(overview.content(choices.form(&here, &filter), &Links::Served(here)))
        })
        .await
    };
    frame.respond(content.await)
}

async fn runs(
    State(api): State<Arc<Api>>,
    uri: Uri,
    session: Session,
    asked: Result<Paged<Which>, Problem>,
) -> Response {
    let here = Address::new(View::Runs, &uri);
    let frame = Frame::new(&here, session.is_some());
    let content = async {
        let Paged(filter, page, which) = asked?;
        api.ask(async move |engine| runs::content(&engine, &filter, &which, page, here).await).await
    };
    frame.respond(content.await)
}

async fn run(
    State(api): State<Arc<Api>>,
    uri: Uri,
    session: Session,
    asked: Result<Asked<Which>, Problem>,
) -> Response {
    let (here, trace_url) = (Address::new(View::Run, &uri), api.trace_url.clone());
    let frame = Frame::new(&here, session.is_some());
    let content = async {
        let id = asked?.1.id.ok_or_else(|| Error::parameter("id", "name a run or a trace"))?;
        api.ask(async move |engine| {
            let run = Timeline::of(&engine, &id, trace_url.as_deref(), Time::now()).await?;
            Ok(Content { title: format!("Run {}", run.run_id), body: run::view(&run, &Links::Served(here)) })
        })
        .await
    };
    frame.respond(content.await)
}

/// The overview and its findings' example runs, as one document that needs no server.
pub async fn file(
    engine: &Engine,
    filter: &Filter,
    by: &[Dimension],
    settings: &advice::Settings,
    trace_url: Option<&str>,
) -> Result<String> {
    let overview = Overview::read(engine, filter, by, settings, trace_url).await?;
    let examples = overview.report.advice.findings.iter().flat_map(|finding| finding.examples.iter().enumerate());
    // Each finding's first example comes before any second one.
    let ids = examples.sorted_by_key(|(place, _)| *place).map(|(_, example)| example.run_id.clone());
    let ids = ids.unique().take(RUNS_IN_A_FILE).collect_vec();
    let runs = futures::future::try_join_all(ids.iter().map(|id| Timeline::of(engine, id, trace_url, Time::now())));
    let runs = runs.await?;
    let links = Links::File { runs: runs.iter().map(|run| run.run_id.clone()).collect() };
    let Content { title, body } = overview.content(html! {}, &links);
    let body = html! {
        (body)
        @for (place, run) in runs.iter().enumerate() {
            article.enclosed id=(address::run_anchor(place)) { (run::view(run, &links)) }
        }
    };
    Ok(frame::file(Content { title, body }))
}
