//! Cuts a stream into lines or server-sent events, and keeps each of its bytes.

use bytes::{Bytes, BytesMut};

use crate::http::LARGEST_BODY;

/// What holds a JSON-RPC message or batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// A line, or a whole body.
    Json,
    Events,
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    /// A line or an event, with its end.
    Whole(Bytes),
    /// A part of one that is too large to hold.
    Fragment { bytes: Bytes, is_first: bool },
}

pub struct Splitter {
    framing: Framing,
    held: BytesMut,
    /// How much of `held` is known to have no end in it.
    searched: usize,
    is_in_fragments: bool,
}

impl Splitter {
    pub fn new(framing: Framing) -> Self {
        Self { framing, held: BytesMut::new(), searched: 0, is_in_fragments: false }
    }

    /// Gives the pieces that end in this chunk.
    pub fn push(&mut self, chunk: &[u8]) -> impl Iterator<Item = Piece> {
        self.held.extend_from_slice(chunk);
        std::iter::from_fn(|| match self.end() {
            Some(end) => Some(self.take(end, false)),
            None if self.held.len() > LARGEST_BODY => Some(self.take(self.held.len(), true)),
            None => {
                self.searched = self.held.len();
                None
            }
        })
    }

    /// Gives what is left when the stream ends.
    pub fn finish(&mut self) -> Option<Piece> {
        (!self.held.is_empty()).then(|| self.take(self.held.len(), false))
    }

    fn end(&self) -> Option<usize> {
        let mut ends = memchr::memchr2_iter(b'\n', b'\r', &self.held[self.searched..]).map(|at| self.searched + at + 1);
        let endings: &[&[u8]] = match self.framing {
            Framing::Json => &[b"\n"],
            Framing::Events => &[b"\n\n", b"\n\r\n", b"\r\r"],
        };
        ends.find(|&end| endings.iter().any(|ending| self.held[..end].ends_with(ending)))
    }

    fn take(&mut self, length: usize, goes_on: bool) -> Piece {
        let (bytes, was_in_fragments) = (self.held.split_to(length).freeze(), self.is_in_fragments);
        (self.searched, self.is_in_fragments) = (0, goes_on);
        if goes_on || was_in_fragments {
            Piece::Fragment { bytes, is_first: !was_in_fragments }
        } else {
            Piece::Whole(bytes)
        }
    }
}

/// An event with other data, and with its type, its id and its comments as they were.
pub fn with_data(event: &[u8], data: &[u8]) -> Bytes {
    let lines = event.split(|byte| matches!(byte, b'\n' | b'\r'));
    let kept = lines.filter(|line| !line.is_empty() && !line.starts_with(b"data"));
    kept.flat_map(|line| [line, b"\n"]).chain([b"data: ", data, b"\n\n"]).flatten().copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_gives_the_same_pieces_however_it_is_chunked() {
        let events = [": ping\r\n\r\n", "id: 1\ndata: {\ndata: }\n\n", "data: 2\r\r", "data: 3"];
        for (framing, pieces) in [(Framing::Events, events), (Framing::Json, ["{}\r\n", "\n", "[\r]\n", "cut"])] {
            let stream = pieces.concat();
            for size in 1..=stream.len() {
                let (mut splitter, mut found) = (Splitter::new(framing), Vec::new());
                stream.as_bytes().chunks(size).for_each(|chunk| found.extend(splitter.push(chunk)));
                found.extend(splitter.finish());
                assert_eq!(found, pieces.map(|piece| Piece::Whole(piece.into())), "{size}");
            }
        }
    }

    #[test]
    fn a_line_that_is_too_large_passes_in_fragments() {
        let mut splitter = Splitter::new(Framing::Json);
        let first = Vec::from_iter(splitter.push(&vec![b'x'; LARGEST_BODY + 1]));
        assert!(matches!(first[..], [Piece::Fragment { is_first: true, .. }]));
        let rest = [Piece::Fragment { bytes: "x\n".into(), is_first: false }, Piece::Whole("{}\n".into())];
        assert_eq!(Vec::from_iter(splitter.push(b"x\n{}\n")), rest);
    }

    #[test]
    fn new_data_keeps_the_events_id() {
        assert_eq!(with_data(b"id: 7\r\ndata: [\r\ndata: ]\r\n\r\n", b"{}"), "id: 7\ndata: {}\n\n");
    }
}
