//! The HTTP API under `/api/v1`.
//!
//! An endpoint is a handler with a `utoipa::path`, and a line in [`Api::reading`]. It takes its filters with `Asked` or
//! `Paged`, does its work inside `Api::ask`, answers with `Rows`, and fails with a [`Problem`]. Tokens and TLS are the
//! server's business.

mod advice;
mod alerts;
mod breakdowns;
mod changes;
mod compare;
mod health;
mod labels;
mod parameters;
mod percentiles;
mod problem;
mod rows;
mod runs;
mod sql;
mod state;
mod summary;
mod teams;
mod tempo;
mod timeseries;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::routing::get;
use axum::{Extension, Json, Router};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::compare::{Axis, Slices};
pub use self::health::Scrape;
pub use self::labels::{Labelled, Labeller};
pub(crate) use self::parameters::{Asked, Filters, Page, Paged, literal, plain, set_filter};
pub use self::problem::Problem;
use self::rows::Rows;
pub use self::state::{Api, Settings, Setup};
pub use self::teams::narrowed_by_team;

const QUERY_BYTES: usize = 1 << 20;
const LABEL_BYTES: usize = 16 << 20;
#[derive(OpenApi)]
#[openapi(info(title = "callgauge", description = "How AI agents fare at their tool calls."), security((), ("read_token" = [])))]
struct Description;

impl Api {
    /// The routes that the read token opens.
    pub fn reading(self: &Arc<Self>) -> Router {
        let (routes, mut description) = OpenApiRouter::with_openapi(Description::openapi())
            .routes(routes!(summary::report))
            .routes(routes!(summary::summary))
            .routes(routes!(summary::tools))
            .routes(routes!(summary::values))
            .routes(routes!(summary::attribute_values))
            .routes(routes!(timeseries::timeseries))
            .routes(routes!(percentiles::percentiles))
            .routes(routes!(breakdowns::rejections))
            .routes(routes!(breakdowns::errors))
            .routes(routes!(breakdowns::confusion))
            .routes(routes!(advice::advice))
            .routes(routes!(changes::list_changes))
            .routes(routes!(compare::compare))
            .routes(routes!(alerts::regressions))
            .routes(routes!(alerts::alerts))
            .routes(routes!(runs::runs))
            .routes(routes!(runs::run))
            .routes(routes!(sql::sql))
            .routes(routes!(tempo::traces))
            .routes(routes!(tempo::echo))
            .routes(routes!(tempo::trace))
            .routes(routes!(tempo::bare_trace))
            .split_for_parts();
        description.merge(writing_routes().into_openapi());
        description.merge(health_routes().into_openapi());
        let tokens =
            ["read_token", "ingest_token"].map(|name| (name, SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer))));
        description.components.get_or_insert_default().add_security_schemes_from_iter(tokens);
        // A dashboard that has no run to show asks for the calls of an empty id.
        let routes = routes.route("/api/v1/runs/", get(Json([(); 0])));
        let routes = routes.route("/api/v1/openapi.json", get(Json(description)));
        narrowed_by_team(routes.layer(DefaultBodyLimit::max(QUERY_BYTES)).with_state(self.clone()))
    }

    /// The routes that the ingest token opens.
    pub fn writing(self: &Arc<Self>, labeller: Labeller) -> Router {
        let routes = Router::from(writing_routes()).layer(Extension(labeller));
        narrowed_by_team(routes.layer(DefaultBodyLimit::max(LABEL_BYTES)).with_state(self.clone()))
    }
}

/// The route that a server has in every role, since it needs no store.
pub fn health(scrape: Scrape) -> Router {
    Router::from(health_routes().with_state(scrape))
}

fn health_routes() -> OpenApiRouter<Scrape> {
    OpenApiRouter::new().routes(routes!(health::health))
}

fn writing_routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(labels::labels))
}
