//! The handle on a store. `compact.rs`, `forget.rs`, `keys.rs` and `verify.rs` give it further operations.

use std::path::PathBuf;
use std::sync::Arc;

use callgauge_model::{Catalog, Time};

use crate::backend::{Backend, Bucket, Folder, Requests};
use crate::checksummed::Files;
use crate::compaction::CompactionThread;
use crate::sizes::Sizes;
use crate::snapshot_cache::SnapshotCache;
use crate::storage::{Seen, Storage};
use crate::{Deriver, Error, Moment, Result, Settings, Snapshot, Writer};

/// A handle on a store. Its clones share their caches and their writes.
#[derive(Clone)]
pub struct Store {
    pub(crate) storage: Arc<Storage>,
    pub(crate) compactions: Arc<CompactionThread>,
    snapshots: Arc<SnapshotCache>,
    writer: Writer,
}

impl Store {
    /// Opens a folder or `s3://bucket/prefix`. Nothing is created, and a store that does not exist reads as empty.
    pub fn open(location: &str, settings: &Settings) -> Result<Self> {
        let refuse = |reason: &str| Error::Location { location: location.into(), reason: reason.into() };
        let (backend, folder): (Arc<dyn Backend>, _) = match location.split_once("://") {
            Some((scheme, path)) if scheme.eq_ignore_ascii_case("s3") => {
                (Arc::new(Bucket::new(path, settings.timeout.0)?), None)
            }
            Some(_) => return Err(refuse("expected a folder or s3://BUCKET/PREFIX")),
            None => {
                let folder = std::path::absolute(location).map_err(|error| refuse(&error.to_string()))?;
                if folder.is_file() {
                    return Err(refuse("it is a file, not a folder"));
                }
                (Arc::new(Folder::new(folder.clone())), Some(folder))
            }
        };
        Ok(Self::on(backend, folder, settings.clone(), Sizes::default()))
    }

    pub(crate) fn on(backend: Arc<dyn Backend>, folder: Option<PathBuf>, settings: Settings, sizes: Sizes) -> Self {
        let (files, seen) = (Arc::new(Files::new(backend)), Seen::default());
        let storage = Arc::new(Storage { settings, sizes, folder, files, seen, upgrading: Default::default() });
        Self { writer: Writer::new(storage.clone()), storage, compactions: Arc::default(), snapshots: Arc::default() }
    }

    pub fn is_bucket(&self) -> bool {
        self.storage.folder.is_none()
    }

    /// The requests that this process has made of the bucket so far, or `None` for a folder.
    pub fn requests(&self) -> Option<Requests> {
        self.storage.backend().requests()
    }

    /// How many files this process has found missing or damaged. The next snapshot rebuilds those that are derived.
    pub fn broken_files(&self) -> usize {
        self.storage.files.broken_count()
    }

    /// Gives a writer. Call [`hash_key`](Self::hash_key) first, since that refuses a store that must not be written to.
    pub fn writer(&self) -> Writer {
        self.writer.clone()
    }

    /// Every catalogue entry that the store holds, those in the inbox included.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        self.storage.retry_off_thread(async |storage| storage.latest_catalog().await).await
    }

    /// A snapshot of everything that was acknowledged before the call. It takes no lock on the store and writes nothing.
    pub async fn snapshot(&self, deriver: Arc<dyn Deriver>, now: Time) -> Result<Snapshot> {
        self.snapshot_since(self.moment(), deriver, now).await
    }

    pub fn moment(&self) -> Moment {
        self.snapshots.moment()
    }

    /// A snapshot of everything that was acknowledged before `asked`.
    pub async fn snapshot_since(&self, asked: Moment, deriver: Arc<dyn Deriver>, now: Time) -> Result<Snapshot> {
        self.snapshots.clone().get(&self.storage, asked, deriver, now).await
    }
}
