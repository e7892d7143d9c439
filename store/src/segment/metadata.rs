//! What a manifest says of a segment.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::index::{Index, RowRange};
use crate::Result;
use crate::checksummed::{ChecksummedFile, Files, joined};

/// The name of the table that the others are derived from.
pub const EVIDENCE: &str = "evidence";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub stem: String,
    /// The evidence, and then each derived table.
    pub tables: Vec<Table>,
    pub index: Index,
    /// The fingerprint of the deriver that made it.
    pub deriver: u64,
    /// The earliest and the latest start of its runs.
    pub run_times: Option<Bounds>,
    /// The earliest and the latest start of its spans.
    pub span_times: Option<Bounds>,
    /// The earliest and the latest last activity of its groups, which retention goes by.
    pub last_active: Option<Bounds>,
    /// The groups that must be derived again, each with the time at which that is due.
    pub due: Vec<(u32, i64)>,
    /// Whether all its derived tables must be rebuilt, because they are out of date or lost.
    pub stale: bool,
    /// Whether its files hold erased records. It is then rewritten, and its files are deleted without a grace period.
    #[serde(rename = "tainted")]
    pub pending_purge: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Table {
    pub name: String,
    /// The table's file, or `None` if it has no rows.
    pub file: Option<ChecksummedFile>,
    pub rows: u64,
    /// The deletion vector: the sorted ranges of rows that no longer count.
    #[serde(rename = "dead", with = "super::deletion_vector")]
    pub deleted: Vec<Range<u64>>,
}

/// The least and the greatest of some times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Bounds(pub i64, pub i64);

impl Bounds {
    pub fn widen(bounds: &mut Option<Self>, time: i64) {
        *bounds = Some(bounds.map_or(Self(time, time), |old| Self(old.0.min(time), old.1.max(time))));
    }
}

impl Table {
    pub fn live_rows(&self) -> u64 {
        self.rows - self.deleted.iter().map(|range| range.end - range.start).sum::<u64>()
    }

    pub fn live(&self) -> Vec<Range<u64>> {
        self.all_but(&self.deleted)
    }

    /// The rows outside some sorted ranges.
    pub fn all_but<'a>(&self, ranges: impl IntoIterator<Item = &'a Range<u64>>) -> Vec<Range<u64>> {
        let edges = ranges.into_iter().flat_map(|range| [range.start, range.end]);
        joined([0].into_iter().chain(edges).chain([self.rows]).tuples().map(|(start, end)| start..end))
    }
}

impl Segment {
    pub fn evidence(&self) -> &Table {
        &self.tables[0]
    }

    pub fn files(&self) -> impl Iterator<Item = &ChecksummedFile> {
        self.evidence().file.iter().chain(self.rebuildable())
    }

    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut ChecksummedFile> {
        self.tables.iter_mut().filter_map(|table| table.file.as_mut()).chain([&mut self.index.file])
    }

    pub fn rebuildable(&self) -> impl Iterator<Item = &ChecksummedFile> {
        self.tables[1..].iter().filter_map(|table| table.file.as_ref()).chain([&self.index.file])
    }

    pub fn is_in_memory(&self) -> bool {
        self.index.file.held.is_some()
    }

    pub fn is_mostly_deleted(&self) -> bool {
        self.evidence().live_rows() * 2 < self.evidence().rows
    }

    /// Whether its deletion vectors have so many ranges that listing and skipping them costs more than a rewrite would.
    pub fn is_fragmented(&self) -> bool {
        self.evidence().deleted.len() as u64 > 16 + self.evidence().rows / 256
    }

    /// The rows of each of `groups`, sorted and each once.
    pub async fn ranges(&self, files: &Files, groups: Vec<u32>) -> Result<Vec<RowRange>> {
        self.index.ranges(files, groups, self.tables.len()).await
    }

    pub fn is_live(&self, range: &RowRange) -> bool {
        let (deleted, row) = (&self.evidence().deleted, range.rows[0].start);
        deleted.get(deleted.partition_point(|range| range.end <= row)).is_none_or(|range| range.start > row)
    }

    /// Adds the rows of some groups to the deletion vectors. `ranges` must be sorted.
    pub fn delete_groups(&mut self, ranges: &[RowRange]) {
        for (number, table) in self.tables.iter_mut().enumerate() {
            let added = ranges.iter().map(|range| range.rows[number].clone());
            table.deleted = joined(table.deleted.drain(..).merge_by(added, |a, b| a.start <= b.start));
        }
        self.due.retain(|(group, _)| ranges.binary_search_by_key(group, |range| range.group).is_err());
    }

    pub fn delete_all(&mut self) {
        self.tables.iter_mut().for_each(|table| table.deleted = joined(Some(0..table.rows)));
        self.due.clear();
    }
}
