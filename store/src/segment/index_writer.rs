//! Writes an index in one pass: first its keys, and then its groups. `index.rs` describes the layout.

use itertools::Itertools;

use super::bloom;
use super::index::{GROUPS_A_PAGE, Index, IndexContents, KEYS_A_PAGE};
use crate::Result;
use crate::batch::Output;
use crate::checksummed::{ChecksummedFile, Checksums};
use crate::filing::Part;
use crate::index_key::IndexKey;
use crate::layout::FORMAT;
use crate::streamed::StreamedFile;

#[derive(Default)]
pub(super) struct IndexWriter {
    /// The bytes that have not been sent yet, and how many came before them.
    buffer: Vec<u8>,
    sent: u64,
    contents: IndexContents,
    directory: Vec<u64>,
    last_key: Option<IndexKey>,
    filter: Vec<u8>,
    /// The first row of the next group, in each table.
    next_rows: Vec<u64>,
}

impl IndexWriter {
    /// Starts an index. It gets a Bloom filter if `distinct_keys` says how large that must be.
    pub fn new(tables: usize, distinct_keys: Option<u64>) -> Self {
        let (buffer, filter) = ([*b"CGIX", FORMAT.to_be_bytes()].concat(), distinct_keys.map(bloom::empty));
        Self { buffer, filter: filter.unwrap_or_default(), next_rows: vec![0; tables], ..Self::default() }
    }

    fn position(&self) -> u64 {
        self.sent + self.buffer.len() as u64
    }

    /// Adds keys, which must all be greater than those added before.
    pub fn add_keys(&mut self, mut keys: Vec<(IndexKey, u32)>) {
        keys.sort_unstable();
        for (key, group) in keys.into_iter().dedup() {
            if self.contents.keys.is_multiple_of(KEYS_A_PAGE) {
                self.directory.push(key.bits());
            }
            self.contents.keys += 1;
            self.contents.distinct_keys += u64::from(self.last_key.replace(key) != Some(key));
            self.buffer.extend_from_slice(&key.bits().to_be_bytes());
            self.buffer.extend_from_slice(&group.to_be_bytes());
            if !self.filter.is_empty() {
                bloom::insert(&mut self.filter, key);
            }
        }
    }

    /// Adds the next group, which has so many rows in each table.
    pub fn add_group(&mut self, counts: impl IntoIterator<Item = u64>) {
        if !self.filter.is_empty() {
            let start = self.position().next_multiple_of(bloom::BLOCK_BYTES);
            self.buffer.resize((start - self.sent) as usize, 0);
            self.buffer.extend(std::mem::take(&mut self.filter));
            self.contents.filter = start..self.position();
        }
        if self.contents.groups.is_multiple_of(GROUPS_A_PAGE) {
            self.directory.push(self.position());
            self.next_rows.iter().for_each(|row| encode(&mut self.buffer, row));
        }
        self.contents.groups += 1;
        for (row, count) in self.next_rows.iter_mut().zip(counts) {
            encode(&mut self.buffer, count);
            *row += count;
        }
    }

    pub async fn send(&mut self, file: &mut StreamedFile) -> Result<()> {
        let position = self.position();
        file.send(&mut self.buffer).await?;
        self.sent = position - self.buffer.len() as u64;
        Ok(())
    }

    /// Ends the index, and gives the bytes that have not been sent.
    pub fn finish(mut self, parts: &[(u32, Part)], checksums: &mut Checksums) -> (Vec<u8>, IndexContents) {
        self.directory.push(self.position());
        if !parts.is_empty() {
            self.contents.parts = Some(self.position());
            encode(&mut self.buffer, parts);
        }
        self.buffer.extend(checksums.end_body(&self.buffer));
        self.buffer.extend(self.directory.iter().flat_map(|number| number.to_be_bytes()));
        (self.buffer, self.contents)
    }

    /// Ends an index that is held in memory.
    pub fn into_index(self, name: String, parts: &[(u32, Part)]) -> Index {
        let mut checksums = Checksums::default();
        let (content, contents) = self.finish(parts, &mut checksums);
        Index { file: ChecksummedFile::held(name, content, &checksums), contents }
    }
}

fn encode(buffer: &mut Vec<u8>, value: impl minicbor::Encode<()>) {
    minicbor::encode(value, Output(buffer)).expect("memory takes any value");
}
