//! The answers that OTLP prescribes for an accepted request and for a refused one.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::time::Duration;

use axum::http::StatusCode;
use callgauge_model::Source;
use itertools::Itertools;
use prost::Message;
use serde_json::json;
use tonic::Code;

use crate::judge::Judgement;
use crate::otlp::{DecodeError, Decoded, Encoding, Signal};

/// The instrumentation scope of callgauge's own traces.
pub const OWN_SCOPE: &str = "callgauge.server";

/// Why nothing of a request was stored. The text goes to the sender and to the log, so it never quotes the request.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("this port takes OTLP: post to /v1/traces, /v1/logs or /v1/metrics, or call their gRPC services")]
    UnknownPath,
    #[error("OTLP is sent with POST")]
    WrongMethod,
    #[error("the Content-Type must be application/x-protobuf or application/json")]
    UnknownContentType,
    #[error("the compression must be gzip, zstd, deflate or none")]
    UnknownCompression,
    #[error("the body is not compressed as its header says: {0}")]
    BadCompression(std::io::Error),
    #[error("the body is not one whole gRPC message")]
    BadFrame,
    #[error("the body cannot be read as OTLP: {0}")]
    Malformed(#[from] DecodeError),
    #[error("the request is over {mib} MiB: send smaller batches, or raise limits.request_mib")]
    TooLarge { mib: NonZeroU16 },
    #[error("the body did not arrive within {seconds} s (limits.client_seconds)")]
    TooSlow { seconds: NonZeroU16 },
    #[error("the body stopped arriving, and its room was needed: send it again")]
    Stalled,
    #[error("the connection broke before the body ended")]
    Interrupted,
    #[error("too much is in flight (limits.in_flight_mib, limits.in_flight_requests): send it again shortly")]
    Busy,
    /// The store could not be written. The cause may name paths and buckets, so only the log has it.
    #[error("the store cannot be written now: send it again shortly")]
    StoreFailing(#[source] callgauge_store::Error),
    #[error("a bug in callgauge stopped this request; the server's log says where")]
    Crashed,
}

impl Refusal {
    /// The HTTP status and the gRPC code. Senders retry 503 and UNAVAILABLE, and drop the batch on all the others.
    pub fn codes(&self) -> (StatusCode, Code) {
        match self {
            Self::Unauthenticated(_) => (StatusCode::UNAUTHORIZED, Code::Unauthenticated),
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, Code::PermissionDenied),
            Self::UnknownPath => (StatusCode::NOT_FOUND, Code::Unimplemented),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, Code::Unimplemented),
            Self::UnknownContentType => (StatusCode::UNSUPPORTED_MEDIA_TYPE, Code::Unimplemented),
            Self::UnknownCompression => (StatusCode::BAD_REQUEST, Code::Unimplemented),
            Self::TooLarge { .. } | Self::Malformed(DecodeError::TooManyValues) => {
                (StatusCode::PAYLOAD_TOO_LARGE, Code::ResourceExhausted)
            }
            Self::BadCompression(_) | Self::BadFrame | Self::Malformed(_) => {
                (StatusCode::BAD_REQUEST, Code::InvalidArgument)
            }
            Self::TooSlow { .. } | Self::Stalled | Self::Interrupted | Self::Busy | Self::StoreFailing(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable)
            }
            // The same bytes would crash again, and hold up the sender's queue.
            Self::Crashed => (StatusCode::INTERNAL_SERVER_ERROR, Code::Internal),
        }
    }

    /// How long a sender should wait. It is short, since an SDK drops its batch if the wait outlasts its timeout.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        (self.codes().1 == Code::Unavailable).then_some(Duration::from_secs(1))
    }

    /// Encodes the refusal as a `google.rpc.Status`.
    pub(super) fn encode(&self, encoding: Encoding) -> Vec<u8> {
        let (code, message) = (self.codes().1 as i32, self.to_string());
        match encoding {
            Encoding::Protobuf => tonic_types::Status { code, message, details: Vec::new() }.encode_to_vec(),
            Encoding::Json => json!({ "code": code, "message": message }).to_string().into_bytes(),
        }
    }
}

/// What became of each span, log record or data point of a request.
#[derive(Clone, Debug)]
pub struct Accepted {
    /// The signal of the records that it held, whatever its path said.
    pub signal: Signal,
    pub received: u64,
    /// How many records were left out on purpose, by reason.
    pub ignored: BTreeMap<&'static str, u64>,
    pub refused: BTreeMap<&'static str, u64>,
    /// Whether it held nothing but callgauge's own traces.
    pub own: bool,
}

impl Accepted {
    pub(super) fn new(Decoded { request, data_points }: &Decoded, judgement: &Judgement) -> Self {
        let signal = match request.scopes.iter().find_map(|scope| scope.records.first()) {
            Some(record) if record.source == Source::Log => Signal::Logs,
            Some(_) => Signal::Traces,
            None => Signal::Metrics,
        };
        let mut ignored = judgement.ignored.clone();
        ignored.extend((*data_points > 0).then_some(("metrics", *data_points)));
        Self {
            signal,
            received: data_points + request.scopes.iter().map(|scope| scope.records.len() as u64).sum::<u64>(),
            ignored,
            refused: judgement.refused.clone(),
            own: request.scopes.iter().all(|scope| scope.name == OWN_SCOPE),
        }
    }

    /// Counts every record as refused, for a request that was read and then could not be stored.
    pub(super) fn refused_whole(self, refusal: &Refusal) -> Self {
        Self { ignored: BTreeMap::new(), refused: [(refusal.into(), self.received)].into(), ..self }
    }

    pub fn stored(&self) -> u64 {
        self.received.saturating_sub(total(&self.ignored) + total(&self.refused))
    }

    /// Encodes an `Export…ServiceResponse`. The responses of the three signals differ only in the name of the count.
    pub(super) fn encode(&self, encoding: Encoding) -> Vec<u8> {
        let partial_success = Some(total(&self.refused)).filter(|rejected| *rejected > 0).map(|rejected| {
            let reasons = self.refused.iter().map(|(reason, count)| format!("{count} for {reason}")).join(", ");
            PartialSuccess { rejected, error_message: format!("refused {reasons}; the rest were accepted") }
        });
        match (encoding, partial_success) {
            (Encoding::Protobuf, partial_success) => ExportResponse { partial_success }.encode_to_vec(),
            (Encoding::Json, None) => b"{}".to_vec(),
            (Encoding::Json, Some(PartialSuccess { rejected, error_message })) => {
                let count = if self.signal == Signal::Logs { "rejectedLogRecords" } else { "rejectedSpans" };
                json!({ "partialSuccess": { count: rejected.to_string(), "errorMessage": error_message } })
                    .to_string()
                    .into_bytes()
            }
        }
    }
}

fn total(counts: &BTreeMap<&str, u64>) -> u64 {
    counts.values().sum()
}

#[derive(Message)]
struct ExportResponse {
    #[prost(message, optional, tag = "1")]
    partial_success: Option<PartialSuccess>,
}

#[derive(Message)]
struct PartialSuccess {
    #[prost(uint64, tag = "1")]
    rejected: u64,
    #[prost(string, tag = "2")]
    error_message: String,
}
