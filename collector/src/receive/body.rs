//! Reads a request's body within the limits, for both transports.
//!
//! tonic's own reader is not used: it decompresses on the network thread, takes memory without asking, and answers an
//! oversized message with a code that senders retry.

use std::io::{self, Read};

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::HeaderValue;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use futures::StreamExt;
use tokio::time::timeout;

use super::limits::{Capacity, Ticket};
use super::{Envelope, Limits, Refusal};

/// A gRPC message starts with a flag, set if it is compressed, and a big-endian length.
const GRPC_PREFIX: usize = 5;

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
    /// From `Content-Encoding` or `grpc-encoding`.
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
    body: Vec<u8>,
    start: usize,
    compression: Option<Compression>,
}

impl Payload {
    fn new(body: Vec<u8>, envelope: Envelope) -> Result<Self, Refusal> {
        if !envelope.framed {
            return Ok(Self { body, start: 0, compression: envelope.compression });
        }
        let compression = match (body.first(), envelope.compression) {
            _ if framed_length(&body) != Some(body.len()) => return Err(Refusal::BadFrame),
            (Some(0), _) => None,
            (Some(1), Some(compression)) => Some(compression),
            _ => return Err(Refusal::BadFrame),
        };
        Ok(Self { body, start: GRPC_PREFIX, compression })
    }

    /// The message's plain bytes, which are put in `buffer` if they had to be decompressed.
    pub fn inflate<'a>(&'a self, buffer: &'a mut Vec<u8>, limits: &Limits) -> Result<&'a [u8], Refusal> {
        let sent = &self.body[self.start..];
        let Some(compression) = self.compression.filter(|_| !sent.is_empty()) else { return Ok(sent) };
        let one_too_many = limits.request_bytes() as u64 + 1;
        let inflated = compression.reader(sent).and_then(|reader| reader.take(one_too_many).read_to_end(buffer));
        limits.check_size(inflated.map_err(Refusal::BadCompression)?)?;
        Ok(buffer)
    }
}

/// Admits a request and reads its body. Room is reserved as soon as the size is known, which is before the first byte
/// unless the body is chunked.
pub(super) async fn read(
    body: Body,
    envelope: Envelope,
    capacity: &Capacity,
    limits: &Limits,
) -> Result<(Payload, Ticket), Refusal> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    let prefix = if envelope.framed { GRPC_PREFIX } else { 0 };
    let mut chunks = body.into_data_stream();
    let reading = async {
        let mut ticket = capacity.admit()?;
        let mut make_room = |bytes: &mut Vec<u8>, total: usize| {
            let message = total.saturating_sub(prefix);
            limits.check_size(message).and_then(|()| ticket.grow_to(message))?;
            bytes.reserve(total.saturating_sub(bytes.len()));
            Ok::<_, Refusal>(())
        };
        let mut bytes = Vec::new();
        make_room(&mut bytes, declared)?;
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Refusal::Interrupted)?;
            let total = bytes.len() + chunk.len();
            make_room(&mut bytes, total)?;
            bytes.extend_from_slice(&chunk);
            if let Some(total) = framed_length(&bytes).filter(|_| envelope.framed) {
                make_room(&mut bytes, total)?;
            }
        }
        Ok((Payload::new(bytes, envelope)?, ticket))
    };
    let too_slow = Refusal::TooSlow { seconds: limits.client_seconds };
    timeout(limits.client_time(), reading).await.map_err(|_| too_slow)?.inspect_err(|_| discard(chunks, limits))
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
