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

use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Segment;
use crate::Result;
use crate::batch::Output;
use crate::filing::Part;
use crate::layout::{FORMAT, checksum};
use crate::sealed::{Files, Sealed};
use callgauge_model::{Hash, SpanId, TraceId};

const HEADER: u64 = 8;
const ENTRY: usize = 12;

/// Something that a group can be looked up by. Equal keys only cause a group to be read, so a collision is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Key(u64);

impl Key {
    /// A group's name. Names and trace ids are one key space, since a trace id may name a group.
    pub fn name(name: &str) -> Self {
        Self(checksum(name.as_bytes()))
    }

    pub fn trace(id: TraceId) -> Self {
        Self::name(id.hex().as_str())
    }

    /// One span or log record.
    pub fn record(trace: TraceId, span: SpanId) -> Self {
        let mut bytes = [0; 25];
        bytes[1..17].copy_from_slice(&trace.0);
        bytes[17..].copy_from_slice(&span.0);
        Self(checksum(&bytes))
    }

    /// The key of the runs after the first, in the session that has this name.
    pub fn later_runs(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The keys of all runs of the session that has this name.
    pub fn with_later_runs(self) -> [Self; 2] {
        [self, self.later_runs()]
    }

    /// The tombstone that says that some records of the trace with this key were erased.
    pub fn partly(self) -> Self {
        Self(self.0 ^ 2)
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    /// A task whose label applies to the group.
    pub fn task(id: &str) -> Self {
        Self::name(&format!("\0task:{id}"))
    }

    /// A definition or toolset that the catalogue lacked when the group was derived.
    pub fn awaited(hash: Hash) -> Self {
        Self::name(&format!("\0awaited:{hash}"))
    }

    /// A definition or tool list that some row of the segment uses.
    pub fn used(hash: Hash) -> Self {
        Self::name(&format!("\0used:{hash}"))
    }

    /// The same, where the row is of this [`service`](Self::service).
    pub fn usage(hash: Hash, service: Self) -> Self {
        Self::name(&format!("\0usage:{hash}:{}", service.0))
    }

    /// An environment, a service and a version.
    pub fn service(names: [Option<&str>; 3]) -> Self {
        Self::name(&names.map(Option::unwrap_or_default).join("\0"))
    }

    /// A definition that gave some row of the segment a verdict, and that the row does not use.
    pub fn compared(hash: Hash) -> Self {
        Self::name(&format!("\0compared:{hash}"))
    }

    /// Where it would lie among `count` evenly spread keys.
    fn expected_position(self, count: u64) -> u64 {
        ((u128::from(self.0) * u128::from(count)) >> 64) as u64
    }
}

/// Keys to look for. A fold holds them against every key of the store, and nearly none is among them.
pub(crate) struct Wanted {
    keys: HashSet<Key>,
    ends: Option<(Key, Key)>,
    /// A bit for each stretch of keys, set where one is wanted. A sorted index walks it from end to end.
    sieve: Vec<u64>,
}

impl Wanted {
    const BITS_A_KEY: usize = 128;

    pub fn new(keys: impl IntoIterator<Item = Key>) -> Self {
        let keys: HashSet<Key> = keys.into_iter().collect();
        let sieve = vec![0; keys.len() * Self::BITS_A_KEY / 64 + 1];
        let mut wanted = Self { ends: keys.iter().copied().minmax().into_option(), keys, sieve };
        for key in &wanted.keys {
            let (word, bit) = wanted.bit_of(*key);
            wanted.sieve[word] |= bit;
        }
        wanted
    }

    pub fn contains(&self, key: Key) -> bool {
        let (word, bit) = self.bit_of(key);
        self.sieve[word] & bit != 0 && self.keys.contains(&key)
    }

    fn bit_of(&self, key: Key) -> (usize, u64) {
        let place = key.expected_position(self.sieve.len() as u64 * 64);
        ((place / 64) as usize, 1 << (place % 64))
    }
}

/// Where a group lies in its segment.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub group: u32,
    /// For each of the segment's tables.
    pub rows: Vec<Range<u64>>,
}

impl Place {
    pub fn evidence_rows(&self) -> usize {
        (self.rows[0].end - self.rows[0].start) as usize
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Index {
    pub file: Sealed,
    keys: u64,
    /// No key lies further than this from its expected position.
    slack: u64,
    /// Where the list of parts starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parts: Option<u64>,
}

impl Index {
    pub fn new(name: String, mut keys: Vec<(Key, u32)>, first_rows: &[u32], parts: &[(u32, Part)]) -> Self {
        keys.sort_unstable();
        keys.dedup();
        let count = keys.len() as u64;
        let slack = (0..).zip(&keys).map(|(at, (key, _))| key.expected_position(count).abs_diff(at)).max().unwrap_or(0);
        let mut content = [*b"CGIX", FORMAT.to_be_bytes()].concat();
        for (key, group) in keys {
            content.extend(key.0.to_be_bytes().into_iter().chain(group.to_be_bytes()));
        }
        content.extend(first_rows.iter().flat_map(|row| row.to_be_bytes()));
        let parts_start = (!parts.is_empty()).then_some(content.len() as u64);
        if parts_start.is_some() {
            minicbor::encode(parts, Output(&mut content)).expect("memory takes any value");
        }
        Self { file: Sealed::bytes(name, content), keys: count, slack, parts: parts_start }
    }
}

impl Segment {
    /// The groups, masked or not, that have each of the `wanted` keys.
    pub async fn find(&self, files: &Files, wanted: &Wanted) -> Result<Vec<(Key, u32)>> {
        let index = &self.index;
        let Some((least, greatest)) = wanted.ends else { return Ok(Vec::new()) };
        let start = least.expected_position(index.keys).saturating_sub(index.slack);
        let end = index.keys.min(greatest.expected_position(index.keys) + index.slack + 1);
        let bytes = files.read(&index.file, HEADER + start * ENTRY as u64..HEADER + end * ENTRY as u64).await?;
        let entry =
            |&[key @ .., a, b, c, d]: &[u8; ENTRY]| (Key(u64::from_be_bytes(key)), u32::from_be_bytes([a, b, c, d]));
        Ok(bytes.as_chunks().0.iter().map(entry).filter(|(key, _)| wanted.contains(*key)).collect())
    }

    /// The groups that lie in a later part of a session, in order, each with that part.
    pub async fn parts(&self, files: &Files) -> Result<Vec<(u32, Part)>> {
        let Index { file, parts: Some(start), .. } = &self.index else { return Ok(Vec::new()) };
        let bytes = files.read(file, *start..file.size).await?;
        minicbor::decode(&bytes).map_err(|error| files.backend.damaged(&file.name, error))
    }

    /// Sorted, and each once.
    pub async fn places(&self, files: &Files, groups: Vec<u32>) -> Result<Vec<Place>> {
        if groups.is_empty() {
            return Ok(Vec::new());
        }
        let groups = groups.into_iter().sorted_unstable().dedup().collect_vec();
        let width = self.tables.len();
        let start = |group: u32| HEADER + self.index.keys * ENTRY as u64 + u64::from(group) * 4 * width as u64;
        let ranges = groups.iter().map(|group| start(*group)..start(group + 2)).collect_vec();
        let place = |(group, bytes): (u32, bytes::Bytes)| {
            let rows = bytes.as_chunks().0.iter().map(|row| u64::from(u32::from_be_bytes(*row)));
            Place { group, rows: rows.clone().zip(rows.skip(width)).map(|(first, next)| first..next).collect() }
        };
        Ok(groups.into_iter().zip(files.read_ranges(&self.index.file, &ranges).await?).map(place).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_wanted_keys_pass() {
        let key = |number: u32| Key::name(&number.to_string());
        for count in [0, 1, 2, 1000] {
            let wanted = Wanted::new((0..count).map(key).chain([Key(u64::MAX)]));
            assert!((0..20_000).filter(|number| wanted.contains(key(*number))).eq(0..count));
            assert!(wanted.contains(Key(u64::MAX)) && !wanted.contains(Key(u64::MAX - 1)));
        }
    }
}
