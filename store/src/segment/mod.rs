//! A segment: some whole groups of evidence, the tables derived from them, and an index. Its files never change: the
//! manifest masks the rows of a group that has moved to a later segment.

mod build;
mod evidence;
mod index;
mod strides;

use std::ops::Range;

pub(crate) use build::build;
pub use evidence::{decode_evidence, evidence_schema};
pub(crate) use index::{Index, Key, Place, Wanted};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::sealed::{Sealed, joined};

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
    /// The starts of its runs.
    pub run_times: Option<Bounds>,
    /// The starts of its spans.
    pub span_times: Option<Bounds>,
    /// The times that retention judges its groups by.
    pub last_active: Option<Bounds>,
    /// The groups whose derived rows go out of date, each with when.
    pub due: Vec<(u32, i64)>,
    /// All its derived rows are out of date or lost.
    pub stale: bool,
    /// Its files hold something forgotten, and go without a grace period.
    pub tainted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Table {
    pub name: String,
    /// `None` where it has no rows.
    pub file: Option<Sealed>,
    pub rows: u64,
    /// The masked rows, sorted.
    #[serde(with = "strides")]
    pub dead: Vec<Range<u64>>,
}

/// The least and the greatest of some times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Bounds(pub i64, pub i64);

impl Bounds {
    fn widen(bounds: &mut Option<Self>, time: i64) {
        *bounds = Some(bounds.map_or(Self(time, time), |old| Self(old.0.min(time), old.1.max(time))));
    }
}

impl Table {
    pub fn live_rows(&self) -> u64 {
        self.rows - self.dead.iter().map(|range| range.end - range.start).sum::<u64>()
    }

    pub fn live(&self) -> Vec<Range<u64>> {
        self.all_but(&self.dead)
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

    pub fn files(&self) -> impl Iterator<Item = &Sealed> {
        self.evidence().file.iter().chain(self.rebuildable())
    }

    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut Sealed> {
        self.tables.iter_mut().filter_map(|table| table.file.as_mut()).chain([&mut self.index.file])
    }

    pub fn rebuildable(&self) -> impl Iterator<Item = &Sealed> {
        self.tables[1..].iter().filter_map(|table| table.file.as_ref()).chain([&self.index.file])
    }

    pub fn is_in_memory(&self) -> bool {
        self.index.file.held.is_some()
    }

    /// Each manifest lists its masks and each scan skips them, which costs more than writing it again would.
    pub fn is_riddled(&self) -> bool {
        self.evidence().dead.len() as u64 > 16 + self.evidence().rows / 256
    }

    pub fn is_live(&self, place: &Place) -> bool {
        let (dead, row) = (&self.evidence().dead, place.rows[0].start);
        dead.get(dead.partition_point(|range| range.end <= row)).is_none_or(|range| range.start > row)
    }

    /// `places` are sorted.
    pub fn mask(&mut self, places: &[Place]) {
        for (number, table) in self.tables.iter_mut().enumerate() {
            let masked = places.iter().map(|place| place.rows[number].clone());
            table.dead = joined(table.dead.drain(..).merge_by(masked, |a, b| a.start <= b.start));
        }
        self.due.retain(|(group, _)| places.binary_search_by_key(group, |place| place.group).is_err());
    }

    pub fn mask_all(&mut self) {
        self.tables.iter_mut().for_each(|table| table.dead = joined(Some(0..table.rows)));
        self.due.clear();
    }
}
