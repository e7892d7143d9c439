//! What the decoders of both encodings share.

use bumpalo::Bump;
use callgauge_model::{Status, Time};

use super::wire;
use crate::record::Request;
use crate::value::SyntaxError;

/// The most values that a request may hold. An empty one takes two bytes on the wire and fifty or more once decoded.
pub const MAX_VALUES: usize = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    Traces,
    Logs,
    Metrics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Protobuf,
    Json,
}

/// Why a request cannot be read. It names the place and never quotes the content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("invalid protobuf at byte {offset}: {cause}")]
    Protobuf { offset: usize, cause: wire::Cause },
    #[error("invalid JSON at line {line}, column {column}: {cause}")]
    Json { line: usize, column: usize, cause: SyntaxError },
    #[error("{path} must be {expected}")]
    Shape { path: String, expected: &'static str },
    #[error("a request may hold {MAX_VALUES} values; send smaller batches")]
    TooManyValues,
}

/// What one or several requests held, of any signal.
#[derive(Debug, Default, PartialEq)]
pub struct Decoded<'a> {
    pub request: Request<'a>,
    pub data_points: u64,
}

/// The bytes as text, with U+FFFD in place of whatever is not UTF-8.
#[inline]
pub(crate) fn repaired<'a>(bytes: &'a [u8], arena: &'a Bump) -> &'a str {
    simdutf8::basic::from_utf8(bytes).unwrap_or_else(|_| arena.alloc_str(&String::from_utf8_lossy(bytes)))
}

pub(crate) fn time(nanoseconds: u64) -> Time {
    Time(nanoseconds.try_into().unwrap_or(i64::MAX))
}

pub(crate) fn status(code: u64) -> Status {
    code.try_into().ok().and_then(Status::from_repr).unwrap_or_default()
}

pub(super) fn add_dropped(dropped: u32, more: u64) -> u32 {
    dropped.saturating_add(more.try_into().unwrap_or(u32::MAX))
}
