//! The handle on a store, and the reads that all its operations start from.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tokio::runtime::Handle;

use crate::backend::{Backend, Bucket, Folder, Requests};
use crate::compactor::Compactor;
use crate::error::off_thread;
use crate::layout::{INBOX, InboxFile, checksum};
use crate::manifest::Manifest;
use crate::plan::Sizes;
use crate::records::Records;
use crate::sealed::Files;
use crate::snapshot::Snapshots;
use crate::writer::Queue;
use crate::{Error, READS_AT_ONCE, Result, Settings, Writer, lock};
use callgauge_model::Catalog;

/// Each failed attempt means that another process got work done, so this is reached only under absurd contention.
const ATTEMPTS: usize = 200;

/// Clones share their caches and their writes.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub settings: Settings,
    pub sizes: Sizes,
    /// `None` for a bucket.
    pub folder: Option<PathBuf>,
    pub files: Arc<Files>,
    pub queue: Mutex<Queue>,
    pub manifest: Mutex<Arc<Manifest>>,
    /// The last catalogue file read, by name.
    catalog: Mutex<(String, Arc<Catalog>)>,
    latest_catalog: Mutex<LatestCatalog>,
    /// Where this process saved the store's first key, until someone asks.
    pub new_key_file: Mutex<Option<PathBuf>>,
    pub snapshots: Snapshots,
    pub compactor: Compactor,
}

/// The last answer of [`Store::catalog`], with the files that it was read from.
#[derive(Clone, Default)]
struct LatestCatalog {
    file: Option<String>,
    inbox: Vec<InboxFile>,
    catalog: Arc<Catalog>,
}

impl Store {
    /// `location` is a folder or `s3://bucket/prefix`. Nothing is created, and a store that does not exist reads as empty.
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
        Self(Arc::new(Shared {
            settings,
            sizes,
            folder,
            files: Arc::new(Files::new(backend)),
            queue: Mutex::default(),
            manifest: Mutex::default(),
            catalog: Mutex::default(),
            latest_catalog: Mutex::default(),
            new_key_file: Mutex::default(),
            snapshots: Snapshots::default(),
            compactor: Compactor::default(),
        }))
    }

    pub fn is_bucket(&self) -> bool {
        self.0.folder.is_none()
    }

    /// What this process has asked of the bucket so far. `None` for a folder.
    pub fn requests(&self) -> Option<Requests> {
        self.backend().requests()
    }

    /// Call [`hash_key`](Self::hash_key) first: it refuses a store that must not be written to.
    pub fn writer(&self) -> Writer {
        Writer(self.clone())
    }

    /// Every entry that the store holds. It reads each inbox file that has entries once, and no other evidence.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        self.attempt(async |store| {
            let (inbox, manifest) = store.look().await?;
            let file = manifest.catalog.as_ref().map(|file| file.name.clone());
            let inbox = unconsumed(inbox, &manifest).filter(|file| file.entries > 0).collect_vec();
            let last = lock(&store.0.latest_catalog).clone();
            let (mut catalog, read) = match last.file == file {
                true => (last.catalog, last.inbox),
                false => (store.stored_catalog(&manifest).await?, Vec::new()),
            };
            let unread = inbox.iter().filter(|file| read.binary_search(file).is_err()).cloned().collect_vec();
            for chunk in store.0.sizes.chunks(&unread) {
                for entry in store.read_inbox(chunk).await?.entries {
                    if !catalog.holds(&entry) {
                        Arc::make_mut(&mut catalog).add(entry);
                    }
                }
            }
            *lock(&store.0.latest_catalog) = LatestCatalog { file, inbox, catalog: catalog.clone() };
            Ok(catalog)
        })
        .await
    }

    pub(crate) fn backend(&self) -> &(dyn Backend + 'static) {
        &*self.0.files.backend
    }

    /// [`persist`](Self::persist), on a thread of its own.
    pub(crate) fn attempt<T, Work>(&self, work: Work) -> impl Future<Output = Result<T>> + Send + use<T, Work>
    where
        T: Send + 'static,
        Work: AsyncFnMut(&Store) -> Result<T> + Send + 'static,
    {
        let store = self.clone();
        off_thread(move || store.persist(work))
    }

    /// Blocks on `work`, and runs it again whenever another process got in its way.
    ///
    /// A file may be missing because a compaction has just replaced it, and a damaged one may be rebuilt once it is
    /// known. So such an error counts only when it comes twice running.
    pub(crate) fn persist<T>(&self, mut work: impl AsyncFnMut(&Store) -> Result<T>) -> Result<T> {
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

    /// The inbox in the order of arrival, and then the manifest. In that order no acknowledged span is missed: a file
    /// that the listing lacks was deleted after a commit that holds it.
    pub(crate) async fn look(&self) -> Result<(Vec<InboxFile>, Arc<Manifest>)> {
        let inbox = self.backend().list(INBOX).await?.iter().filter_map(InboxFile::parse).sorted().collect();
        Ok((inbox, self.latest_manifest().await?))
    }

    pub(crate) async fn read_inbox(&self, files: &[InboxFile]) -> Result<Records> {
        let read = async |file: &InboxFile| {
            let name = file.name();
            match self.backend().read(&name).await? {
                content if checksum(&content) == file.checksum => Ok((self.backend().locate(&name), content)),
                _ => Err(self.backend().damaged(&name, "its checksum does not match")),
            }
        };
        let mut contents = stream::iter(files).map(read).buffered(READS_AT_ONCE);
        let mut records = Records::default();
        // With room for the few stored groups that they usually join.
        let rows = files.iter().map(|file| file.rows).sum::<usize>().min(2 * self.0.sizes.chunk_rows);
        records.rows.reserve_exact(rows + rows / 8);
        while let Some((file, content)) = contents.try_next().await? {
            records.add_file(file, content)?;
        }
        Ok(records)
    }

    pub(crate) async fn stored_catalog(&self, manifest: &Manifest) -> Result<Arc<Catalog>> {
        let Some(file) = &manifest.catalog else { return Ok(Arc::default()) };
        let (name, mut catalog) = lock(&self.0.catalog).clone();
        if name != file.name {
            let mut records = Records::default();
            // The shared reader would cache its bytes, and take a file that was just replaced for a lost one.
            let content = Files::new(self.0.files.backend.clone()).read(file, 0..file.size).await?;
            records.add_file(self.backend().locate(&file.name), content)?;
            let mut read = Catalog::default();
            records.entries.into_iter().for_each(|entry| read.add(entry));
            catalog = Arc::new(read);
            *lock(&self.0.catalog) = (file.name.clone(), catalog.clone());
        }
        Ok(catalog)
    }

    pub(crate) async fn delete(&self, names: impl Iterator<Item = String>) -> Result<()> {
        let names = names.collect_vec();
        if names.is_empty() { Ok(()) } else { self.backend().delete(names).await }
    }
}

pub(crate) fn unconsumed(inbox: Vec<InboxFile>, manifest: &Manifest) -> impl Iterator<Item = InboxFile> {
    inbox.into_iter().filter(|file| !manifest.consumed.contains(&file.name()))
}
