//! What a process remembers of the inbox, so that it reads nothing twice, and seldom reads what it wrote itself.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use foldhash::HashMap;

use crate::frames::Extent;

/// The most bytes of its own writes that a process keeps for its compactor and its queries.
const KEPT_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(crate) struct InboxCache {
    files: HashMap<String, Known>,
    kept_bytes: usize,
}

#[derive(Default)]
struct Known {
    /// The size that a log had when it was last examined.
    size: u64,
    /// Its extent at each time that it was found to have grown.
    extents: Vec<Extent>,
    /// What this process wrote, by its place in the file.
    kept: BTreeMap<u64, Bytes>,
}

impl InboxCache {
    pub fn names(&self) -> Vec<String> {
        self.files.keys().cloned().collect()
    }

    pub fn remove(&mut self, name: &str) {
        let kept = self.files.remove(name).unwrap_or_default().kept;
        self.kept_bytes -= kept.values().map(Bytes::len).sum::<usize>();
    }

    /// A log's extents, unless it has grown since they were noted.
    pub fn extents(&self, name: &str, size: u64) -> Option<Vec<Extent>> {
        self.files.get(name).filter(|known| known.size >= size && known.size > 0).map(|known| known.extents.clone())
    }

    /// Notes the extent that a log has at `size`, and gives all its extents.
    pub fn note(&mut self, name: &str, size: u64, extent: Extent) -> Vec<Extent> {
        let known = self.files.entry(name.into()).or_default();
        known.size = known.size.max(size);
        if extent.end > known.extents.last().unwrap_or(&Extent::EMPTY).end {
            known.extents.push(extent);
        }
        known.extents.clone()
    }

    /// Keeps bytes that are durable at this place of a file, if there is room.
    pub fn keep(&mut self, name: &str, at: u64, bytes: Bytes) {
        if self.kept_bytes + bytes.len() <= KEPT_BYTES {
            self.kept_bytes += bytes.len();
            let replaced = self.files.entry(name.into()).or_default().kept.insert(at, bytes);
            self.kept_bytes -= replaced.map_or(0, |bytes| bytes.len());
        }
    }

    /// Takes as much off the start of `range` as was kept, and gives those writes.
    pub fn kept(&self, name: &str, range: &mut Range<u64>) -> Vec<Bytes> {
        let mut writes = Vec::new();
        while let Some(bytes) = self.files.get(name).and_then(|known| known.kept.get(&range.start))
            && range.start + bytes.len() as u64 <= range.end
        {
            range.start += bytes.len() as u64;
            writes.push(bytes.clone());
        }
        writes
    }
}
