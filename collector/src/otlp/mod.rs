//! Decodes OTLP requests, from protobuf or JSON, without copying their text.
//!
//! Only a broken structure fails a request. Text that is not UTF-8 is repaired, and ids are passed on as they came, so
//! that one bad span can be refused alone.

mod common;
pub(crate) mod json;
pub(crate) mod protobuf;
#[cfg(test)]
mod tests;
pub(crate) mod wire;

use bumpalo::Bump;
pub use common::{DecodeError, Decoded, Encoding, MAX_VALUES, Signal};
pub(crate) use common::{repaired, status, time};

use crate::record::Request;
use crate::value::parse_json;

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

/// Decodes a request of any signal. If `signal` is not given, it is told from the bytes.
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
