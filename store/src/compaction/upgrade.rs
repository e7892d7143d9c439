//! Derives again what an earlier release derived. What a later release derived is left as it is.

use std::time::Duration;

use super::state::{Compaction, Mode, Occasion};
use crate::Result;
use crate::segment::Segment;

/// How long upgrading goes on before the inbox gets its turn again.
const TURN: Duration = if cfg!(test) { Duration::ZERO } else { Duration::from_secs(2) };

impl Compaction<'_> {
    /// Rebuilds the segments that nothing can be looked up in: those of format 1, and stale ones, which may have lost
    /// their index. A query also rebuilds the tables that lack some of its columns.
    pub(super) async fn rebuild_unusable(&mut self) -> Result<()> {
        let (storage, versions, commits) = (self.storage, self.versions.clone(), self.mode == Mode::Commit);
        let converts = commits && self.manifest.segments.iter().any(|segment| segment.is_of_format_1());
        let _queries_wait = if converts { Some(storage.upgrading.lock().await) } else { None };
        self.rewrite_while(|it| it.stale || it.is_of_format_1() || !commits && !versions.can_read(it)).await
    }

    /// Upgrades older tables, and takes in new inbox files between turns. It says whether any may be left.
    pub(super) async fn upgrade_tables(&mut self) -> Result<bool> {
        if self.occasion == Occasion::Erasure {
            return Ok(true);
        }
        let (storage, versions) = (self.storage, self.versions.clone());
        let is_needed = |it: &Segment| versions.age_of(it).is_lt() && !versions.can_read(it);
        if self.manifest.segments.iter().any(|segment| is_needed(segment)) {
            let _queries_wait = storage.upgrading.lock().await;
            while self.rewrite_for(TURN, is_needed).await? {
                self.take_in_latest().await?;
            }
        }
        // Queries can read the others as they are, so only a user's request waits for them all.
        while self.rewrite_for(TURN, |it| versions.age_of(it).is_lt()).await? {
            if self.occasion != Occasion::Request {
                return Ok(true);
            }
            self.take_in_latest().await?;
        }
        Ok(false)
    }
}
