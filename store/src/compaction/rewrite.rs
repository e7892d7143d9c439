//! Writes stored groups into new segments, and leaves out what was erased or has expired.

use std::sync::Arc;

use itertools::Itertools;

use super::state::Compaction;
use crate::groups::{EncodedGroup, group, keep_each_once};
use crate::index_key::{IndexKey, ProbeSet};
use crate::lookup::{RowRanges, find, find_live};
use crate::row::Row;
use crate::segment::{Segment, build};
use crate::tombstones::Tombstones;
use crate::{Result, runs};

/// The most groups of a segment that are marked as due one by one. Beyond that the whole segment is marked, to keep the
/// manifest small.
const MOST_DUE_GROUPS: usize = 1000;

impl Compaction<'_> {
    pub(super) async fn rewrite_while(&mut self, wanted: impl Fn(&Segment) -> bool) -> Result<()> {
        while let Some(batch) = self.storage.sizes.batch(self.segments().filter(|(_, segment)| wanted(segment))) {
            self.rewrite(batch).await?;
        }
        Ok(())
    }

    pub(super) async fn rewrite(&mut self, batch: Vec<usize>) -> Result<()> {
        let mut rows = Vec::new();
        for at in batch {
            let segment = &mut self.manifest.segments[at];
            rows.reserve_exact(segment.evidence().live_rows() as usize);
            segment.read_evidence(&self.storage.files, segment.evidence().live(), &mut rows).await?;
            segment.delete_all();
        }
        let was_unfiled = rows.iter().any(|row| row.is_new);
        if was_unfiled {
            keep_each_once(&mut rows);
            runs::file_whole(&mut rows);
        }
        self.add_segment(rows, &RowRanges::new(), was_unfiled).await?;
        self.commit(&[]).await
    }

    /// Derives one chunk of the groups that are due again, and says whether there were any.
    pub(super) async fn refresh_due_groups(&mut self) -> Result<bool> {
        let (mut ranges, mut room) = (RowRanges::new(), self.storage.sizes.chunk_rows);
        for (at, segment) in self.segments() {
            let due =
                segment.due.iter().filter(|(_, time)| room > 0 && *time <= self.clock.start.0).map(|(group, _)| *group);
            for range in segment.ranges(&self.storage.files, due.collect()).await? {
                if room > 0 {
                    room = room.saturating_sub(range.evidence_rows());
                    ranges.entry(at).or_default().push(range);
                }
            }
        }
        if ranges.is_empty() {
            return Ok(false);
        }
        let (rows, ranges) = self.gathering().with_namesakes(ranges).await?;
        self.add_segment(rows, &ranges, false).await?;
        self.commit(&[]).await.map(|()| true)
    }

    /// Marks the groups that have any of `keys` as due.
    pub async fn derive_again(&mut self, keys: &ProbeSet) -> Result<()> {
        for (at, ranges) in find_live(&self.storage.files, &self.manifest, keys).await? {
            let segment = &mut self.manifest.segments[at];
            if segment.due.len() + ranges.len() > MOST_DUE_GROUPS {
                segment.stale = true;
            } else {
                segment.due.extend(ranges.iter().map(|range| (range.group, i64::MIN)));
            }
        }
        Ok(())
    }

    /// Adds tombstones, and marks each segment that has any of the keys `copies` to be written again.
    pub async fn add_tombstones(&mut self, tombstones: Vec<IndexKey>, copies: &ProbeSet) -> Result<()> {
        if !tombstones.is_empty() {
            Arc::make_mut(&mut self.manifest.forgotten).extend(tombstones);
            for at in find(&self.storage.files, &self.manifest, copies).await?.into_keys() {
                self.manifest.segments[at].pending_purge = true;
            }
        }
        Ok(())
    }

    /// Builds a segment from `rows`, and deletes their old copies at `replaced`. The rows must make up whole groups.
    ///
    /// `unchecked` says that they were filed without a look at the other segments, which may hold groups of the same
    /// names. Such groups are marked as due, and are joined when they are derived again.
    pub(super) async fn add_segment(
        &mut self,
        mut rows: Vec<Row>,
        replaced: &RowRanges,
        unchecked: bool,
    ) -> Result<()> {
        replaced.iter().for_each(|(at, ranges)| self.manifest.segments[*at].delete_groups(ranges));
        let forgotten = self.manifest.forgotten.clone();
        if self.manifest.segments.iter().any(|segment| segment.pending_purge) {
            let mut tombstones = Tombstones::new(&forgotten);
            rows.retain(|row| !tombstones.cover(row.trace_id, row.span_id, None, false));
        }
        keep_each_once(&mut rows);
        let mut groups = group(&rows);

        // A new trace of an erased run is erased too. So are its rows that were stored before its run was known.
        let erased = groups.extract_if(.., |group| group.is_forgotten(&forgotten)).collect_vec();
        let traces = ProbeSet::new(erased.iter().flat_map(EncodedGroup::traces).map(IndexKey::trace));
        self.add_tombstones(erased.iter().flat_map(|group| group.tombstones(|_| true)).collect(), &traces).await?;

        let cutoff = self.expiry().cutoff;
        let expired = groups.extract_if(.., |group| cutoff.0 > i64::MIN && group.last_active() < cutoff);
        let expired: u64 = expired.map(|group| group.rows().count() as u64).sum();
        self.summary.rows_expired += expired;
        self.manifest.catalog_pruned &= expired == 0;
        if !groups.is_empty() {
            let mut segment = build(&groups, self.manifest.number + 1, self.deriver, &self.catalog, self.clock.start)?;
            let to_join = (0..).zip(&groups).filter(|(_, group)| unchecked && group.may_have_namesake());
            segment.due.extend(to_join.map(|(number, _)| (number, i64::MIN)));
            self.manifest.segments.push(segment);
        }
        Ok(())
    }
}
