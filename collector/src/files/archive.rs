//! Inspect's `.eval` logs, which are zip archives with a member for each sample.
//!
//! An archive is read from its start and not from its directory, so one that is cut off or in a pipe gives its samples.

use std::io::{self, Read};

use bytes::Buf;
use flate2::CrcReader;
use flate2::read::DeflateDecoder;

use super::problem::{MAX_RECORD_BYTES, Position, Problem, read_problem};

const HEADERS: [&str; 2] = ["_journal/start.json", "header.json"];
const SAMPLES: &str = "samples/";

/// What starts a member, and how long its header is up to its name.
const MEMBER: &[u8] = b"PK\x03\x04";
const HEADER_BYTES: usize = 30;

pub enum Member {
    Header(Vec<u8>),
    Sample(Vec<u8>),
    Other,
}

/// Whether a file is a zip archive whose first member is one of Inspect's.
pub fn is_inspect_log(head: &[u8]) -> bool {
    let name = head.get(HEADER_BYTES..).unwrap_or_default();
    let is_known = |known: &&str| name.starts_with(known.as_bytes());
    head.starts_with(MEMBER) && ["_journal/", "header.json", SAMPLES, "summaries.json"].iter().any(is_known)
}

/// The member at `place`, or `None` after the last.
pub fn next_member(archive: &mut dyn Read, place: Position) -> Result<Option<Member>, Problem> {
    let Some(header) = Header::read(archive, place)? else { return Ok(None) };
    let mut packed = archive.take(header.packed_size);
    let kind = match header.name.as_str() {
        name if HEADERS.contains(&name) => Some(Member::Header as fn(_) -> _),
        name if name.starts_with(SAMPLES) && !name.ends_with('/') => Some(Member::Sample as fn(_) -> _),
        _ => None,
    };
    if kind.is_some() && header.size > MAX_RECORD_BYTES as u64 {
        return Err(place.too_large());
    }
    let member = kind.map_or(Ok(Member::Other), |kind| header.unpack(&mut packed).map(kind));
    io::copy(&mut packed, &mut io::sink()).map_err(read_problem)?;
    match member {
        _ if packed.limit() > 0 => Err(Problem::CutOff),
        Ok(member) => Ok(Some(member)),
        Err(error) => Err(place.damaged(format_args!("cannot be decompressed: {error}"))),
    }
}

/// A member's local header.
struct Header {
    name: String,
    method: u16,
    checksum: u32,
    packed_size: u64,
    size: u64,
}

impl Header {
    /// `None` where the archive's directory starts.
    fn read(archive: &mut dyn Read, place: Position) -> Result<Option<Self>, Problem> {
        const ENCRYPTED_OR_SIZED_LATER: u16 = 0b1001;
        const ZIP64: u16 = 1;
        let mut read = |length: usize| {
            let mut bytes = vec![0; length];
            archive.read_exact(&mut bytes).map(|()| bytes).map_err(read_problem)
        };
        match &read(MEMBER.len())?[..] {
            MEMBER => {}
            b"PK\x01\x02" => return Ok(None),
            _ => return Err(place.damaged("has no header")),
        }
        let mut fixed = &read(HEADER_BYTES - MEMBER.len())?[..];
        let [_version, flags, method, _time, _date] = [(); 5].map(|()| fixed.get_u16_le());
        let [checksum, packed_size, size] = [(); 3].map(|()| fixed.get_u32_le());
        let name = String::from_utf8_lossy(&read(fixed.get_u16_le().into())?).into_owned();
        let mut extra = &read(fixed.get_u16_le().into())?[..];
        if flags & ENCRYPTED_OR_SIZED_LATER != 0 {
            return Err(place.damaged("is encrypted or has no size; `inspect log convert` writes the log anew"));
        }
        let mut sizes = [size, packed_size].map(u64::from);
        while let (Ok(kind), Ok(length)) = (extra.try_get_u16_le(), extra.try_get_u16_le()) {
            let mut field;
            (field, extra) = extra.split_at(extra.len().min(length.into()));
            if kind == ZIP64 {
                sizes = sizes.map(|size| field.try_get_u64_le().unwrap_or(size));
            }
        }
        Ok(Some(Self { name, method, checksum, size: sizes[0], packed_size: sizes[1] }))
    }

    fn unpack(&self, packed: impl Read) -> io::Result<Vec<u8>> {
        let unpacked: Box<dyn Read> = match self.method {
            0 => Box::new(packed),
            8 => Box::new(DeflateDecoder::new(packed)),
            93 => Box::new(zstd::Decoder::new(packed)?),
            _ => return Err(io::Error::other("its method is neither deflate nor zstd")),
        };
        let (mut checked, mut content) = (CrcReader::new(unpacked.take(self.size)), Vec::new());
        checked.read_to_end(&mut content)?;
        if checked.crc().sum() == self.checksum { Ok(content) } else { Err(io::Error::other("its checksum is wrong")) }
    }
}
