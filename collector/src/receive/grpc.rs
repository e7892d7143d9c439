//! OTLP over gRPC. Its three services have one unary method each, so they are three routes.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Router};
use bytes::BufMut;
use tonic::Status;
use tonic::codec::{EncodeBody, EncodeBuf, Encoder};
use tonic_types::{ErrorDetails, StatusExt};

use super::{Compression, Envelope, Receiver, Refusal};
use crate::otlp::{Encoding, Signal};

const GRPC: &str = "application/grpc";
const ACCEPTED_COMPRESSION: (&str, &str) = ("grpc-accept-encoding", "gzip,zstd,deflate,identity");

pub(super) fn routes() -> Router<Arc<Receiver>> {
    let route = |signal| post(move |State(receiver), request| export(receiver, signal, request));
    Router::new()
        .route("/opentelemetry.proto.collector.trace.v1.TraceService/Export", route(Signal::Traces))
        .route("/opentelemetry.proto.collector.logs.v1.LogsService/Export", route(Signal::Logs))
        .route("/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", route(Signal::Metrics))
}

pub(super) fn is_grpc(headers: &HeaderMap) -> bool {
    let rest = headers.get(CONTENT_TYPE).and_then(|media_type| media_type.as_bytes().strip_prefix(GRPC.as_bytes()));
    matches!(rest, Some([] | [b'+' | b';', ..]))
}

async fn export(receiver: Arc<Receiver>, signal: Signal, request: Request) -> Response {
    if !is_grpc(request.headers()) {
        return receiver.refuse(request, Refusal::UnknownPath);
    }
    let compression = match Compression::named(request.headers().get("grpc-encoding")) {
        Ok(compression) => compression,
        Err(refusal) => return receiver.refuse(request, refusal),
    };
    let envelope = Envelope { signal: Some(signal), encoding: Encoding::Protobuf, compression, framed: true };
    match receiver.receive(envelope, request.into_body()).await {
        Ok(accepted) => {
            let message = futures::stream::iter([Ok(accepted.encode(Encoding::Protobuf))]);
            let body = axum::body::Body::new(EncodeBody::new_server(Encoded, message, None, Default::default(), None));
            (Extension(accepted), [(CONTENT_TYPE, GRPC)], [ACCEPTED_COMPRESSION], body).into_response()
        }
        Err(refused) => refusal(&refused),
    }
}

pub(super) fn refusal(refusal: &Refusal) -> Response {
    let (code, message) = (refusal.codes().1, refusal.to_string());
    let status = match refusal.retry_after() {
        Some(wait) => Status::with_error_details(code, message, ErrorDetails::with_retry_info(Some(wait))),
        None => Status::new(code, message),
    };
    ([ACCEPTED_COMPRESSION], status.into_http::<axum::body::Body>()).into_response()
}

/// Passes on a message that is already encoded.
struct Encoded;

impl Encoder for Encoded {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}
