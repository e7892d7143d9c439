//! The format of the inbox: a header, and then a frame for each write. Numbers are little-endian.
//!
//! ```text
//! header   "callgauge inbox\n", format: u32, end: u64, rows: u64, entries: u64, CRC-32 of all that: u32
//! frame    "\xffCG", codec: u8, length: u32, rows: u32, entries: u32, payload, CRC-32 of all that: u32
//! ```
//!
//! A payload holds the records of `records.rs`, compressed with zstd if the codec is 1. Later formats must keep the
//! header's size and its checksum, so that they can be told from damage.
//!
//! The header has the [`Extent`] that is known to be durable, and is written again after each sync. A bad frame within
//! that extent is damage. One beyond it is a write that never finished, and good frames there count, since a power cut
//! may have lost the last header.

use bytes::{Buf, BufMut, Bytes};
use callgauge_model::Entry;

use crate::layout::FORMAT;
use crate::{EncodedEvidence, Error, Result, records};

const FILE_MAGIC: &[u8; 16] = b"callgauge inbox\n";
const FRAME_MAGIC: &[u8; 3] = b"\xffCG";
pub(crate) const HEADER_BYTES: usize = 48;
const FRAME_HEAD_BYTES: usize = 16;
const CRC_BYTES: usize = 4;
const ZSTD_LEVEL: i32 = 1;

/// How far a file's frames reach, and how much they hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extent {
    pub end: u64,
    pub rows: usize,
    pub entries: usize,
}

impl Extent {
    pub const EMPTY: Self = Self { end: HEADER_BYTES as u64, rows: 0, entries: 0 };

    pub fn with(self, frame: &Frame) -> Self {
        let end = self.end + frame.bytes.len() as u64;
        Self { end, rows: self.rows + frame.rows, entries: self.entries + frame.entries }
    }

    pub fn header(self) -> Bytes {
        let mut header = FILE_MAGIC.to_vec();
        header.put_u32_le(FORMAT);
        [self.end, self.rows as u64, self.entries as u64].into_iter().for_each(|number| header.put_u64_le(number));
        with_crc(header)
    }

    /// Reads the header at the start of `content`, and gives its format too. It gives `None` for a damaged one.
    pub fn from_header(content: &[u8]) -> Option<(u32, Self)> {
        let mut fields = checked(content.get(..HEADER_BYTES)?)?.strip_prefix(FILE_MAGIC)?;
        let (format, end) = (fields.get_u32_le(), fields.get_u64_le());
        Some((format, Self { end, rows: fields.get_u64_le() as usize, entries: fields.get_u64_le() as usize }))
    }
}

/// One write, as it lies in a file.
#[derive(Clone)]
pub(crate) struct Frame {
    pub bytes: Bytes,
    pub rows: usize,
    pub entries: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Codec {
    Plain,
    Zstd,
}

impl Frame {
    pub fn encode(evidence: &[&EncodedEvidence], entries: &[&Entry], codec: Codec) -> Result<Self> {
        let mut bytes = vec![0; FRAME_HEAD_BYTES];
        records::write_page(evidence, entries, &mut bytes)?;
        if codec == Codec::Zstd {
            let compressed = zstd::bulk::compress(&bytes[FRAME_HEAD_BYTES..], ZSTD_LEVEL).map_err(Error::internal)?;
            bytes = [&bytes[..FRAME_HEAD_BYTES], &compressed].concat();
        }
        let (rows, entries) = (evidence.iter().map(|part| part.len()).sum(), entries.len());
        let (mut head, payload) = bytes.split_at_mut(FRAME_HEAD_BYTES);
        head.put_slice(FRAME_MAGIC);
        head.put_u8(codec as u8);
        for number in [payload.len(), rows, entries] {
            head.put_u32_le(number.try_into().map_err(Error::internal)?);
        }
        Ok(Self { bytes: with_crc(bytes), rows, entries })
    }

    /// Takes the frame at the start of `content` off it, if that frame is whole.
    pub fn take(content: &mut Bytes) -> Option<Self> {
        let mut head = &content.get(..FRAME_HEAD_BYTES)?.strip_prefix(FRAME_MAGIC)?[1..];
        let [length, rows, entries] = [(); 3].map(|()| head.get_u32_le() as usize);
        let size = FRAME_HEAD_BYTES + length + CRC_BYTES;
        checked(content.get(..size)?)?;
        Some(Self { bytes: content.split_to(size), rows, entries })
    }

    /// Every whole frame in `content`, whatever lies between them.
    pub fn salvage(mut content: Bytes) -> Vec<Self> {
        let mut frames = Vec::new();
        while !content.is_empty() {
            match Self::take(&mut content) {
                Some(frame) => frames.push(frame),
                None => content.advance(1),
            }
        }
        frames
    }

    /// Its records, uncompressed.
    pub fn page(&self) -> std::io::Result<Bytes> {
        let payload = self.bytes.slice(FRAME_HEAD_BYTES..self.bytes.len() - CRC_BYTES);
        match self.bytes[FRAME_MAGIC.len()] == Codec::Plain as u8 {
            true => Ok(payload),
            false => zstd::decode_all(&*payload).map(|page| page.into_boxed_slice().into()),
        }
    }
}

/// Makes a file of `frames`.
pub(crate) fn file_of(frames: &[Frame]) -> (Extent, Bytes) {
    let extent = frames.iter().fold(Extent::EMPTY, Extent::with);
    let header = extent.header();
    let parts = [&*header].into_iter().chain(frames.iter().map(|frame| &*frame.bytes));
    (extent, parts.collect::<Vec<_>>().concat().into())
}

fn with_crc(mut bytes: Vec<u8>) -> Bytes {
    let crc = crc32fast::hash(&bytes);
    bytes.put_u32_le(crc);
    bytes.into()
}

/// `bytes` without the checksum at their end, if it matches.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (rest, crc) = bytes.split_last_chunk()?;
    (crc32fast::hash(rest) == u32::from_le_bytes(*crc)).then_some(rest)
}
