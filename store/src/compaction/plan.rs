//! The steps of a compaction, in their order. Each step commits what it has done, a chunk of rows at a time.

use super::state::{Compaction, Mode};
use crate::inbox_file::InboxFile;
use crate::{Result, fingerprint};

impl Compaction<'_> {
    /// Runs every step. A query runs only the first.
    pub async fn run(&mut self, inbox: &[InboxFile]) -> Result<()> {
        self.update_segments(inbox).await?;
        // Pruning: drop the definitions that no stored run uses.
        self.prune_catalog().await?;
        // Clean-up: delete obsolete files whose grace period is over.
        self.delete_obsolete_files().await
    }

    pub async fn update_segments(&mut self, inbox: &[InboxFile]) -> Result<()> {
        let (sizes, expiry, commits) = (self.storage.sizes, self.expiry(), self.mode == Mode::Commit);

        // Retention: drop the segments that have wholly expired. This takes no room, so it works on a full disk.
        self.drop_expired_segments().await?;

        // Upgrade: the tables that another release derived are stale.
        let deriver = fingerprint(self.deriver);
        self.manifest.segments.iter_mut().for_each(|segment| segment.stale |= segment.deriver != deriver);

        // Repair: rebuild stale segments. This comes before intake, because one of them may have lost its index.
        self.rewrite_while(|segment| segment.stale).await?;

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

        // Merging: rewrite the segments that are mostly deleted, and join small ones.
        self.rewrite_while(|segment| commits && segment.is_mostly_deleted()).await?;
        while let Some(batch) = sizes.merge(self.segments().filter(|(_, segment)| commits || segment.is_in_memory())) {
            self.rewrite(batch).await?;
        }
        Ok(())
    }

    async fn drop_expired_segments(&mut self) -> Result<()> {
        let (expiry, before) = (self.expiry(), self.summary.rows_expired);
        for segment in self.manifest.segments.iter_mut().filter(|segment| expiry.takes_all_of(segment)) {
            self.summary.rows_expired += segment.evidence().live_rows();
            segment.delete_all();
        }
        if self.summary.rows_expired > before { self.commit(&[]).await } else { Ok(()) }
    }
}
