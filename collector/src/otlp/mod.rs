//! Decodes OTLP requests, from protobuf or JSON, without copying their text.
//!
//! Only a broken structure fails a request. Text that is not UTF-8 is repaired, and ids are passed on as they came, so
//! that one bad span can be refused alone.

pub(crate) mod json;
pub(crate) mod protobuf;
#[cfg(test)]
mod tests;
pub(crate) mod wire;

use bumpalo::Bump;
use callgauge_model::{Status, Time};

use crate::record::Request;
use crate::value::{SyntaxError, parse_json};

/// Bounds the memory of decoding, since an empty value takes two bytes on the wire and fifty or more once decoded.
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

/// The spans or log records of a request. Metrics give an empty request: [`decode_any`] counts them.
///
/// JSON names its own signal, so it is read rightly even where it was sent to the other signal's path.
pub fn decode<'a>(
    bytes: &'a [u8],
    signal: Signal,
    encoding: Encoding,
    arena: &'a Bump,
) -> Result<Request<'a>, DecodeError> {
    decode_any(bytes, Some(signal), encoding, arena).map(|decoded| decoded.request)
}

/// What one or several requests held, of any signal.
#[derive(Debug, Default, PartialEq)]
pub struct Decoded<'a> {
    pub request: Request<'a>,
    pub data_points: u64,
}

/// With no `signal`, it is told from the bytes.
pub fn decode_any<'a>(
    bytes: &'a [u8],
    signal: Option<Signal>,
    encoding: Encoding,
    arena: &'a Bump,
) -> Result<Decoded<'a>, DecodeError> {
    let mut decoded = Decoded::default();
    match encoding {
        Encoding::Protobuf => protobuf::read(bytes, signal, arena, &mut decoded)?,
        Encoding::Json if json::has_too_many_values(bytes) => return Err(DecodeError::TooManyValues),
        Encoding::Json => {
            let text = repaired(bytes, arena).trim_start_matches('\u{feff}');
            let document = parse_json(text, arena).map_err(|cause| {
                let (line, column) = json::line_and_column(text, 0, cause);
                DecodeError::Json { line, column, cause }
            })?;
            json::read(document, arena, &mut decoded)?;
        }
    }
    Ok(decoded)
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

fn add_dropped(dropped: u32, more: u64) -> u32 {
    dropped.saturating_add(more.try_into().unwrap_or(u32::MAX))
}
