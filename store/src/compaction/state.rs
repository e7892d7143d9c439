//! What a compaction carries from one step to the next.

use std::sync::Arc;
use std::time::Instant;

use callgauge_model::{Catalog, Time};
use foldhash::HashSet;

use super::expiry::Expiry;
use super::gather::Gathering;
use crate::inbox_file::InboxFile;
use crate::index_key::IndexKey;
use crate::manifest::Manifest;
use crate::segment::Segment;
use crate::storage::Storage;
use crate::{Deriver, Result};

/// What a compaction did, and what the store holds afterwards.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct CompactionSummary {
    /// How many inbox files were taken in, and how many rows they had, including resent ones.
    pub files_compacted: u64,
    pub rows_compacted: u64,
    pub segments_written: u64,
    /// Rows of evidence that retention removed.
    pub rows_expired: u64,
    /// What the store holds afterwards, without its inbox and its replaced files.
    pub segments: u64,
    pub rows: u64,
    pub bytes: u64,
    /// When the last replaced file may be deleted, by whichever compaction comes next.
    pub replaced_files_stay_until: Option<Time>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Commit,
    /// The mode of a query, in which nothing is written, expired or deleted.
    InMemory,
}

/// The time that the caller gave, and a way to tell how much has passed since.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    pub start: Time,
    started: Instant,
}

impl Clock {
    pub fn at(start: Time) -> Self {
        Self { start, started: Instant::now() }
    }

    pub fn now(self) -> Time {
        self.start.plus(self.started.elapsed())
    }
}

pub(crate) struct Compaction<'a> {
    pub storage: &'a Storage,
    pub deriver: &'a dyn Deriver,
    pub clock: Clock,
    pub mode: Mode,
    /// The last manifest, with the changes of the current step.
    pub manifest: Manifest,
    pub catalog: Arc<Catalog>,
    /// The keys of the catalogue entries in the inbox files that were taken in.
    pub arrived: HashSet<IndexKey>,
    pub summary: &'a mut CompactionSummary,
}

impl<'a> Compaction<'a> {
    pub fn new(
        storage: &'a Storage,
        deriver: &'a dyn Deriver,
        clock: Clock,
        mode: Mode,
        (manifest, catalog): (Manifest, Arc<Catalog>),
        summary: &'a mut CompactionSummary,
    ) -> Self {
        Self { storage, deriver, clock, mode, manifest, catalog, arrived: HashSet::default(), summary }
    }

    /// Starts a compaction that commits, on the latest manifest. It also gives the inbox files that wait.
    pub async fn start(
        storage: &'a Storage,
        deriver: &'a dyn Deriver,
        clock: Clock,
        summary: &'a mut CompactionSummary,
    ) -> Result<(Self, Vec<InboxFile>)> {
        let (inbox, latest) = storage.look().await?;
        let state = storage.state_at(&latest).await?;
        // A process that stopped right after its commit has left these behind.
        storage.delete(inbox.iter().map(InboxFile::name).filter(|name| latest.consumed.contains(name))).await?;
        Ok((Self::new(storage, deriver, clock, Mode::Commit, state, summary), latest.unconsumed(inbox)))
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = (usize, &Segment)> {
        self.manifest.segments.iter().enumerate()
    }

    /// What retention removes. A query removes nothing, so that readers agree whatever their own settings.
    pub(super) fn expiry(&self) -> Expiry {
        let retention = self.storage.settings.retention.filter(|_| self.mode == Mode::Commit);
        Expiry::new(retention.map(|period| period.0), self.clock.start)
    }

    pub(super) fn gathering(&self) -> Gathering<'_> {
        Gathering::new(&self.storage.files, &self.manifest, self.storage.sizes.chunk_rows)
    }
}
