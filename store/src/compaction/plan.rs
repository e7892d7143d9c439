//! The steps of a compaction, in their order. Each step commits what it has done, a chunk of rows at a time.

use std::time::{Duration, Instant};

use callgauge_model::Time;
use itertools::Itertools;

use super::rewrite::Cut;
use super::seal_plan::Extent;
use super::state::{Clock, Compaction, Mode, Occasion};
use crate::inbox_file::InboxFile;
use crate::segment::Segment;
use crate::{Error, Result, lock};

impl Compaction<'_> {
    /// Runs every step. A query runs only the first.
    pub async fn run(&mut self, inbox: &[InboxFile]) -> Result<()> {
        self.update_segments(inbox).await?;
        // Upgrade: derive again what an earlier release derived.
        let is_unfinished = self.upgrade_tables().await?;
        // Sealing: copy the segments that are at rest into their day's partition.
        self.seal(match self.occasion {
            Occasion::Erasure => Extent::Excess,
            Occasion::Upkeep => Extent::Rested,
            Occasion::AfterWrite => Extent::Busy,
            Occasion::Request => Extent::All,
        })
        .await?;
        // Pruning: drop the definitions that no stored run uses.
        self.prune_catalog().await?;
        lock(&self.storage.seen.sealing).next =
            if is_unfinished { Some(Time(i64::MIN)) } else { self.seal_plan().next_time() };
        // Clean-up: delete obsolete files whose grace period is over.
        self.delete_obsolete_files().await
    }

    pub async fn update_segments(&mut self, inbox: &[InboxFile]) -> Result<()> {
        let (sizes, expiry, commits) = (self.storage.sizes, self.expiry(), self.mode == Mode::Commit);

        // Retention: drop the segments that have wholly expired. This takes no room, so it works on a full disk.
        self.drop_expired_segments().await?;

        // Conversion and repair. They come before intake, which needs every index.
        self.rebuild_unusable().await?;

        // Intake: put new records with the stored groups that they belong to.
        for chunk in sizes.chunks(inbox) {
            self.take_in(chunk).await?;
        }

        // Refresh: derive a group again once its run has closed, or a new label, definition or tombstone concerns it.
        self.rewrite_while(|segment| segment.stale).await?;
        while self.refresh_due_groups().await? {}

        // Erasure: rewrite the segments whose files still hold erased records.
        self.rewrite_while(|segment| commits && segment.pending_purge).await?;

        // Retention: rewrite the segments that have partly expired.
        self.rewrite_while(|segment| expiry.is_overdue(segment)).await?;

        // Merging: rewrite the segments that are mostly deleted, and join small ones. A later release's are left to it.
        let versions = self.versions.clone();
        let is_ours = |segment: &Segment| segment.is_in_memory() || commits && versions.age_of(segment).is_le();
        self.rewrite_while(|segment| commits && segment.is_mostly_deleted() && is_ours(segment)).await?;
        loop {
            let open = self.manifest.numbered().filter(|(_, segment)| segment.partition.is_none() && is_ours(segment));
            let Some(batch) = sizes.merge(open, &self.busy_days()) else { return Ok(()) };
            self.rewrite(batch, Cut::AtFullDays).await?;
        }
    }

    pub(super) async fn rewrite_while(&mut self, wanted: impl Fn(&Segment) -> bool) -> Result<()> {
        self.rewrite_for(Duration::MAX, wanted).await.map(drop)
    }

    /// Rewrites the `wanted` segments for about this `time`, and says whether the time ran out.
    pub(super) async fn rewrite_for(&mut self, time: Duration, wanted: impl Fn(&Segment) -> bool) -> Result<bool> {
        let started = Instant::now();
        while let Some(batch) = self.storage.sizes.batch(self.manifest.numbered().filter(|(_, it)| wanted(it))) {
            self.rewrite(batch, Cut::AtFullDays).await?;
            self.seal(Extent::Excess).await?;
            if started.elapsed() >= time {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes in what has been written since the compaction started.
    pub(super) async fn take_in_latest(&mut self) -> Result<()> {
        let (inbox, latest) = self.storage.look().await?;
        if latest.number != self.manifest.number {
            return Err(Error::Superseded);
        }
        self.clock = Clock::at(self.clock.now());
        self.update_segments(&latest.unconsumed(inbox)).await
    }

    async fn drop_expired_segments(&mut self) -> Result<()> {
        let (expiry, before) = (self.expiry(), self.summary.rows_expired);
        for at in self.manifest.segments.iter().positions(|segment| expiry.takes_all_of(segment)).collect_vec() {
            let segment = self.manifest.segment_mut(at);
            self.summary.rows_expired += segment.evidence().live_rows();
            segment.delete_all();
        }
        if self.summary.rows_expired > before { self.commit(&[]).await } else { Ok(()) }
    }
}
