//! Writes stored groups into new segments, and leaves out what was erased or has expired.

use std::collections::BTreeMap;
use std::sync::Arc;

use callgauge_model::Time;
use foldhash::HashSet;
use itertools::Itertools;

use super::state::{Compaction, Mode};
use crate::groups::{EncodedGroup, group, keep_each_once};
use crate::index_key::{IndexKey, ProbeSet};
use crate::layout::{SEGMENTS, new_stem};
use crate::lookup::{Reach, RowRanges, find, search};
use crate::row::Row;
use crate::segment::{Day, Placement, build};
use crate::tombstones::Tombstones;
use crate::{Result, runs};

/// The most groups of a segment's piece that are marked as due one by one. Beyond that the whole segment is marked, to
/// keep the manifest small.
const MOST_DUE_GROUPS: usize = 1000;

/// Which days get a new segment of their own. The groups of all other days share one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    /// Those that have enough of the rows at hand.
    AtFullDays,
    /// Those that have enough rows in the whole store.
    AtBusyDays,
}

impl Compaction<'_> {
    /// Writes segments again. Of a sealed one that is too large for that, it takes the first pieces that are left.
    pub(super) async fn rewrite(&mut self, batch: Vec<usize>, cut: Cut) -> Result<()> {
        let (mut rows, mut changed) = (Vec::new(), i64::MIN);
        for at in batch {
            let segment = self.manifest.segments[at].clone();
            for (live, end) in segment.pieces() {
                let count: usize = live.iter().map(|range| (range.end - range.start) as usize).sum();
                if !rows.is_empty() && rows.len() + count > self.storage.sizes.chunk_rows {
                    break;
                }
                rows.reserve_exact(count);
                segment.read_evidence(&self.storage.files, live, &mut rows).await?;
                self.manifest.segment_mut(at).delete_between(&segment.start(), &end);
            }
            changed = changed.max(segment.changed);
        }
        let was_unfiled = rows.iter().any(|row| row.is_new);
        if was_unfiled {
            keep_each_once(&mut rows);
            runs::file_whole(&mut rows);
        }
        self.add_segments(rows, cut, Time(changed), was_unfiled).await?;
        self.commit(&[]).await
    }

    /// Derives one chunk of the groups that are due again, and says whether there were any.
    pub(super) async fn refresh_due_groups(&mut self) -> Result<bool> {
        let (mut ranges, mut room) = (RowRanges::new(), self.storage.sizes.chunk_rows);
        for (at, segment) in self.manifest.numbered() {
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
        self.replace_groups(rows, &ranges).await?;
        self.commit(&[]).await.map(|()| true)
    }

    /// Marks the groups that have any of `keys` as due.
    pub async fn derive_again(&mut self, keys: &ProbeSet) -> Result<()> {
        let files = &self.storage.files;
        let found = search(files, &self.manifest, keys, Reach::everywhere(&self.manifest)).await?;
        for (at, hits) in found.into_iter().enumerate() {
            let segment = self.manifest.segments[at].clone();
            let mut ranges = segment.ranges(files, hits.into_iter().map(|(_, group)| group).collect()).await?;
            ranges.retain(|range| segment.is_live(range));
            if ranges.is_empty() {
                continue;
            } else if segment.due.len() + ranges.len() > MOST_DUE_GROUPS * (segment.seams.len() + 1) {
                self.manifest.segment_mut(at).stale = true;
            } else {
                self.manifest.segment_mut(at).due.extend(ranges.iter().map(|range| (range.group, i64::MIN)));
            }
        }
        Ok(())
    }

    /// Adds tombstones, and marks each segment that has any of the keys `copies` to be written again.
    pub async fn add_tombstones(&mut self, tombstones: Vec<IndexKey>, copies: &ProbeSet) -> Result<()> {
        if !tombstones.is_empty() {
            Arc::make_mut(&mut self.manifest.forgotten).extend(tombstones);
            // A segment of format 1 cannot be searched, and is about to be written again anyway.
            let unsearched = self.manifest.segments.iter().positions(|segment| segment.is_of_format_1()).collect_vec();
            for at in find(&self.storage.files, &self.manifest, copies).await?.into_keys().chain(unsearched) {
                self.manifest.segment_mut(at).pending_purge = true;
            }
        }
        Ok(())
    }

    /// Builds segments from `rows`, and deletes their old copies at `replaced`. The rows must make up whole groups.
    pub(super) async fn replace_groups(&mut self, rows: Vec<Row>, replaced: &RowRanges) -> Result<()> {
        replaced.iter().for_each(|(at, ranges)| self.manifest.segment_mut(*at).delete_groups(ranges));
        self.add_segments(rows, Cut::AtFullDays, self.clock.now(), false).await
    }

    /// The days whose segments are kept apart. A query keeps none apart, since its segments do not last.
    pub(super) fn busy_days(&self) -> HashSet<Day> {
        self.storage.sizes.busy_days(self.manifest.numbered().filter(|_| self.mode == Mode::Commit))
    }

    /// `unchecked` says that the rows were filed without a look at the other segments, which may hold groups of the same
    /// names. Such groups are marked as due, and are joined when they are derived again.
    async fn add_segments(&mut self, mut rows: Vec<Row>, cut: Cut, changed: Time, unchecked: bool) -> Result<()> {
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

        for (days, groups) in self.by_day(groups, cut) {
            self.manifest.built += 1;
            let (stem, number) = (new_stem(SEGMENTS, self.manifest.number + 1)?, self.manifest.built);
            let placement = Placement { stem, number, days, changed };
            let mut segment = build(&groups, placement, self.deriver, &self.catalog, self.clock.start)?;
            let to_join = (0..).zip(&groups).filter(|(_, group)| unchecked && group.may_have_namesake());
            segment.due.extend(to_join.map(|(number, _)| (number, i64::MIN)));
            self.manifest.segments.push(Arc::new(segment));
        }
        Ok(())
    }

    /// Shares groups out among new segments, and counts each segment's rows by day.
    fn by_day<'r>(&self, groups: Vec<EncodedGroup<'r>>, cut: Cut) -> impl Iterator<Item = Share<'r>> + use<'r> {
        let (sizes, mut days) = (self.storage.sizes, BTreeMap::<Day, u64>::new());
        let day_of = |group: &EncodedGroup| {
            sizes.day_of(group.times().map(|(start, _)| start).min().unwrap_or_else(|| group.last_active()))
        };
        let dated = groups.into_iter().map(|group| (day_of(&group), group)).collect_vec();
        dated.iter().for_each(|(day, group)| *days.entry(*day).or_default() += group.rows().count() as u64);
        let mut apart = if cut == Cut::AtBusyDays { self.busy_days() } else { HashSet::default() };
        let is_full = |rows: u64| self.mode == Mode::Commit && rows >= sizes.day_rows();
        apart.extend(days.iter().filter(|(_, rows)| is_full(**rows)).map(|(day, _)| *day));

        let mut shares = BTreeMap::<Option<Day>, Share>::new();
        days.into_iter()
            .for_each(|(day, rows)| shares.entry(apart.get(&day).copied()).or_default().0.push((day, rows)));
        dated.into_iter().for_each(|(day, group)| shares.entry(apart.get(&day).copied()).or_default().1.push(group));
        shares.into_values()
    }
}

/// What one new segment gets: the number of rows of each day, and the groups.
type Share<'r> = (Vec<(Day, u64)>, Vec<EncodedGroup<'r>>);
