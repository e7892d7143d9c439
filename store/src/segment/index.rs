//! A segment's index: which groups a key belongs to, and which rows of each table a group has.
//!
//! ```text
//! "CGIX", format version (u32)
//! for each key, sorted:              key (u64), group (u32)
//! for each group, and then the end:  its first row in each table (u32)
//! if any group lies in a later part of a session:  a CBOR list of each such group with its part
//! ```
//!
//! Numbers are big-endian. Keys are hashes, so a key's value says nearly where it lies, and no directory is needed.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::batch::Output;
use crate::checksummed::{ChecksummedFile, Files};
use crate::filing::Part;
use crate::index_key::{IndexKey, ProbeSet};
use crate::layout::FORMAT;

const HEADER: u64 = 8;
const ENTRY: usize = 12;

/// The rows that one group has in its segment.
#[derive(Clone, Debug)]
pub(crate) struct RowRange {
    pub group: u32,
    /// One range for each of the segment's tables.
    pub rows: Vec<Range<u64>>,
}

impl RowRange {
    pub fn evidence_rows(&self) -> usize {
        (self.rows[0].end - self.rows[0].start) as usize
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Index {
    pub file: ChecksummedFile,
    keys: u64,
    /// The greatest distance of any key from its expected position.
    slack: u64,
    /// Where the list of parts starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parts: Option<u64>,
}

impl Index {
    pub fn new(name: String, mut keys: Vec<(IndexKey, u32)>, first_rows: &[u32], parts: &[(u32, Part)]) -> Self {
        keys.sort_unstable();
        keys.dedup();
        let count = keys.len() as u64;
        let slack = (0..).zip(&keys).map(|(at, (key, _))| key.expected_position(count).abs_diff(at)).max().unwrap_or(0);
        let mut content = [*b"CGIX", FORMAT.to_be_bytes()].concat();
        for (key, group) in keys {
            content.extend(key.bits().to_be_bytes().into_iter().chain(group.to_be_bytes()));
        }
        content.extend(first_rows.iter().flat_map(|row| row.to_be_bytes()));
        let parts_start = (!parts.is_empty()).then_some(content.len() as u64);
        if parts_start.is_some() {
            minicbor::encode(parts, Output(&mut content)).expect("memory takes any value");
        }
        Self { file: ChecksummedFile::bytes(name, content), keys: count, slack, parts: parts_start }
    }

    /// Gives the groups that have each of the `wanted` keys, including deleted groups.
    pub async fn find(&self, files: &Files, wanted: &ProbeSet) -> Result<Vec<(IndexKey, u32)>> {
        let Some((least, greatest)) = wanted.ends else { return Ok(Vec::new()) };
        let start = least.expected_position(self.keys).saturating_sub(self.slack);
        let end = self.keys.min(greatest.expected_position(self.keys) + self.slack + 1);
        let bytes = files.read(&self.file, HEADER + start * ENTRY as u64..HEADER + end * ENTRY as u64).await?;
        let entry = |&[key @ .., a, b, c, d]: &[u8; ENTRY]| {
            (IndexKey::from_bits(u64::from_be_bytes(key)), u32::from_be_bytes([a, b, c, d]))
        };
        Ok(bytes.as_chunks().0.iter().map(entry).filter(|(key, _)| wanted.contains(*key)).collect())
    }

    /// The groups that lie in a later part of a session, in order, each with that part.
    pub async fn parts(&self, files: &Files) -> Result<Vec<(u32, Part)>> {
        let Self { file, parts: Some(start), .. } = self else { return Ok(Vec::new()) };
        let bytes = files.read(file, *start..file.size).await?;
        minicbor::decode(&bytes).map_err(|error| files.backend.damaged(&file.name, error))
    }

    /// Reads the row ranges of `groups`, in a segment that has so many `tables`.
    pub async fn ranges(&self, files: &Files, groups: Vec<u32>, tables: usize) -> Result<Vec<RowRange>> {
        if groups.is_empty() {
            return Ok(Vec::new());
        }
        let groups = groups.into_iter().sorted_unstable().dedup().collect_vec();
        let start = |group: u32| HEADER + self.keys * ENTRY as u64 + u64::from(group) * 4 * tables as u64;
        let offsets = groups.iter().map(|group| start(*group)..start(group + 2)).collect_vec();
        let range = |(group, bytes): (u32, bytes::Bytes)| {
            let rows = bytes.as_chunks().0.iter().map(|row| u64::from(u32::from_be_bytes(*row)));
            RowRange { group, rows: rows.clone().zip(rows.skip(tables)).map(|(first, next)| first..next).collect() }
        };
        Ok(groups.into_iter().zip(files.read_ranges(&self.file, &offsets).await?).map(range).collect())
    }
}
