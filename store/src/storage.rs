//! What every operation on a store shares: its settings, its files, and the way to read and commit manifests.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bytes::Bytes;
use callgauge_model::{Catalog, Time};
use foldhash::HashSet;
use futures::{StreamExt, stream};
use itertools::Itertools;
use tokio::runtime::Handle;

use crate::backend::Backend;
use crate::checksummed::Files;
use crate::error::off_thread;
use crate::inbox_cache::InboxCache;
use crate::inbox_file::InboxFile;
use crate::layout::{MANIFESTS, manifest_names, manifest_number, with_copy};
use crate::manifest::Manifest;
use crate::sizes::Sizes;
use crate::{Error, READS_AT_ONCE, Result, Settings, lock};

/// How many times work is tried. Each failure means that another process has committed, so only extreme contention
/// reaches this.
const ATTEMPTS: usize = 200;
/// How many manifests are kept. With several, a listing that races with commits and deletions still finds one.
const KEPT_MANIFESTS: u32 = 4;

pub(crate) struct Storage {
    pub settings: Settings,
    pub sizes: Sizes,
    /// The data folder, or `None` for a bucket.
    pub folder: Option<PathBuf>,
    pub files: Arc<Files>,
    pub seen: Seen,
    /// It is held while this process rebuilds tables that its queries cannot read. They wait for it, since each would
    /// otherwise derive the rest in memory.
    pub upgrading: tokio::sync::Mutex<()>,
}

/// What this process last saw of the store.
#[derive(Default)]
pub(crate) struct Seen {
    manifest: Mutex<Arc<Manifest>>,
    /// The catalogue file, with its name.
    pub stored_catalog: Mutex<(String, Arc<Catalog>)>,
    /// A cache of the whole catalogue. It has the name of the catalogue file, the entries of that file and of some
    /// inbox files, and the list of those inbox files.
    pub latest_catalog: Mutex<(Option<String>, Arc<Catalog>, Vec<InboxFile>)>,
    pub inbox: Mutex<InboxCache>,
    /// Where this process saved the store's first key, until someone asks.
    pub new_key_file: Mutex<Option<PathBuf>>,
    pub sealing: Mutex<SealingTimes>,
    /// Whether a write that failed may have left files that only a full sweep finds.
    pub left_files: AtomicBool,
    /// Whether there has ever been a manifest.
    pub had_manifest: AtomicBool,
}

#[derive(Default)]
pub(crate) struct SealingTimes {
    /// When the last compaction expected to have something to seal or to upgrade.
    pub next: Option<Time>,
    /// Until when nothing is sealed, because the disk was full.
    pub paused_until: Option<Time>,
}

impl Storage {
    pub fn backend(&self) -> &(dyn Backend + 'static) {
        &*self.files.backend
    }

    /// Runs [`retry`](Self::retry) on a thread that may block.
    pub fn retry_off_thread<T, Work>(
        self: &Arc<Self>,
        work: Work,
    ) -> impl Future<Output = Result<T>> + Send + use<T, Work>
    where
        T: Send + 'static,
        Work: AsyncFnMut(&Self) -> Result<T> + Send + 'static,
    {
        let storage = self.clone();
        off_thread(move || storage.retry(work))
    }

    /// Blocks on `work`, and runs it again whenever another process got in its way.
    ///
    /// A file may be missing because a compaction has just replaced it, and a damaged one may be rebuilt once it is
    /// known. So such an error counts only when it comes twice running.
    pub fn retry<T>(&self, mut work: impl AsyncFnMut(&Self) -> Result<T>) -> Result<T> {
        let mut last = Error::Superseded;
        for _ in 0..ATTEMPTS {
            match Handle::current().block_on(work(self)) {
                Err(Error::Superseded) => last = Error::Superseded,
                Err(error @ (Error::Missing { .. } | Error::Damaged { .. } | Error::Manifest { .. }))
                    if error != last =>
                {
                    last = error;
                }
                result => return result,
            }
        }
        Err(last)
    }

    pub async fn delete(&self, names: impl Iterator<Item = String>) -> Result<()> {
        let names = names.collect_vec();
        if names.is_empty() { Ok(()) } else { self.backend().delete(names).await }
    }

    pub fn last_seen_manifest(&self) -> Arc<Manifest> {
        lock(&self.seen.manifest).clone()
    }

    /// The numbers of the stored manifests, each with the time at which it was written.
    async fn manifest_numbers(&self) -> Result<BTreeMap<u32, SystemTime>> {
        let mut listing = self.backend().list(MANIFESTS).await?;
        listing.sort_by_key(|file| Reverse(file.modified));
        Ok(listing.iter().filter_map(|file| Some((manifest_number(&file.name)?, file.modified))).collect())
    }

    pub async fn latest_manifest(&self) -> Result<Arc<Manifest>> {
        let (number, written) = self.manifest_numbers().await?.pop_last().unzip();
        let mut manifest = self.last_seen_manifest();
        self.seen.had_manifest.fetch_or(manifest.number > 0, Ordering::Relaxed);
        if manifest.identity() != (number.unwrap_or(0), written) {
            let mut read = match number {
                Some(number) => self.read_manifest(number).await?,
                None => Manifest::default(),
            };
            read.load_submanifests(self.backend(), &manifest).await?;
            manifest = Arc::new(Manifest { written, ..read });
            *lock(&self.seen.manifest) = manifest.clone();
        }
        Ok(manifest)
    }

    async fn read_manifest(&self, number: u32) -> Result<Manifest> {
        let read =
            async |name: &str| Manifest::decode(self.backend().locate(name), number, &self.backend().read(name).await?);
        let [name, copy] = manifest_names(number);
        match read(&name).await {
            Err(error @ (Error::Missing { .. } | Error::Manifest { .. })) => read(&copy).await.map_err(|_| error),
            result => result,
        }
    }

    /// Publishes `manifest`, whose number the caller has raised by one. On success it was the highest just now.
    ///
    /// Creating the file does not show that: a writer that slept through several commits finds its number free again.
    pub async fn commit(&self, manifest: &Manifest) -> Result<Arc<Manifest>> {
        let (mut next, number) = (manifest.clone(), manifest.number);
        let submanifests = next.update_submanifests()?;
        let content = Bytes::from(next.encode().map_err(Error::internal)?);
        let [name, copy] = manifest_names(number);
        let publish =
            |name, content| self.making_room(number, move || self.backend().publish(name, Bytes::clone(content)));
        let writes = stream::iter(&submanifests).map(|(name, content)| publish(name, content));
        let written = writes.buffer_unordered(READS_AT_ONCE).collect::<Vec<_>>().await;
        let published = match written.into_iter().find(Result::is_err) {
            Some(failed) => failed,
            None => publish(&name, &content).await,
        };
        // A full disk may also be reported after the root has appeared.
        let is_full = matches!(published, Err(Error::Full { .. }));
        if published == Ok(false) || is_full && !self.manifest_numbers().await?.contains_key(&number) {
            self.delete(submanifests.iter().map(|(name, _)| name.clone())).await?;
        }
        if !published? {
            return Err(Error::Superseded);
        }
        let mut numbers = self.manifest_numbers().await?;
        let (_, written) = numbers.pop_last().filter(|(last, _)| *last == number).ok_or(Error::Superseded)?;
        self.making_room(number, || self.backend().create(&copy, content.clone())).await?;
        let next = Arc::new(Manifest { written: Some(written), ..next });
        *lock(&self.seen.manifest) = next.clone();

        // A reader that misses a replaced submanifest starts again from this root.
        let kept: HashSet<_> = next.submanifest_stems().collect();
        let replaced = manifest.submanifest_stems().filter(|stem| !kept.contains(stem)).flat_map(with_copy);
        let old = numbers.into_keys().filter(|old| number - old >= KEPT_MANIFESTS).flat_map(manifest_names);
        self.delete(old.chain(replaced)).await?;
        Ok(next.clone())
    }

    /// Commits a root of today's format over one of format 1. A release that knows only format 1 then refuses the store,
    /// where it would have passed over the new inbox files.
    pub async fn raise_format(&self) -> Result<()> {
        let latest = self.latest_manifest().await?;
        if latest.is_of_format_1 {
            self.commit(&Manifest { number: latest.number + 1, ..Manifest::clone(&latest) }).await?;
        }
        Ok(())
    }

    /// Runs a write of the manifest `number`. On a full disk the oldest manifests are deleted to make room, so that
    /// retention can always commit.
    async fn making_room<Write>(&self, number: u32, write: impl Fn() -> Write) -> Result<bool>
    where
        Write: Future<Output = Result<bool>>,
    {
        loop {
            let written = write().await;
            let Err(Error::Full { .. }) = written else { return written };
            let oldest = self.manifest_numbers().await?.into_keys().next();
            let Some(oldest) = oldest.filter(|oldest| oldest + 1 < number) else { return written };
            self.delete(manifest_names(oldest).into_iter()).await?;
        }
    }
}
