//! Checksummed files. Every byte that is read from one is checked before it is used.
//!
//! A file is a body and a tail. The tail starts with a checksum for each block of the body, and the manifest holds the
//! checksum of the tail. In a Parquet file the rest of the tail is the page index and the footer, so other readers see
//! an ordinary file, and caching tails caches footers. A small file is all tail.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use foldhash::HashSet;
use itertools::Itertools;
use parquet::file::writer::SerializedFileWriter;
use serde::{Deserialize, Serialize};

use crate::backend::Backend;
use crate::layout::checksum;
use crate::{Error, Result, lock};

pub(crate) const BLOCK: u64 = 16 << 10;
const SMALL: usize = 64 << 10;
const ONE_PASS_CACHE_BYTES: u64 = 8 << 20;
const CACHE_BYTES: u64 = 32 << 20;
/// The cache is larger for a bucket, where it also holds blocks because reading them again costs a request.
const BUCKET_CACHE_BYTES: u64 = 128 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChecksummedFile {
    pub name: String,
    pub size: u64,
    body: u64,
    tail_checksum: u64,
    /// The file's content, which is held in memory until it is published. The segments that a query builds are never
    /// published.
    #[serde(skip)]
    pub held: Option<Bytes>,
}

impl ChecksummedFile {
    pub fn parquet(name: String, mut writer: SerializedFileWriter<Vec<u8>>) -> parquet::errors::Result<Self> {
        writer.flush()?;
        let mut checksums = Checksums::default();
        writer.write_all(&checksums.end_body(writer.inner()))?;
        Ok(Self::held(name, writer.into_inner()?, &checksums))
    }

    /// A file that is all tail, for content that is only ever read whole.
    pub fn whole(name: String, content: Vec<u8>) -> Self {
        Self::held(name, content, &Checksums::default())
    }

    pub fn held(name: String, mut content: Vec<u8>, checksums: &Checksums) -> Self {
        content.shrink_to_fit();
        let file = checksums.describe(name, &content);
        Self { held: Some(content.into()), ..file }
    }

    fn block(&self, number: u64) -> Range<u64> {
        number * BLOCK..self.body.min((number + 1) * BLOCK)
    }

    fn blocks_under(&self, range: &Range<u64>) -> Range<u64> {
        if range.start < self.body { range.start / BLOCK..range.end.min(self.body).div_ceil(BLOCK) } else { 0..0 }
    }
}

/// The checksums of a file that is being written.
#[derive(Default)]
pub(crate) struct Checksums {
    of_blocks: Vec<u8>,
    /// How many bytes were given to [`add`](Self::add).
    sent: usize,
    body: usize,
}

impl Checksums {
    /// Adds whole blocks, which the writer then no longer holds.
    pub fn add(&mut self, blocks: &[u8]) {
        self.sum(blocks);
        self.sent += blocks.len();
    }

    /// Ends the body after `rest`, and gives the bytes that the tail starts with.
    pub fn end_body(&mut self, rest: &[u8]) -> Vec<u8> {
        if self.sent + rest.len() > SMALL {
            self.sum(rest);
        }
        std::mem::take(&mut self.of_blocks)
    }

    /// Describes the file that ends with `rest`, which is all that was not given to [`add`](Self::add).
    pub fn describe(&self, name: String, rest: &[u8]) -> ChecksummedFile {
        let (size, tail_checksum) = ((self.sent + rest.len()) as u64, checksum(&rest[self.body - self.sent..]));
        ChecksummedFile { name, size, body: self.body as u64, tail_checksum, held: None }
    }

    fn sum(&mut self, bytes: &[u8]) {
        self.of_blocks.extend(bytes.chunks(BLOCK as usize).flat_map(|block| checksum(block).to_be_bytes()));
        self.body += bytes.len();
    }
}

#[derive(Clone)]
struct ByLength;

/// The checksum of a file's tail, and the number of a block or `None` for the tail itself.
type CacheKey = (u64, Option<u64>);

impl quick_cache::Weighter<CacheKey, Bytes> for ByLength {
    fn weight(&self, _: &CacheKey, bytes: &Bytes) -> u64 {
        bytes.len() as u64 + 64
    }
}

/// Reads checksummed files, through a cache.
pub(crate) struct Files {
    pub backend: Arc<dyn Backend>,
    cache: quick_cache::sync::Cache<CacheKey, Bytes, ByLength>,
    keeps_blocks: bool,
    /// The files that were found missing or damaged. The next snapshot or compaction rebuilds those that are derived.
    pub broken: Arc<Mutex<HashSet<String>>>,
}

impl Files {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        let keeps_blocks = backend.requests().is_some();
        let capacity = if keeps_blocks { BUCKET_CACHE_BYTES } else { CACHE_BYTES };
        let cache = quick_cache::sync::Cache::with_weighter(1024, capacity, ByLength);
        Self { backend, cache, keeps_blocks, broken: Arc::default() }
    }

    /// A reader for files that are read once. It keeps no blocks, and pushes nothing out of this one's cache.
    pub fn for_one_pass(&self) -> Self {
        let cache = quick_cache::sync::Cache::with_weighter(64, ONE_PASS_CACHE_BYTES, ByLength);
        Self { backend: self.backend.clone(), cache, keeps_blocks: false, broken: self.broken.clone() }
    }

    pub fn broken_count(&self) -> usize {
        lock(&self.broken).len()
    }

    pub async fn read(&self, file: &ChecksummedFile, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(file, &[range]).await?.pop().unwrap_or_default())
    }

    pub async fn read_ranges(&self, file: &ChecksummedFile, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if ranges.iter().any(|range| range.start > range.end || range.end > file.size) {
            return Err(Error::internal(format!("a read beyond the end of {}", file.name)));
        }
        if let Some(content) = &file.held {
            return Ok(ranges.iter().map(|range| content.slice(range.start as usize..range.end as usize)).collect());
        }
        let result = self.read_stored(file, ranges).await;
        if let Err(Error::Missing { .. } | Error::Damaged { .. }) = result {
            lock(&self.broken).insert(file.name.clone());
        }
        result
    }

    async fn read_stored(&self, file: &ChecksummedFile, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let tail = self.tail(file).await?;
        let wanted = ranges.iter().flat_map(|range| file.blocks_under(range)).sorted_unstable().dedup().collect();
        let mut stretches = self.blocks(file, &tail, wanted).await?;
        stretches.push((file.body, tail));
        let cut = |range: &Range<u64>| {
            let first = stretches.partition_point(|(start, bytes)| start + bytes.len() as u64 <= range.start);
            let pieces = stretches[first..].iter().take_while(|(start, _)| *start < range.end).map(|(start, piece)| {
                let within = |position: u64| (position.saturating_sub(*start) as usize).min(piece.len());
                piece.slice(within(range.start)..within(range.end))
            });
            match &pieces.collect_vec()[..] {
                [only] => only.clone(),
                pieces => pieces.concat().into(),
            }
        };
        Ok(ranges.iter().map(cut).collect())
    }

    async fn tail(&self, file: &ChecksummedFile) -> Result<Bytes> {
        let fetch = async {
            let range = file.body..file.size;
            let tail = self.backend.read_ranges(&file.name, vec![range]).await?.pop().unwrap_or_default();
            self.check(file, &tail, &file.tail_checksum.to_be_bytes())?;
            // A slice of a bucket's reply would keep the whole reply in memory.
            Ok(if self.keeps_blocks { Bytes::copy_from_slice(&tail) } else { tail })
        };
        self.cache.get_or_insert_async(&(file.tail_checksum, None), fetch).await
    }

    /// Gives the `wanted` blocks in order, as stretches of bytes with their starts. What was read at once stays in one
    /// piece, so that a range within it needs no copy.
    async fn blocks(&self, file: &ChecksummedFile, tail: &[u8], wanted: Vec<u64>) -> Result<Vec<(u64, Bytes)>> {
        let (mut stretches, mut absent) = (Vec::new(), Vec::new());
        for number in wanted {
            match self.keeps_blocks.then(|| self.cache.get(&(file.tail_checksum, Some(number)))).flatten() {
                Some(block) => stretches.push((number * BLOCK, block)),
                None => absent.push(file.block(number)),
            }
        }
        let ranges = joined(absent);
        if ranges.is_empty() {
            return Ok(stretches);
        }
        for (range, bytes) in ranges.iter().zip(self.backend.read_ranges(&file.name, ranges.clone()).await?) {
            let mut fetched = bytes.chunks(BLOCK as usize);
            for number in file.blocks_under(range) {
                let block = fetched.next().unwrap_or_default();
                self.check(file, block, &tail[number as usize * 8..][..8])?;
                if self.keeps_blocks {
                    self.cache.insert((file.tail_checksum, Some(number)), Bytes::copy_from_slice(block));
                }
            }
            stretches.push((range.start, bytes));
        }
        stretches.sort_unstable_by_key(|(start, _)| *start);
        Ok(stretches)
    }

    fn check(&self, file: &ChecksummedFile, bytes: &[u8], expected: &[u8]) -> Result<()> {
        let whole = checksum(bytes).to_be_bytes() == expected;
        whole.then_some(()).ok_or_else(|| self.backend.damaged(&file.name, "a checksum does not match"))
    }
}

/// Joins sorted ranges that touch or overlap.
pub(crate) fn joined(ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let join =
        |a: Range<u64>, b: Range<u64>| if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) };
    ranges.into_iter().filter(|range| !range.is_empty()).coalesce(join).collect()
}
