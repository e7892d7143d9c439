//! Compares the versions of a segment's tables with those that this process derives.
//!
//! A later release may add tables and columns, and removes none. So every release can read the tables of a later one,
//! and leaves them as they are.

use std::cmp::Ordering;

use crate::segment::Segment;
use crate::{DerivedTable, Deriver};

#[derive(Clone, PartialEq)]
pub(crate) struct Versions {
    /// Each table's name, its version, and the oldest version that has all its columns.
    tables: Vec<(&'static str, u32, u32)>,
    roll_ups: Vec<(&'static str, u32)>,
}

impl Versions {
    pub fn of(deriver: &dyn Deriver) -> Self {
        let table = |table: DerivedTable| (table.name, table.version, table.readable_from);
        Self {
            tables: deriver.tables().into_iter().map(table).collect(),
            roll_ups: deriver.roll_ups().iter().map(|roll_up| (roll_up.name, roll_up.version)).collect(),
        }
    }

    /// Whether the segment is older than what this process would derive, the same, or newer. One newer table makes it
    /// newer, so two releases never undo each other's work.
    pub fn age_of(&self, segment: &Segment) -> Ordering {
        if segment.is_of_format_1() {
            return Ordering::Less;
        }
        let stored = segment.derived();
        let ages = stored.iter().zip(&self.tables).map(|(table, (name, version, _))| match table.name == *name {
            true => table.version.cmp(version),
            false => Ordering::Greater,
        });
        let ages = ages.chain([stored.len().cmp(&self.tables.len())]);
        ages.filter(|age| age.is_ne()).max().unwrap_or(Ordering::Equal)
    }

    /// Whether a query can use the segment's tables as they are.
    pub fn can_read(&self, segment: &Segment) -> bool {
        let is_there = |(name, _, oldest): &(&str, u32, u32)| {
            segment.derived().iter().any(|table| table.name == *name && table.version >= *oldest)
        };
        !segment.is_of_format_1() && self.tables.iter().all(is_there)
    }

    /// Whether the segment has every roll-up that this process would make of it.
    pub fn has_roll_ups(&self, segment: &Segment) -> bool {
        let is_there = |(name, version): &(&str, u32)| {
            segment.valid_roll_ups().iter().any(|table| table.name == *name && table.version >= *version)
        };
        self.roll_ups.iter().all(is_there)
    }
}
