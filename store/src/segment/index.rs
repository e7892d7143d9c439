//! A segment's index: which groups a key belongs to, and which rows of each table a group has.
//!
//! ```text
//! "CGIX", format version (u32)
//! for each key, sorted:      key (u64), group (u32)
//! if the segment is sealed:  zeros up to a multiple of 32 bytes, and a Bloom filter of the keys
//! for each 256 groups:       as CBOR numbers, the first row in each table, and then each group's count in each table
//! if any group lies in a later part of a session:  a CBOR list of each such group with its part
//! the checksums of all that
//! the directory:             every 1,024th key (u64); where each 256 groups start, and where the last end (u64)
//! ```
//!
//! Numbers of a fixed width are big-endian. The directory lies in the file's tail, so it is cached.

use std::ops::{Range, RangeInclusive};

use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::bloom;
use crate::Result;
use crate::checksummed::{BLOCK, ChecksummedFile, Files, joined};
use crate::filing::Part;
use crate::index_key::{IndexKey, ProbeSet};

const HEADER: u64 = 8;
const ENTRY: usize = 12;
pub(super) const KEYS_A_PAGE: u64 = 1024;
pub(super) const GROUPS_A_PAGE: u32 = 256;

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

/// An index of format 1 has another layout. It is never read, since its segment is derived again first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Index {
    pub file: ChecksummedFile,
    #[serde(flatten)]
    pub contents: IndexContents,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct IndexContents {
    pub keys: u64,
    pub distinct_keys: u64,
    pub groups: u32,
    pub(super) filter: Range<u64>,
    /// Where the list of parts starts.
    pub(super) parts: Option<u64>,
}

impl Index {
    /// Gives the groups that have each of the `wanted` keys, including deleted groups.
    pub async fn find(&self, files: &Files, wanted: &ProbeSet) -> Result<Vec<(IndexKey, u32)>> {
        let passed = self.past_filter(files, &wanted.sorted).await?;
        let keys = passed.as_deref().unwrap_or(&wanted.sorted);
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let has_any = |page: RangeInclusive<IndexKey>| {
            keys.get(keys.partition_point(|key| key < page.start())).is_some_and(|key| page.contains(key))
        };
        self.entries(files, has_any, |key| wanted.contains(key)).await
    }

    /// Gives every key in `range`, with its group.
    pub(super) async fn within(&self, files: &Files, range: &RangeInclusive<IndexKey>) -> Result<Vec<(IndexKey, u32)>> {
        let overlaps = |page: RangeInclusive<IndexKey>| page.start() <= range.end() && range.start() <= page.end();
        self.entries(files, overlaps, |key| range.contains(&key)).await
    }

    /// Those of the sorted `keys` that the filter lets pass, or `None` if there is no filter.
    async fn past_filter(&self, files: &Files, keys: &[IndexKey]) -> Result<Option<Vec<IndexKey>>> {
        let Range { start, end } = self.contents.filter;
        if start == end {
            return Ok(None);
        }
        let place = |key: &IndexKey| start + bloom::block_of(*key, end - start);
        // A read is checked a whole block at a time, so the keys of one block share a read.
        let neighbours = keys.chunk_by(|one, next| place(one) / BLOCK == place(next) / BLOCK).collect_vec();
        let range = |keys: &&[IndexKey]| place(&keys[0])..place(&keys[keys.len() - 1]) + bloom::BLOCK_BYTES;
        let read = files.read_ranges(&self.file, &neighbours.iter().map(range).collect_vec()).await?;
        let mut passed = Vec::new();
        for (keys, bytes) in neighbours.into_iter().zip(read) {
            let first = place(&keys[0]);
            passed.extend(keys.iter().filter(|key| bloom::may_hold(&bytes[(place(key) - first) as usize..], **key)));
        }
        Ok(Some(passed))
    }

    /// Reads the pages whose range of keys `is_read`, and gives the entries whose key `is_kept`.
    async fn entries(
        &self,
        files: &Files,
        is_read: impl Fn(RangeInclusive<IndexKey>) -> bool,
        is_kept: impl Fn(IndexKey) -> bool,
    ) -> Result<Vec<(IndexKey, u32)>> {
        let (first_keys, _) = self.directory(files).await?;
        let edges = first_keys.into_iter().chain([u64::MAX]).map(IndexKey::from_bits);
        let pages = edges.tuple_windows().positions(|(first, next)| is_read(first..=next));
        let start = |page: usize| HEADER + self.contents.keys.min(page as u64 * KEYS_A_PAGE) * ENTRY as u64;
        let read = files.read_ranges(&self.file, &joined(pages.map(|page| start(page)..start(page + 1)))).await?;
        let entry = |&[key @ .., a, b, c, d]: &[u8; ENTRY]| {
            (IndexKey::from_bits(u64::from_be_bytes(key)), u32::from_be_bytes([a, b, c, d]))
        };
        Ok(read.iter().flat_map(|bytes| bytes.as_chunks().0).map(entry).filter(|(key, _)| is_kept(*key)).collect())
    }

    /// The first key of each page of keys, and where each page of groups starts.
    async fn directory(&self, files: &Files) -> Result<(Vec<u64>, Vec<u64>)> {
        let pages = self.contents.keys.div_ceil(KEYS_A_PAGE);
        let numbers = pages + u64::from(self.contents.groups.div_ceil(GROUPS_A_PAGE)) + 1;
        let bytes = files.read(&self.file, self.file.size - 8 * numbers..self.file.size).await?;
        let mut numbers = bytes.as_chunks().0.iter().map(|number| u64::from_be_bytes(*number));
        Ok((numbers.by_ref().take(pages as usize).collect(), numbers.collect()))
    }

    /// The groups that lie in a later part of a session, in order, each with that part.
    pub async fn parts(&self, files: &Files) -> Result<Vec<(u32, Part)>> {
        let Some(start) = self.contents.parts else { return Ok(Vec::new()) };
        let bytes = files.read(&self.file, start..self.file.size).await?;
        minicbor::decode(&bytes).map_err(|error| files.backend.damaged(&self.file.name, error))
    }

    /// Reads the row ranges of `groups`, in a segment that has so many `tables`.
    pub async fn ranges(&self, files: &Files, groups: Vec<u32>, tables: usize) -> Result<Vec<RowRange>> {
        if groups.is_empty() {
            return Ok(Vec::new());
        }
        let groups = groups.into_iter().sorted_unstable().dedup().collect_vec();
        let pages = groups.chunk_by(|one, next| one / GROUPS_A_PAGE == next / GROUPS_A_PAGE).collect_vec();
        let (_, starts) = self.directory(files).await?;
        let place = |groups: &&[u32]| {
            let page = (groups[0] / GROUPS_A_PAGE) as usize;
            starts[page]..starts[page + 1]
        };
        let read = files.read_ranges(&self.file, &pages.iter().map(place).collect_vec()).await?;
        let decoded = pages.into_iter().zip(read).map(|(groups, page)| decode_ranges(&page, groups, tables));
        decoded.flatten_ok().try_collect().map_err(|error| files.backend.damaged(&self.file.name, error))
    }
}

/// Reads the row ranges of some sorted `groups` from their page.
fn decode_ranges(page: &Bytes, groups: &[u32], tables: usize) -> Result<Vec<RowRange>, minicbor::decode::Error> {
    let mut numbers = minicbor::Decoder::new(page);
    let mut rows: Vec<_> = (0..tables).map(|_| numbers.u64().map(|first| first..first)).try_collect()?;
    let (mut next, mut ranges) = (groups[0] - groups[0] % GROUPS_A_PAGE, Vec::with_capacity(groups.len()));
    for &group in groups {
        for _ in next..=group {
            for range in &mut rows {
                *range = range.end..range.end + numbers.u64()?;
            }
        }
        next = group + 1;
        ranges.push(RowRange { group, rows: rows.clone() });
    }
    Ok(ranges)
}
