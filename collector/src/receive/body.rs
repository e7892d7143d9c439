//! Reads a request's body within the limits, for both transports.
//!
//! tonic's own reader is not used: it decompresses on the network thread, takes memory without asking, and answers an
//! oversized message with a code that senders retry.

use std::io::{self, Read};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::HeaderValue;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use futures::StreamExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::buffers::Buffer;
use super::limits::{Capacity, Reservation};
use super::{Limits, Refusal};
use crate::otlp::{Encoding, Signal};

/// A gRPC message starts with a flag, set if it is compressed, and a big-endian length.
const GRPC_PREFIX: usize = 5;

/// An upload counts as stalled while it sends fewer bytes than this in each period below.
const PROGRESS_BYTES: usize = 64 << 10;
const PROGRESS_PERIOD: Duration = Duration::from_millis(500);
/// The most bytes that are allocated for a body before it arrives, whatever length its sender declares.
const MAX_ADVANCE: usize = 1 << 20;

/// What a request's path and headers say of its body.
#[derive(Clone, Copy)]
pub(super) struct Envelope {
    /// The OTLP signal, or `None` if only the body can tell.
    pub signal: Option<Signal>,
    pub encoding: Encoding,
    pub compression: Option<Compression>,
    /// Whether the body starts with gRPC's message prefix.
    pub framed: bool,
}

#[derive(Clone, Copy, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub(super) enum Compression {
    #[strum(serialize = "gzip", serialize = "x-gzip")]
    Gzip,
    Zstd,
    #[strum(serialize = "deflate", serialize = "zlib")]
    Deflate,
}

impl Compression {
    /// Reads the compression from `Content-Encoding` or `grpc-encoding`.
    pub fn named(header: Option<&HeaderValue>) -> Result<Option<Self>, Refusal> {
        let name = header.map_or(Ok(""), HeaderValue::to_str).map_err(|_| Refusal::UnknownCompression)?;
        if name.is_empty() || name.eq_ignore_ascii_case("identity") {
            return Ok(None);
        }
        name.parse().map(Some).map_err(|_| Refusal::UnknownCompression)
    }

    fn reader(self, bytes: &[u8]) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(bytes)),
            Self::Deflate => Box::new(ZlibDecoder::new(bytes)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(bytes)?),
        })
    }
}

/// A whole message, as it was sent.
pub(super) struct Payload {
    body: Buffer,
    start: usize,
    compression: Option<Compression>,
}

impl Payload {
    fn new(body: Buffer, envelope: Envelope) -> Result<Self, Refusal> {
        if !envelope.framed {
            return Ok(Self { body, start: 0, compression: envelope.compression });
        }
        let compression = match (body.bytes.first(), envelope.compression) {
            _ if framed_length(&body.bytes) != Some(body.bytes.len()) => return Err(Refusal::BadFrame),
            (Some(0), _) => None,
            (Some(1), Some(compression)) => Some(compression),
            _ => return Err(Refusal::BadFrame),
        };
        Ok(Self { body, start: GRPC_PREFIX, compression })
    }

    /// The message's plain bytes, which are put in `buffer` if they had to be decompressed.
    pub fn inflate<'a>(&'a self, buffer: &'a mut Vec<u8>, limits: &Limits) -> Result<&'a [u8], Refusal> {
        let sent = &self.body.bytes[self.start..];
        let Some(compression) = self.compression.filter(|_| !sent.is_empty()) else { return Ok(sent) };
        let one_too_many = limits.request_bytes() as u64 + 1;
        let inflated = compression.reader(sent).and_then(|reader| reader.take(one_too_many).read_to_end(buffer));
        limits.check_size(inflated.map_err(Refusal::BadCompression)?)?;
        Ok(buffer)
    }
}

/// Admits a request and reads its body. A body takes room only as it arrives, so a declared length holds none.
pub(super) async fn read(
    body: Body,
    envelope: Envelope,
    capacity: &Capacity,
    limits: &Limits,
) -> Result<(Payload, Reservation), Refusal> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    let prefix = if envelope.framed { GRPC_PREFIX } else { 0 };
    let mut chunks = body.into_data_stream();
    let reading = async {
        let mut reservation = capacity.admit()?;
        limits.check_size(declared.saturating_sub(prefix))?;
        let mut buffer = capacity.buffers.take();
        let bytes = &mut buffer.bytes;
        bytes.reserve(declared.min(MAX_ADVANCE));
        let (mut next_look, mut last_seen, mut stalled) = (Instant::now() + PROGRESS_PERIOD, 0, None);
        loop {
            match timeout_at(next_look, chunks.next()).await {
                Ok(None) => break,
                Ok(Some(chunk)) => {
                    let chunk = chunk.map_err(|_| Refusal::Interrupted)?;
                    let message = (bytes.len() + chunk.len()).saturating_sub(prefix);
                    limits.check_size(message).and_then(|()| reservation.grow_to(message))?;
                    bytes.extend_from_slice(&chunk);
                    if let Some(total) = framed_length(bytes).filter(|_| envelope.framed) {
                        limits.check_size(total - prefix)?;
                    }
                }
                Err(_) => {
                    drop(stalled.take());
                    if bytes.len() - last_seen < PROGRESS_BYTES {
                        stalled = Some(capacity.admit_stalled(bytes.len().saturating_sub(prefix))?);
                    }
                    (next_look, last_seen) = (Instant::now() + PROGRESS_PERIOD, bytes.len());
                }
            }
        }
        Ok((Payload::new(buffer, envelope)?, reservation))
    };
    let too_slow = Refusal::TooSlow { seconds: limits.client_seconds };
    let read = timeout(limits.client_time(), reading).await.map_err(|_| too_slow)?;
    // Waiting for the rest of a stalled body would hold its connection.
    if read.as_ref().is_err_and(|refusal| !matches!(refusal, Refusal::Stalled)) {
        discard(chunks, limits);
    }
    read
}

/// Reads the rest of a refused body in the background. Most senders look for a reply only after they have sent
/// everything, and would otherwise see a broken connection in place of the reason.
pub(super) fn discard(mut chunks: BodyDataStream, limits: &Limits) {
    tokio::spawn(timeout(limits.client_time(), async move { while let Some(Ok(_)) = chunks.next().await {} }));
}

/// The length of a gRPC message with its prefix, once that has arrived.
fn framed_length(bytes: &[u8]) -> Option<usize> {
    let [_, length @ ..] = *bytes.first_chunk::<GRPC_PREFIX>()?;
    Some(GRPC_PREFIX.saturating_add(u32::from_be_bytes(length) as usize))
}
