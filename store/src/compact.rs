//! Decides when to compact, and runs and retries a compaction. The steps themselves are in `compaction/`.

use std::sync::Arc;
use std::time::Duration;

use callgauge_model::Time;

use crate::compaction::{Clock, Compaction, CompactionSummary, Expiry, Occasion};
use crate::inbox_file::InboxFile;
use crate::storage::Storage;
use crate::sweep::Sweep;
use crate::{Deriver, Error, Result, Store, lock};

/// How long work may wait, so that one compaction does more of it.
const PATIENCE: Duration = Duration::from_secs(30);
/// The number of inbox files at which a compaction is due at once. Each file costs every new reader a request.
const MOST_FILES: u64 = 500;

/// What waits for a compaction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    pub files: u64,
    pub bytes: u64,
    pub rows: u64,
    /// When a compaction is next worth its cost.
    pub due: Option<Time>,
}

impl Backlog {
    pub fn is_due(&self, now: Time) -> bool {
        self.due.is_some_and(|due| due <= now)
    }
}

impl Store {
    pub async fn backlog(&self) -> Result<Backlog> {
        self.storage
            .retry_off_thread(async |storage| {
                let (inbox, manifest) = storage.look().await?;
                let waiting: Vec<_> = InboxFile::joined(&manifest.unconsumed(inbox)).collect();
                let (files, rows) = (waiting.len() as u64, waiting.iter().map(|file| file.rows as u64).sum());
                let broken = lock(&storage.files.broken).clone();
                let mut rebuildable =
                    manifest.segments.iter().flat_map(|it| it.rebuildable().chain(it.roll_up_files()));
                let urgent = files >= MOST_FILES
                    || manifest.needs_pruning()
                    || rows >= storage.sizes.urgent_rows()
                    || manifest.segments.iter().any(|it| it.stale || it.pending_purge || it.is_of_format_1())
                    || rebuildable.any(|file| broken.contains(&file.name));

                let closing = manifest.segments.iter().flat_map(|segment| &segment.due).map(|(_, time)| Time(*time));
                let obsolete = manifest.obsolete.iter().map(|obsolete| obsolete.until(&storage.settings));
                let oldest =
                    manifest.segments.iter().filter_map(|segment| segment.last_active).map(|times| times.0).min();
                let expiring =
                    oldest.zip(storage.settings.retention).map(|(time, kept)| Expiry::time_of(Time(time), kept.0));
                let sealing = lock(&storage.seen.sealing).next;
                let first = waiting
                    .iter()
                    .map(|file| file.arrival)
                    .chain(closing)
                    .chain(obsolete)
                    .chain(expiring)
                    .chain(sealing)
                    .min();
                let due = if urgent { Some(Time(i64::MIN)) } else { first.map(|time| time.plus(PATIENCE)) };
                Ok(Backlog { files, bytes: waiting.iter().map(|file| file.size).sum(), rows, due })
            })
            .await
    }

    /// Takes in all that was acknowledged before the call, applies retention and deletes replaced files whose grace
    /// period is over. Any number of processes may do so at once, and be killed at any point.
    pub async fn compact(&self, deriver: Arc<dyn Deriver>, now: Time) -> Result<CompactionSummary> {
        self.compact_for(Occasion::Request, deriver, now).await
    }

    /// Converts a store of format 1. A writer that reads the store first calls this, since a snapshot would derive all of
    /// it in memory.
    pub async fn convert(&self, deriver: Arc<dyn Deriver>, now: Time) -> Result<()> {
        let manifest = self.storage.retry_off_thread(async |storage| storage.latest_manifest().await).await?;
        if manifest.segments.iter().any(|segment| segment.is_of_format_1()) {
            self.compact_for(Occasion::Upkeep, deriver, now).await?;
        }
        Ok(())
    }

    /// As [`compact`](Self::compact), but it may leave the work that no answer depends on for later.
    pub async fn compact_for(
        &self,
        occasion: Occasion,
        deriver: Arc<dyn Deriver>,
        now: Time,
    ) -> Result<CompactionSummary> {
        self.compact_by(occasion, deriver, Clock::at(now)).await
    }

    pub(crate) async fn compact_by(
        &self,
        occasion: Occasion,
        deriver: Arc<dyn Deriver>,
        clock: Clock,
    ) -> Result<CompactionSummary> {
        let storage = self.storage.clone();
        let compact = move || {
            let mut summary = CompactionSummary::default();
            let mut pass = |takes_inbox| pass(&storage, &*deriver, clock, occasion, takes_inbox, &mut summary);
            match pass(true) {
                // The failed pass has deleted what it could. Retention may free more, and the inbox may fit then.
                Err(Error::Full { .. }) => {
                    let _ = pass(false);
                    pass(true)
                }
                result => result,
            }
        };
        self.compactions.run(compact).await
    }
}

/// Runs a compaction to its end, and starts it again whenever another process commits first.
fn pass(
    storage: &Storage,
    deriver: &dyn Deriver,
    clock: Clock,
    occasion: Occasion,
    takes_inbox: bool,
    summary: &mut CompactionSummary,
) -> Result<CompactionSummary> {
    // Only the files of the first listing are taken, so that this ends however busy the writers are.
    let mut first_listing = (!takes_inbox).then(Vec::new);
    storage.retry(async move |storage| {
        let (mut compaction, mut inbox) = Compaction::start(storage, deriver, clock, occasion, summary).await?;
        let first_listing = first_listing.get_or_insert_with(|| inbox.clone());
        inbox.retain(|file| first_listing.binary_search(file).is_ok());
        let result = compaction.run(&inbox).await;
        // Deleting needs no commit, so it frees room also where nothing can be written.
        if let Err(Error::Full { .. } | Error::Io { .. }) = result {
            let _ = storage.sweep(&storage.last_seen_manifest(), clock.start, Sweep::Open).await;
        }
        let manifest = result.map(|()| compaction.manifest)?;
        let broken = lock(&storage.files.broken).clone();
        let damaged = manifest.irreplaceable().find(|file| broken.contains(&file.name));
        Ok(CompactionSummary {
            damaged: damaged.map(|file| storage.backend().locate(&file.name)),
            segments: manifest.segments.len() as u64,
            rows: manifest.segments.iter().map(|segment| segment.evidence().live_rows()).sum(),
            bytes: manifest.files().map(|file| file.size).sum(),
            replaced_files_stay_until: manifest.obsolete.iter().map(|obsolete| obsolete.until(&storage.settings)).max(),
            ..summary.clone()
        })
    })
}
