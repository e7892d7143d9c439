//! OTLP over gRPC. Its three services have one unary method each, so they are three routes.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Router};
use bytes::BufMut;
use tonic::Status;
use tonic::codec::{EncodeBody, EncodeBuf, Encoder};

use super::body::{Compression, Envelope};
use super::respond::{ACCEPTED_COMPRESSION, GRPC, grpc_refusal, is_grpc};
use super::{Receiver, Refusal};
use crate::otlp::{Encoding, Signal};

pub(super) fn routes() -> Router<Arc<Receiver>> {
    let route = |signal| post(move |State(receiver), request| export(receiver, signal, request));
    Router::new()
        .route("/opentelemetry.proto.collector.trace.v1.TraceService/Export", route(Signal::Traces))
        .route("/opentelemetry.proto.collector.logs.v1.LogsService/Export", route(Signal::Logs))
        .route("/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", route(Signal::Metrics))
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
        Err(refused) => grpc_refusal(&refused),
    }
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
