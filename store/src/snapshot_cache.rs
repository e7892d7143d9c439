//! Takes snapshots. Each is reused for as long as it is current, and the next one builds on it where it can.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use callgauge_model::Time;
use itertools::Itertools;

use crate::compaction::{Clock, Compaction, CompactionSummary, Mode};
use crate::inbox_file::InboxFile;
use crate::storage::Storage;
use crate::sweep::Sweep;
use crate::versions::Versions;
use crate::{Deriver, Result, Snapshot};

#[derive(Default)]
pub(crate) struct SnapshotCache {
    /// How many times a caller has started to look at the store.
    looks: AtomicU64,
    last: Arc<tokio::sync::Mutex<Option<Cached>>>,
}

/// The moment at which a query was asked. A query that waits its turn can use any snapshot that was begun after it.
#[derive(Clone, Copy)]
pub struct Moment(u64);

struct Cached {
    snapshot: Snapshot,
    look: u64,
    basis: Inputs,
    /// The inbox files that it holds, sorted.
    inbox: Vec<InboxFile>,
}

/// What a snapshot was made from. The next one can build on it only if this is still the same.
#[derive(PartialEq)]
struct Inputs {
    manifest: (u32, Option<SystemTime>),
    versions: Versions,
    broken_files: usize,
}

impl SnapshotCache {
    pub fn moment(&self) -> Moment {
        Moment(self.looks.load(Ordering::SeqCst))
    }

    pub async fn get(
        self: Arc<Self>,
        storage: &Arc<Storage>,
        asked: Moment,
        deriver: Arc<dyn Deriver>,
        now: Time,
    ) -> Result<Snapshot> {
        drop(storage.upgrading.lock().await);
        let mut last = self.last.clone().lock_owned().await;
        let versions = Versions::of(&*deriver);
        // A dashboard's panels ask at the same time. A snapshot that was begun while this caller waited is new enough
        // for it.
        if let Some(last) = last.as_ref().filter(|last| last.look > asked.0 && last.basis.versions == versions)
            && last.basis.broken_files == storage.files.broken_count()
            && !last.snapshot.is_outdated(now)
        {
            return Ok(last.snapshot.clone());
        }
        let take = async move |storage: &Storage| {
            let look = self.looks.fetch_add(1, Ordering::SeqCst) + 1;
            let (inbox, latest) = storage.look().await?;
            let (inbox, broken_files) = (latest.unconsumed(inbox), storage.files.broken_count());
            let basis = Inputs { manifest: latest.identity(), versions: versions.clone(), broken_files };
            // Where one file is lost, others may be.
            let sweep = if broken_files > 0 { Sweep::Full } else { Sweep::Open };
            let is_there = |file: &InboxFile| inbox.binary_search(file).is_ok();
            let earlier = last.take().filter(|last| last.basis == basis && last.inbox.iter().all(is_there));
            let is_new =
                |file: &&InboxFile| earlier.as_ref().is_none_or(|last| last.inbox.binary_search(file).is_err());
            let new = inbox.iter().filter(is_new).cloned().collect_vec();
            let snapshot = match earlier.map(|last| last.snapshot) {
                Some(earlier) if new.is_empty() && !earlier.is_outdated(now) => earlier,
                earlier => {
                    let state = match earlier {
                        Some(earlier) => earlier.state(),
                        None => storage.state_at(&latest, sweep).await?,
                    };
                    let summary = &mut CompactionSummary::default();
                    let mut compaction =
                        Compaction::new(storage, &*deriver, Clock::at(now), Mode::InMemory, state, summary);
                    compaction.update_segments(&new).await?;
                    Snapshot::new(look, compaction).await?
                }
            };
            *last = Some(Cached { snapshot: snapshot.clone(), look, basis, inbox });
            Ok(snapshot)
        };
        storage.retry_off_thread(take).await
    }
}
