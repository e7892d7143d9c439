//! The copy of a body, which is read off the traffic's path.

use std::borrow::Cow;
use std::io::Read;
use std::num::NonZeroUsize;

use bumpalo::Bump;
use bytes::Bytes;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::CONTENT_ENCODING;
use sse_core::{MessageEvent, SseDecoder, SseEvent};

/// The largest body that is judged, before and after decompression. A larger one is only relayed.
pub const LARGEST_BODY: usize = 64 << 20;

/// A chunk of this size is shared with the relay. A smaller one is copied, since it would pin a much larger buffer.
const WORTH_SHARING: usize = 16 << 10;

/// A body's `Content-Encoding`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Encoding {
    #[default]
    Identity,
    #[strum(serialize = "gzip", serialize = "x-gzip")]
    Gzip,
    Deflate,
    #[strum(serialize = "br")]
    Brotli,
    Zstd,
    Unknown,
}

impl Encoding {
    pub fn of(headers: &HeaderMap) -> Self {
        let name = headers.get(CONTENT_ENCODING).filter(|name| !name.is_empty());
        name.map_or(Self::Identity, |name| name.to_str().unwrap_or_default().parse().unwrap_or(Self::Unknown))
    }

    /// A stream that was cut gives as much as had come.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
        let reader: Box<dyn Read> = match self {
            Self::Identity => return Ok(bytes.into()),
            Self::Gzip => Box::new(MultiGzDecoder::new(bytes)),
            Self::Deflate => Box::new(ZlibDecoder::new(bytes)),
            Self::Brotli => Box::new(brotli_decompressor::Decompressor::new(bytes, 4096)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(bytes).map_err(|_| Unreadable::Encoding)?),
            Self::Unknown => return Err(Unreadable::Encoding),
        };
        let mut plain = Vec::new();
        match reader.take(LARGEST_BODY as u64 + 1).read_to_end(&mut plain) {
            Err(_) if plain.is_empty() && !bytes.is_empty() => Err(Unreadable::Encoding),
            _ if plain.len() > LARGEST_BODY => Err(Unreadable::TooLarge),
            _ => Ok(plain.into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("a body is over {} MiB", LARGEST_BODY >> 20)]
    TooLarge,
    #[error("a body could not be decompressed")]
    Encoding,
    #[error("a body could not be parsed")]
    Syntax,
}

#[derive(Debug, Default)]
pub struct BodyCopy {
    encoding: Encoding,
    chunks: Vec<Bytes>,
    /// The small chunks since the last large one.
    tail: Vec<u8>,
    /// Of the whole body, also where that was too large to keep.
    size: usize,
}

impl BodyCopy {
    /// An empty copy of the body that comes with these headers.
    pub fn new(headers: &HeaderMap) -> Self {
        Self { encoding: Encoding::of(headers), ..Self::default() }
    }

    pub fn push(&mut self, chunk: &Bytes) {
        self.size = self.size.saturating_add(chunk.len());
        if self.size > LARGEST_BODY {
            (self.chunks, self.tail) = Default::default();
        } else if chunk.len() < WORTH_SHARING {
            self.tail.extend_from_slice(chunk);
        } else {
            self.chunks.extend((!self.tail.is_empty()).then(|| std::mem::take(&mut self.tail).into()));
            self.chunks.push(chunk.clone());
        }
    }

    /// Its end so far, as much of it as lies in one piece. It is empty for a compressed body.
    pub fn latest(&self) -> &[u8] {
        match self.chunks.last() {
            _ if self.encoding != Encoding::Identity => &[],
            Some(chunk) if self.tail.is_empty() => &chunk[..],
            _ => &self.tail[..],
        }
    }

    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        if self.size > LARGEST_BODY { 0 } else { self.size }
    }

    /// The body in one piece, and decompressed.
    pub fn plain<'a>(&'a self, arena: &'a Bump) -> Result<&'a [u8], Unreadable> {
        let sent = match (&self.chunks[..], &self.tail[..]) {
            _ if self.size > LARGEST_BODY => return Err(Unreadable::TooLarge),
            ([], only) => only,
            ([only], []) => &only[..],
            (chunks, tail) => {
                let mut joined = bumpalo::collections::Vec::with_capacity_in(self.size, arena);
                chunks.iter().for_each(|chunk| joined.extend_from_slice_copy(chunk));
                joined.extend_from_slice_copy(tail);
                joined.into_bump_slice()
            }
        };
        Ok(match self.encoding.decode(sent)? {
            Cow::Borrowed(plain) => plain,
            Cow::Owned(plain) => arena.alloc_slice_copy(&plain),
        })
    }

    /// The same as text, with anything that is not UTF-8 replaced.
    pub fn text<'a>(&'a self, arena: &'a Bump) -> Result<&'a str, Unreadable> {
        let plain = self.plain(arena)?;
        Ok(simdutf8::basic::from_utf8(plain).unwrap_or_else(|_| arena.alloc_str(&String::from_utf8_lossy(plain))))
    }
}

/// The server-sent events of a whole stream. A last event counts even if no blank line follows it.
pub fn events(stream: &[u8]) -> impl Iterator<Item = MessageEvent> {
    let mut decoder = SseDecoder::with_limit(const { NonZeroUsize::new(LARGEST_BODY).unwrap() });
    let mut rest = bytes::Buf::chain(stream, &b"\n\n"[..]);
    std::iter::from_fn(move || decoder.next(&mut rest)).filter_map(|event| match event {
        Ok(SseEvent::Message(message)) => Some(message),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn small_and_large_chunks_are_joined_in_order() {
        let chunks = [vec![1; 3], vec![2; WORTH_SHARING], vec![3; 1], vec![4; 2], vec![5; WORTH_SHARING], vec![6; 1]];
        for count in 0..=chunks.len() {
            let mut copy = BodyCopy::default();
            chunks[..count].iter().for_each(|chunk| copy.push(&chunk.clone().into()));
            assert_eq!(copy.plain(&Bump::new()).unwrap(), chunks[..count].concat());
        }
    }

    #[test]
    fn a_compressed_stream_that_was_cut_gives_its_start() {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(b"data: 1\r\n\r\n: ping\n\ndata: 2").and_then(|()| encoder.flush()).unwrap();
        let plain = Encoding::Gzip.decode(encoder.get_ref()).unwrap();
        assert_eq!(Vec::from_iter(events(&plain).map(|event| event.data)), ["1", "2"]);
        assert_eq!(Encoding::Gzip.decode(b"not gzip at all"), Err(Unreadable::Encoding));
        assert_eq!(Encoding::Brotli.decode(b"\x8b\x00\x80{}\x03").unwrap(), &b"{}"[..]);
    }
}
