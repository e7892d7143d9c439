//! Compaction: the fold, committed, and then the deletion of whatever no reader can need.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use itertools::Itertools;

use crate::fold::{Fold, Mode};
use crate::layout::{InboxFile, SEGMENTS, stem_of};
use crate::manifest::Manifest;
use crate::plan::Expiry;
use crate::store::unconsumed;
use crate::{Deriver, Error, Result, Store, lock};
use callgauge_model::Time;

/// How long work may wait, so that one compaction does more of it.
const PATIENCE: Duration = Duration::from_secs(30);
/// Each inbox file costs every new reader a request.
const MOST_FILES: u64 = 500;
/// No live write takes this long.
const ABANDONED: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct CompactionSummary {
    /// Inbox files, and the rows in them, resent ones included.
    pub files_folded: u64,
    pub rows_folded: u64,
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
        self.attempt(async |store| {
            let (inbox, manifest) = store.look().await?;
            let waiting = unconsumed(inbox, &manifest).collect_vec();
            let (files, rows) = (waiting.len() as u64, waiting.iter().map(|file| file.rows as u64).sum());
            let broken = lock(&store.0.files.broken).clone();
            let mut rebuildable = manifest.segments.iter().flat_map(|segment| segment.rebuildable());
            let urgent = files >= MOST_FILES
                || manifest.needs_pruning()
                || rows >= store.0.sizes.urgent_rows()
                || manifest.segments.iter().any(|segment| segment.stale || segment.tainted)
                || rebuildable.any(|file| broken.contains(&file.name));

            let closing = manifest.segments.iter().flat_map(|segment| &segment.due).map(|(_, time)| Time(*time));
            let retired = manifest.retired.iter().map(|retired| retired.until(&store.0.settings));
            let oldest = manifest.segments.iter().filter_map(|segment| segment.last_active).map(|times| times.0).min();
            let expiring =
                oldest.zip(store.0.settings.retention).map(|(time, kept)| Expiry::time_of(Time(time), kept.0));
            let first = waiting.iter().map(|file| file.arrival).chain(closing).chain(retired).chain(expiring).min();
            let due = if urgent { Some(Time(i64::MIN)) } else { first.map(|time| time.plus(PATIENCE)) };
            Ok(Backlog { files, bytes: waiting.iter().map(|file| file.size).sum(), rows, due })
        })
        .await
    }

    /// Folds all that was acknowledged before the call, applies retention and deletes replaced files whose grace period
    /// is over. Any number of processes may do so at once, and be killed at any point.
    pub async fn compact(&self, deriver: Arc<dyn Deriver>, now: Time) -> Result<CompactionSummary> {
        self.compact_since(deriver, now, Instant::now()).await
    }

    /// The same, where it was `now` at `started`.
    pub(crate) async fn compact_since(
        &self,
        deriver: Arc<dyn Deriver>,
        now: Time,
        started: Instant,
    ) -> Result<CompactionSummary> {
        let store = self.clone();
        let compact = move || {
            let mut summary = CompactionSummary::default();
            let mut pass = |takes_inbox| store.compaction_pass(&*deriver, now, started, takes_inbox, &mut summary);
            match pass(true) {
                // The failed pass has deleted what it could. Retention may free more, and the inbox may fit then.
                Err(Error::Full { .. }) => {
                    let _ = pass(false);
                    pass(true)
                }
                result => result,
            }
        };
        self.0.compactor.run(compact).await
    }

    fn compaction_pass(
        &self,
        deriver: &dyn Deriver,
        now: Time,
        started: Instant,
        takes_inbox: bool,
        summary: &mut CompactionSummary,
    ) -> Result<CompactionSummary> {
        // Leaving later files to the next compaction lets this one end, however busy the writers are.
        let mut horizon = (!takes_inbox).then(Vec::new);
        self.persist(async move |store| {
            let (inbox, mut fold) = store.start_fold(deriver, now, started, summary).await?;
            let horizon = horizon.get_or_insert_with(|| inbox.clone());
            let result = async {
                fold.run(&inbox.into_iter().filter(|file| horizon.binary_search(file).is_ok()).collect_vec()).await?;
                fold.prune_catalog().await?;
                if fold.manifest.retired.iter().any(|retired| retired.until(&store.0.settings) <= now) {
                    fold.finish_step(&[]).await?;
                }
                Ok(())
            }
            .await;
            // Deleting needs no commit, so it frees room also where nothing can be written.
            if let Err(Error::Full { .. } | Error::Io { .. }) = result {
                let _ = store.sweep(&store.last_seen_manifest(), now).await;
            }
            result?;
            let manifest = fold.manifest;
            store.sweep(&manifest, now).await?;
            Ok(CompactionSummary {
                segments: manifest.segments.len() as u64,
                rows: manifest.segments.iter().map(|segment| segment.evidence().live_rows()).sum(),
                bytes: manifest.files().map(|file| file.size).sum(),
                replaced_files_stay_until: manifest
                    .retired
                    .iter()
                    .map(|retired| retired.until(&store.0.settings))
                    .max(),
                ..summary.clone()
            })
        })
    }

    /// A fold that commits, on the latest manifest, and the inbox files that it lacks.
    pub(crate) async fn start_fold<'a>(
        &'a self,
        deriver: &'a dyn Deriver,
        now: Time,
        started: Instant,
        summary: &'a mut CompactionSummary,
    ) -> Result<(Vec<InboxFile>, Fold<'a>)> {
        let (inbox, latest) = self.look().await?;
        let mut manifest = Manifest::clone(&latest);
        self.survey(&mut manifest).await?;
        // Left by a compactor that stopped after its commit.
        self.delete(inbox.iter().map(InboxFile::name).filter(|name| latest.consumed.contains(name))).await?;
        let catalog = self.stored_catalog(&manifest).await?;
        let (mode, arrived) = (Mode::Commit, HashSet::default());
        let fold = Fold { store: self, deriver, now, started, mode, manifest, catalog, arrived, summary };
        Ok((unconsumed(inbox, &latest).collect(), fold))
    }

    /// Deletes the segment files that `manifest`, which was once the latest, has no use for. A file is published by the
    /// manifest in its name or never, so this spares the work of a compactor that is still running.
    async fn sweep(&self, manifest: &Manifest, now: Time) -> Result<()> {
        let live = manifest.files().filter_map(|file| stem_of(&file.name)).map(|(stem, _)| stem);
        let in_grace = manifest.retired.iter().filter(|retired| retired.until(&self.0.settings) > now);
        let kept: HashSet<&str> = live.chain(in_grace.map(|retired| retired.stem.as_str())).collect();
        let useless = |name: &String| {
            stem_of(name).is_some_and(|(stem, number)| number <= manifest.number && !kept.contains(stem))
        };
        self.delete(self.backend().list(SEGMENTS).await?.into_iter().map(|file| file.name).filter(useless)).await?;
        self.backend().clear_unfinished(ABANDONED).await
    }
}
