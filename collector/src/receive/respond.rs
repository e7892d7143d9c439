//! Writes an answer in the protocol and the encoding that its request came in.

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use tonic::Status;
use tonic_types::{ErrorDetails, StatusExt};

use super::Refusal;
use crate::otlp::Encoding;

const PROTOBUF: &str = "application/x-protobuf";
const JSON: &str = "application/json";
pub(super) const GRPC: &str = "application/grpc";
pub(super) const ACCEPTED_COMPRESSION: (&str, &str) = ("grpc-accept-encoding", "gzip,zstd,deflate,identity");

/// Refuses in the request's encoding. If that is unknown it uses JSON, which a person can read.
pub(super) fn http_refusal(refusal: &Refusal, request: &HeaderMap) -> Response {
    let encoding = encoding(request).unwrap_or(Encoding::Json);
    let retry_after = refusal.retry_after().map(|wait| [(RETRY_AFTER, wait.as_secs())]);
    (retry_after, reply(refusal.codes().0, encoding, refusal.encode(encoding))).into_response()
}

pub(super) fn reply(status: StatusCode, encoding: Encoding, body: Vec<u8>) -> Response {
    let media_type = if encoding == Encoding::Json { JSON } else { PROTOBUF };
    (status, [(CONTENT_TYPE, media_type)], body).into_response()
}

pub(super) fn encoding(headers: &HeaderMap) -> Option<Encoding> {
    let media_type = headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim();
    let known = [(PROTOBUF, Encoding::Protobuf), (JSON, Encoding::Json)];
    known.into_iter().find_map(|(name, encoding)| media_type.eq_ignore_ascii_case(name).then_some(encoding))
}

pub(super) fn is_grpc(headers: &HeaderMap) -> bool {
    let rest = headers.get(CONTENT_TYPE).and_then(|media_type| media_type.as_bytes().strip_prefix(GRPC.as_bytes()));
    matches!(rest, Some([] | [b'+' | b';', ..]))
}

pub(super) fn grpc_refusal(refusal: &Refusal) -> Response {
    let (code, message) = (refusal.codes().1, refusal.to_string());
    let status = match refusal.retry_after() {
        Some(wait) => Status::with_error_details(code, message, ErrorDetails::with_retry_info(Some(wait))),
        None => Status::new(code, message),
    };
    ([ACCEPTED_COMPRESSION], status.into_http::<axum::body::Body>()).into_response()
}
