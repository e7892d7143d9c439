//! The built-in page: HTML and SVG made on the server, with no script, which loads nothing.
//!
//! `/` is the overview, and with one `tool` that tool in depth. `/tools` and `/runs` are lists, `/run?id=` shows one run,
//! and `/compare` sets two slices side by side. All take the API's filters. Names are parameters and not path segments,
//! where a browser would rewrite `..`, and links are relative, so that a proxy may add a prefix. Tokens are the server's
//! business.

mod address;
mod blank;
mod breakdowns;
mod chart;
mod compare;
mod file;
mod filters;
mod findings;
mod frame;
mod gauges;
mod outcomes;
mod overview;
mod parts;
mod refusal;
mod regressions;
mod release;
mod run;
mod runs;
mod table;
mod tool;
mod tools;

use std::sync::Arc;

use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use callgauge_analyzer::metrics::Dimension;
use callgauge_analyzer::runs::Which;
use callgauge_analyzer::timeline::Timeline;
use callgauge_analyzer::{Engine, Error, Result};
use callgauge_model::Time;

use self::address::{Address, Links};
pub use self::file::file;
use self::frame::Content;
pub use self::frame::sign_in;
use self::overview::Overview;
use crate::api::{Api, Asked, Paged, Problem, Slices};

/// How many services the overview advises. The others get advice when a filter picks them.
const MOST_ADVISED: usize = 10;

/// Marks a request that a session cookie let in, whose page then offers to sign out.
#[derive(Clone, Copy)]
pub struct SignedIn;

/// The shell commands that point an agent at this server, if it takes traces.
#[derive(Clone, Default)]
struct Sender(Option<Arc<str>>);

/// `sender` is the shell commands that point an agent at this server. An empty store shows them.
pub fn router(api: Arc<Api>, sender: Option<String>) -> Router {
    Router::new()
        .route("/", get(overview))
        .route("/tools", get(tools))
        .route("/runs", get(runs))
        .route("/run", get(run))
        .route("/compare", get(compare))
        .layer(Extension(Sender(sender.map(Arc::from))))
        .with_state(api)
}

/// One request for a view.
struct Visit {
    here: Address,
    signed_in: bool,
    sender: Sender,
}

impl<State: Sync> FromRequestParts<State> for Visit {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(request: &mut Parts, _: &State) -> Result<Self, Self::Rejection> {
        let signed_in = request.extensions.get::<SignedIn>().is_some();
        let sender = request.extensions.get().cloned().unwrap_or_default();
        Ok(Self { here: Address::new(&request.uri), signed_in, sender })
    }
}

impl Visit {
    /// Shows what `view` makes of the parameters, or why they were refused, or how to fill an empty store.
    async fn answer<Parameters, Viewing>(
        self,
        api: &Api,
        asked: Result<Parameters, Problem>,
        view: impl FnOnce(Engine, Parameters, Address) -> Viewing + Clone + Send + 'static,
    ) -> Response
    where
        Parameters: Clone + Send + 'static,
        Viewing: Future<Output = Result<Content>> + Send,
    {
        let Self { here, signed_in, sender: Sender(sender) } = self;
        let address = here.clone();
        let content = async move {
            let asked = asked?;
            api.ask(move |engine| async move {
                if engine.is_empty() {
                    let only = engine.snapshot().parts().first().filter(|_| engine.snapshot().parts().len() == 1);
                    let team =
                        only.and_then(|part| part.name.as_deref()).filter(|team| *team != callgauge_analyzer::NO_TEAM);
                    Ok(blank::waiting(sender.as_deref(), team))
                } else {
                    view(engine, asked, address).await
                }
            })
            .await
        };
        frame::respond(&here, signed_in, content.await.unwrap_or_else(|problem| refusal::explain(&problem, &here)))
    }
}

async fn overview(State(api): State<Arc<Api>>, visit: Visit, asked: Result<Asked, Problem>) -> Response {
    let (asked, setup) = (asked.map(|Asked(filter, _)| filter), api.clone());
    let view = async move |engine: Engine, filter: callgauge_analyzer::Filter, here| {
        let by = [if filter.names_one_tool() { Dimension::Version } else { Dimension::Tool }];
        let overview =
            Overview::read(&engine, &filter, &by, &setup.advice, setup.trace_url.as_deref(), MOST_ADVISED).await?;
        Ok(overview.content(&Links::Served(here)))
    };
    visit.answer(&api, asked, view).await
}

async fn tools(State(api): State<Arc<Api>>, visit: Visit, asked: Result<Paged<tools::Listing>, Problem>) -> Response {
    let asked = asked.map(|Paged(filter, page, listing)| (filter, page, listing));
    visit.answer(&api, asked, tools::content).await
}

async fn runs(State(api): State<Arc<Api>>, visit: Visit, asked: Result<Paged<Which>, Problem>) -> Response {
    visit.answer(&api, asked.map(|Paged(filter, page, which)| (filter, page, which)), runs::content).await
}

async fn run(State(api): State<Arc<Api>>, visit: Visit, asked: Result<Asked<Which>, Problem>) -> Response {
    let unnamed = || Error::parameter("id", "name a run or a trace").into();
    let (id, trace_url) = (asked.and_then(|Asked(_, which)| which.id.ok_or_else(unnamed)), api.trace_url.clone());
    let view = async move |engine: Engine, id: String, here| {
        let run = Timeline::of(&engine, &id, trace_url.as_deref(), Time::now()).await?;
        Ok(Content::new(format!("Run {}", run.run_id), run::view(&run, "", &Links::Served(here))))
    };
    visit.answer(&api, id, view).await
}

async fn compare(State(api): State<Arc<Api>>, visit: Visit, asked: Result<Asked<Slices>, Problem>) -> Response {
    let (asked, setup) = (asked.map(|Asked(filter, slices)| (filter, slices)), api.clone());
    let view = async move |engine: Engine, (filter, slices), here| {
        compare::content(&engine, &filter, slices, &setup.advice, here).await
    };
    visit.answer(&api, asked, view).await
}
