use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{RawQuery, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::{Api, Problem};
use callgauge_analyzer::Error;

#[derive(serde::Deserialize, utoipa::ToSchema)]
pub(super) struct Statement {
    #[schema(example = "SELECT tool, count(*) AS calls FROM calls GROUP BY tool")]
    sql: String,
}

/// Runs one read-only query on the SQL tables.
///
/// It reaches no file, URL or setting. Past its limit on time, memory or rows it fails: an answer is never cut short.
#[utoipa::path(
    post,
    path = "/api/v1/sql",
    request_body = Statement,
    responses((status = OK, description = "An object a row", body = [Object]), Problem),
)]
pub(super) async fn sql(
    State(api): State<Arc<Api>>,
    RawQuery(parameters): RawQuery,
    body: Result<Bytes, BytesRejection>,
) -> Result<impl IntoResponse, Problem> {
    let body = body?;
    if let Some((name, _)) = url::form_urlencoded::parse(parameters.unwrap_or_default().as_bytes()).next() {
        return Err(Error::parameter(&name, "SQL takes no parameters; put the condition in the query").into());
    }
    let Statement { sql } = serde_json::from_slice(&body)
        .map_err(|error| Error::parameter("sql", format!(r#"the body must be {{"sql": "SELECT …"}} ({error})"#)))?;
    let rows = api.in_turn(api.sandbox.query(&sql)).await?;
    Ok(([(CONTENT_TYPE, "application/json")], rows))
}
