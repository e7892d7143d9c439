//! What a compaction carries from one step to the next.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use callgauge_model::{Catalog, Time};
use foldhash::HashSet;

use super::expiry::Expiry;
use super::gather::Gathering;
use crate::inbox_file::InboxFile;
use crate::index_key::IndexKey;
use crate::manifest::Manifest;
use crate::segment::RollUps;
use crate::storage::Storage;
use crate::sweep::{SWEEP_PERIOD, Sweep};
use crate::versions::Versions;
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
    /// A file of evidence that could not be read, and whose segment was therefore left as it is.
    pub damaged: Option<String>,
}

/// Why a compaction runs. This decides how much it does of the work that could wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion {
    /// A server's regular compaction. It seals a day once that is at rest, and upgrades for one turn.
    Upkeep,
    /// The end of an import. It also seals the days that got many rows.
    AfterWrite,
    /// An erasure. It compares every file with the manifest, and leaves sealing and upgrading for later.
    Erasure,
    /// A user asked for it. It does everything, and compares every file with the manifest.
    Request,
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
    pub occasion: Occasion,
    pub sweep: Sweep,
    pub versions: Versions,
    /// The last manifest, with the changes of the current step.
    pub manifest: Manifest,
    /// The last manifest, as it is stored. A query has none.
    pub committed: Arc<Manifest>,
    pub catalog: Arc<Catalog>,
    /// The keys of the catalogue entries in the inbox files that were taken in.
    pub arrived: HashSet<IndexKey>,
    /// The roll-ups that the next commit replaces.
    pub replaced_roll_ups: Vec<RollUps>,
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
        let (occasion, sweep, versions) = (Occasion::Upkeep, Sweep::Open, Versions::of(deriver));
        let (committed, arrived, replaced_roll_ups) = Default::default();
        Self {
            storage,
            deriver,
            clock,
            mode,
            occasion,
            sweep,
            versions,
            manifest,
            committed,
            catalog,
            arrived,
            replaced_roll_ups,
            summary,
        }
    }

    /// Starts a compaction that commits, on the latest manifest. It also gives the inbox files that wait.
    pub async fn start(
        storage: &'a Storage,
        deriver: &'a dyn Deriver,
        clock: Clock,
        occasion: Occasion,
        summary: &'a mut CompactionSummary,
    ) -> Result<(Self, Vec<InboxFile>)> {
        let (inbox, latest) = storage.look().await?;
        let sweeps_all = matches!(occasion, Occasion::Request | Occasion::Erasure)
            || Time(latest.swept).plus(SWEEP_PERIOD) <= clock.start
            || storage.seen.left_files.load(Ordering::SeqCst);
        let sweep = if sweeps_all { Sweep::Full } else { Sweep::Open };
        let mut state = storage.state_at(&latest, sweep).await?;
        if sweeps_all {
            state.0.swept = clock.start.0;
        }
        // A process that stopped right after its commit has left these behind.
        storage.delete(inbox.iter().map(InboxFile::name).filter(|name| latest.consumed.contains(name))).await?;
        let compaction = Self::new(storage, deriver, clock, Mode::Commit, state, summary);
        Ok((Self { occasion, sweep, committed: latest.clone(), ..compaction }, latest.unconsumed(inbox)))
    }

    /// What retention removes. A query removes nothing, so that readers agree whatever their own settings.
    pub(super) fn expiry(&self) -> Expiry {
        let retention = self.storage.settings.retention.filter(|_| self.mode == Mode::Commit);
        Expiry::new(retention.map(|period| period.0), self.clock.start)
    }

    pub(super) fn gathering(&self) -> Gathering<'_> {
        Gathering::new(&self.storage.files, &self.manifest, self.storage.sizes)
    }
}
