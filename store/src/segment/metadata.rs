//! What a manifest says of a segment.

use std::ops::Range;

use itertools::Itertools;
use parquet::arrow::arrow_reader::RowSelection;
use serde::{Deserialize, Serialize};

use super::index::{Index, RowRange};
use crate::Result;
use crate::checksummed::{ChecksummedFile, Files, joined};

/// The name of the table that the others are derived from.
pub const EVIDENCE: &str = "evidence";

/// A day in UTC, counted from 1970.
pub(crate) type Day = i64;

/// The fields that have a default are those that format 1 lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Segment {
    /// The format that it was written in, or 0 for format 1.
    #[serde(default)]
    pub format: u32,
    pub stem: String,
    /// The partition that it lies in, if it is sealed.
    #[serde(default)]
    pub partition: Option<Day>,
    /// The evidence, and then each derived table.
    pub tables: Vec<Table>,
    pub index: Index,
    /// Where each segment that was sealed into it starts, but for the first. It can be read a piece at a time from these.
    #[serde(default)]
    pub seams: Vec<Seam>,
    #[serde(default)]
    pub roll_ups: Option<RollUps>,
    /// The days on which its groups start, in order, each with the number of their rows.
    #[serde(default)]
    pub days: Vec<(Day, u64)>,
    /// The earliest and the latest start of its runs.
    pub run_times: Option<Bounds>,
    /// The earliest and the latest start of its spans.
    pub span_times: Option<Bounds>,
    /// The times near which a further record of one of its traces may lie.
    #[serde(default)]
    pub sent_times: Option<Bounds>,
    /// When the last of its groups changed.
    #[serde(default)]
    pub changed: i64,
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
    #[serde(default)]
    pub version: u32,
    /// The table's file, or `None` if it has no rows.
    pub file: Option<ChecksummedFile>,
    pub rows: u64,
    /// The deletion vector: the sorted ranges of rows that no longer count.
    #[serde(rename = "dead", with = "super::deletion_vector")]
    pub deleted: Vec<Range<u64>>,
}

/// A place between two groups: the number of the next group, and its first row in each table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seam {
    pub group: u32,
    pub rows: Vec<u64>,
}

impl Seam {
    pub fn plus(&self, other: &Self) -> Self {
        let rows = self.rows.iter().zip(&other.rows).map(|(own, other)| own + other);
        Self { group: self.group + other.group, rows: rows.collect() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RollUps {
    pub stem: String,
    pub tables: Vec<Table>,
    /// How many rows of evidence were live when they were made. Any later deletion outdates them.
    pub live_rows: u64,
    pub written: i64,
}

impl RollUps {
    pub fn files(&self) -> impl Iterator<Item = &ChecksummedFile> {
        self.tables.iter().filter_map(|table| table.file.as_ref())
    }
}

/// The least and the greatest of some times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Bounds(pub i64, pub i64);

impl Bounds {
    pub const ALWAYS: Self = Self(i64::MIN, i64::MAX);

    pub fn widen(bounds: &mut Option<Self>, time: i64) {
        *bounds = Some(bounds.map_or(Self(time, time), |old| old.union(Self(time, time))));
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 <= other.1 && other.0 <= self.1
    }
}

impl Table {
    pub fn live_rows(&self) -> u64 {
        self.rows - self.deleted.iter().map(|range| range.end - range.start).sum::<u64>()
    }

    pub fn live(&self) -> Vec<Range<u64>> {
        self.all_but(&self.deleted)
    }

    fn live_within(&self, rows: Range<u64>) -> Vec<Range<u64>> {
        joined(self.live().into_iter().map(|live| live.start.max(rows.start)..live.end.min(rows.end)))
    }

    /// Tells Parquet's reader to read only these sorted ranges.
    pub fn selection(&self, ranges: &[Range<u64>]) -> RowSelection {
        let ranges = ranges.iter().map(|range| range.start as usize..range.end as usize);
        RowSelection::from_consecutive_ranges(ranges, self.rows as usize)
    }

    fn delete(&mut self, ranges: impl IntoIterator<Item = Range<u64>>) {
        self.deleted = joined(self.deleted.drain(..).merge_by(ranges, |a, b| a.start <= b.start));
    }

    /// The rows outside some sorted ranges.
    pub fn all_but<'a>(&self, ranges: impl IntoIterator<Item = &'a Range<u64>>) -> Vec<Range<u64>> {
        let edges = ranges.into_iter().flat_map(|range| [range.start, range.end]);
        joined([0].into_iter().chain(edges).chain([self.rows]).tuples().map(|(start, end)| start..end))
    }
}

impl Segment {
    /// Whether it has yet to be converted. Its index cannot be searched, and its tables have no versions.
    pub fn is_of_format_1(&self) -> bool {
        self.format < 2
    }

    pub fn evidence(&self) -> &Table {
        &self.tables[0]
    }

    pub fn derived(&self) -> &[Table] {
        &self.tables[1..]
    }

    /// The roll-ups, as long as they are of exactly the live rows.
    pub fn valid_roll_ups(&self) -> &[Table] {
        self.roll_ups.as_ref().filter(|made| made.live_rows == self.evidence().live_rows()).map_or(&[], |it| &it.tables)
    }

    pub fn files(&self) -> impl Iterator<Item = &ChecksummedFile> {
        self.evidence().file.iter().chain(self.rebuildable()).chain(self.roll_up_files())
    }

    pub fn roll_up_files(&self) -> impl Iterator<Item = &ChecksummedFile> {
        self.roll_ups.iter().flat_map(RollUps::files)
    }

    /// The day that has most of its rows.
    pub fn main_day(&self) -> Day {
        self.days.iter().max_by_key(|(_, rows)| *rows).map_or(0, |(day, _)| *day)
    }

    pub fn start(&self) -> Seam {
        Seam { group: 0, rows: vec![0; self.tables.len()] }
    }

    pub(super) fn end(&self) -> Seam {
        Seam { group: self.index.contents.groups, rows: self.tables.iter().map(|table| table.rows).collect() }
    }

    /// The live evidence of each piece, and where the piece ends. A piece holds whole groups, and fits in memory.
    pub fn pieces(&self) -> impl Iterator<Item = (Vec<Range<u64>>, Seam)> {
        let mut start = 0;
        self.seams
            .iter()
            .cloned()
            .chain([Seam { group: u32::MAX, ..self.end() }])
            .map(move |end| (self.evidence().live_within(std::mem::replace(&mut start, end.rows[0])..end.rows[0]), end))
    }

    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut ChecksummedFile> {
        self.tables.iter_mut().filter_map(|table| table.file.as_mut()).chain([&mut self.index.file])
    }

    pub fn rebuildable(&self) -> impl Iterator<Item = &ChecksummedFile> {
        self.derived().iter().filter_map(|table| table.file.as_ref()).chain([&self.index.file])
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
            table.delete(ranges.iter().map(|range| range.rows[number].clone()));
        }
        self.due.retain(|(group, _)| ranges.binary_search_by_key(group, |range| range.group).is_err());
    }

    pub fn delete_between(&mut self, start: &Seam, end: &Seam) {
        self.tables.iter_mut().enumerate().for_each(|(at, table)| table.delete(Some(start.rows[at]..end.rows[at])));
        self.due.retain(|(group, _)| !(start.group..end.group).contains(group));
    }

    pub fn delete_all(&mut self) {
        self.delete_between(&self.start(), &Seam { group: u32::MAX, ..self.end() });
    }
}
