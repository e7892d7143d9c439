//! OTLP over HTTP.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_ENCODING};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use axum::{Extension, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::body::{Compression, Envelope};
use super::respond::{encoding, http_refusal, reply};
use super::{Receiver, Refusal};
use crate::otlp::Signal;

/// The prefix that Langfuse's SDKs put before OTLP's paths.
const LANGFUSE_PREFIX: &str = "/api/public/otel";

pub(super) fn routes() -> Router<Arc<Receiver>> {
    let signals = Router::new()
        .route("/v1/traces", route(Some(Signal::Traces)))
        .route("/v1/logs", route(Some(Signal::Logs)))
        .route("/v1/metrics", route(Some(Signal::Metrics)));
    // An SDK posts to `/` when it is given one signal's endpoint with no path.
    signals.clone().nest(LANGFUSE_PREFIX, signals).route("/", route(None))
}

fn route(signal: Option<Signal>) -> MethodRouter<Arc<Receiver>> {
    post(move |State(receiver), request| export(receiver, signal, request))
        .fallback(async |receiver: State<Arc<Receiver>>, request| receiver.refuse(request, Refusal::WrongMethod))
}

async fn export(receiver: Arc<Receiver>, signal: Option<Signal>, request: Request) -> Response {
    let Some(encoding) = encoding(request.headers()) else {
        return receiver.refuse(request, Refusal::UnknownContentType);
    };
    let compression = match Compression::named(request.headers().get(CONTENT_ENCODING)) {
        Ok(compression) => compression,
        Err(refusal) => return receiver.refuse(request, refusal),
    };
    let (head, body) = request.into_parts();
    match receiver.receive(Envelope { signal, encoding, compression, framed: false }, body).await {
        Ok(accepted) => {
            let reply = reply(StatusCode::OK, encoding, accepted.encode(encoding));
            (Extension(accepted), reply).into_response()
        }
        Err(refused) => http_refusal(&refused, &head.headers),
    }
}

/// A bearer token, or the password of basic authentication, which is all that Langfuse's SDKs can send.
pub fn presented_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, credentials) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = STANDARD.decode(credentials.trim()).ok()?;
        return pair.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from);
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| credentials.trim().into())
}
