//! The routes that the API port has in every role.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::get;
use callgauge_analyzer::api::{self, Problem, Scrape};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;

/// It says that the process answers, and nothing of the store: a restart would not mend a full disk.
pub fn healthz() -> Router {
    Router::new().route("/healthz", get("ok\n"))
}

/// The counters, for Prometheus and as rows.
pub fn metrics(registry: Registry) -> Router {
    let scrape: Scrape = Arc::new(move || {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).map(|()| text)
    });
    Router::new().route("/metrics", get(text)).with_state(scrape.clone()).merge(api::health(scrape))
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
