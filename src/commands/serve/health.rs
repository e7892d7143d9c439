//! The routes that the API port has in every role.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::get;
use callgauge_store::Store;
use callgauge_web::api::{self, Problem, Scrape};
use itertools::Itertools;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

/// The route `/healthz`. It says that the process answers, and nothing of the store, since a restart would not mend a
/// full disk.
pub fn healthz() -> Router {
    Router::new().route("/healthz", get("ok\n"))
}

/// The counters, for Prometheus and as rows.
pub fn metrics(mut registry: Registry, stores: Vec<Store>) -> Router {
    let requests = Family::<[(&str, &str); 1], Counter>::default();
    if stores.iter().any(Store::is_bucket) {
        registry.register("bucket_requests", "Requests to the bucket, without the client's retries", requests.clone());
    }
    let scrape: Scrape = Arc::new(move || {
        let made = stores.iter().filter_map(Store::requests).flat_map(|made| {
            [("write", made.writes), ("read", made.reads), ("list", made.listings), ("delete", made.deletions)]
        });
        for (operation, total) in made.into_grouping_map().sum() {
            requests.get_or_create(&[("operation", operation)]).inner().fetch_max(total, Ordering::Relaxed);
        }
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).map(|()| text)
    });
    Router::new().route("/metrics", get(text)).with_state(scrape.clone()).merge(api::health(scrape))
}

/// The same routes for a team's token. The counters cover every team, so it gets none of them.
pub fn withheld_metrics() -> Router {
    let refuse = async || Problem::new(StatusCode::FORBIDDEN, "the server's counters need the plain read token");
    Router::new().route("/metrics", get(refuse)).route("/api/v1/health", get(refuse))
}

async fn text(State(scrape): State<Scrape>) -> Result<impl IntoResponse, StatusCode> {
    let text = scrape().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
}

pub async fn not_found(uri: Uri) -> Problem {
    let hint = match uri.path() {
        "/api/v1/labels" => "labels go to a server that collects, and this one has --role api",
        path if path.starts_with("/v1/") || path.starts_with("/opentelemetry.") => {
            "OTLP goes to the ports of --otlp-http and --otlp-grpc"
        }
        _ => "there is no such path",
    };
    Problem::new(StatusCode::NOT_FOUND, hint)
}
