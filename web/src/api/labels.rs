use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Extension, State};
use futures::future::BoxFuture;

use super::{Api, Problem};
use callgauge_analyzer::Engine;

/// Reads a file of labels and stores them. The server supplies it, since it takes the collector's privacy step.
pub type Labeller = Arc<dyn Fn(Bytes, Engine) -> BoxFuture<'static, Result<Labelled, Problem>> + Send + Sync>;

#[derive(serde::Serialize, utoipa::ToSchema)]
pub struct Labelled {
    pub labels: usize,
    /// On labels that match no run, tools never seen and fields passed over.
    pub notes: Vec<String>,
}

/// Stores ground truth about runs, all of it or none.
///
/// The body is what `callgauge label` reads: JSON Lines, a JSON array or CSV. A later label changes only the fields that
/// it gives, and a null clears one.
#[utoipa::path(
    post,
    path = "/api/v1/labels",
    security((), ("ingest_token" = [])),
    request_body(content = String, content_type = "text/plain"),
    responses((status = OK, description = "Stored", body = Labelled), Problem),
)]
pub(super) async fn labels(
    State(api): State<Arc<Api>>,
    Extension(labeller): Extension<Labeller>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Labelled>, Problem> {
    let file = body?;
    api.ask(async move |engine| Ok(labeller(file, engine).await)).await?.map(Json)
}
