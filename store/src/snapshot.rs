//! What a query reads: the latest manifest, with the inbox folded onto it in memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Instant, SystemTime};

use foldhash::HashSet;
use itertools::Itertools;
use object_store::ObjectStore;
use object_store::path::Path;
use tokio::runtime::Handle;

use crate::error::off_thread;
use crate::fold::{Fold, Mode};
use crate::groups::{group, keep_each_once};
use crate::layout::InboxFile;
use crate::lookup::{Places, find_live, read_groups};
use crate::manifest::Manifest;
use crate::references::pruned;
use crate::sealed::Files;
use crate::segment::{Key, Place, Segment, Table, Wanted};
use crate::store::unconsumed;
use crate::view::View;
use crate::{CompactionSummary, Deriver, Result, Store, fingerprint, lock};
use callgauge_model::{Catalog, Group, Time, TraceId};

/// The store as it was at one moment. It stays readable for the grace period, whatever compactions follow.
#[derive(Clone)]
pub struct Snapshot(Arc<Contents>);

struct Contents {
    version: u64,
    manifest: Manifest,
    /// Every entry that was read, for the next snapshot to build on.
    all_entries: Arc<Catalog>,
    /// The same, without the entries that only erased runs used.
    catalog: Arc<Catalog>,
    files: Arc<Files>,
    view: Arc<View>,
}

/// One Parquet file of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct TableFile {
    /// In [`Snapshot::object_store`]. A location always names the same bytes.
    pub location: Path,
    pub size: u64,
    /// Masked ones included.
    pub rows: u64,
    /// The sorted ranges of rows that a query must skip.
    pub dead: Vec<Range<u64>>,
    /// The least and the greatest start of the runs that it is about.
    pub run_times: Option<(Time, Time)>,
}

impl TableFile {
    fn of(segment: &Segment, table: &Table) -> Option<Self> {
        let file = table.file.as_ref().filter(|_| table.live_rows() > 0)?;
        Some(Self {
            location: file.name.as_str().into(),
            size: file.size,
            rows: table.rows,
            dead: table.dead.clone(),
            run_times: segment.run_times.map(|bounds| (Time(bounds.0), Time(bounds.1))),
        })
    }
}

#[derive(Default)]
pub(crate) struct Snapshots {
    /// How many times a caller has started to look at the store.
    looks: AtomicU64,
    last: Arc<tokio::sync::Mutex<Option<Last>>>,
}

/// When a question was asked, for one that waits before it takes its snapshot.
#[derive(Clone, Copy)]
pub struct Moment(u64);

struct Last {
    snapshot: Snapshot,
    look: u64,
    basis: Basis,
    /// Sorted.
    folded: Vec<InboxFile>,
}

/// What a snapshot must have been made from, for the next one to build on it.
#[derive(PartialEq)]
struct Basis {
    manifest: (u32, Option<SystemTime>),
    deriver: u64,
    broken_files: usize,
}

impl Store {
    /// How many files this process has found missing or damaged. The next snapshot rebuilds those that are derived.
    pub fn broken_files(&self) -> usize {
        lock(&self.0.files.broken).len()
    }

    /// Holds everything that was acknowledged before the call. It takes no lock on the store and writes nothing.
    pub async fn snapshot(&self, deriver: Arc<dyn Deriver>, now: Time) -> Result<Snapshot> {
        self.snapshot_since(self.moment(), deriver, now).await
    }

    pub fn moment(&self) -> Moment {
        Moment(self.0.snapshots.looks.load(Ordering::SeqCst))
    }

    /// Holds everything that was acknowledged before `asked`.
    pub async fn snapshot_since(&self, asked: Moment, deriver: Arc<dyn Deriver>, now: Time) -> Result<Snapshot> {
        let mut last = self.0.snapshots.last.clone().lock_owned().await;
        let deriver_print = fingerprint(&*deriver);
        // The panels of a dashboard ask together. A look that began while this caller waited serves it too.
        if let Some(last) = last.as_ref().filter(|last| last.look > asked.0 && last.basis.deriver == deriver_print)
            && last.basis.broken_files == self.broken_files()
            && !last.snapshot.is_outdated(now)
        {
            return Ok(last.snapshot.clone());
        }
        self.attempt(async move |store| {
            let look = store.0.snapshots.looks.fetch_add(1, Ordering::SeqCst) + 1;
            let (inbox, latest) = store.look().await?;
            let inbox = unconsumed(inbox, &latest).collect_vec();
            let basis =
                Basis { manifest: latest.identity(), deriver: deriver_print, broken_files: store.broken_files() };
            let is_there = |file: &InboxFile| inbox.binary_search(file).is_ok();
            let earlier = last.take().filter(|last| last.basis == basis && last.folded.iter().all(is_there));
            let is_new =
                |file: &&InboxFile| earlier.as_ref().is_none_or(|last| last.folded.binary_search(file).is_err());
            let new = inbox.iter().filter(is_new).cloned().collect_vec();
            let snapshot = match earlier.map(|last| last.snapshot) {
                Some(earlier) if new.is_empty() && !earlier.is_outdated(now) => earlier,
                earlier => {
                    let (manifest, catalog) = match earlier {
                        Some(Snapshot(earlier)) => (earlier.manifest.clone(), earlier.all_entries.clone()),
                        None => {
                            let mut manifest = Manifest::clone(&latest);
                            store.survey(&mut manifest).await?;
                            (manifest, store.stored_catalog(&latest).await?)
                        }
                    };
                    let (deriver, summary) = (&*deriver, &mut CompactionSummary::default());
                    let (started, mode, arrived) = (Instant::now(), Mode::InMemory, HashSet::default());
                    let mut fold = Fold { store, deriver, now, started, mode, manifest, catalog, arrived, summary };
                    fold.run(&new).await?;
                    let (Fold { manifest, catalog, .. }, files) = (fold, store.0.files.clone());
                    let view = Arc::new(View::new(files.clone(), manifest.files()));
                    // A resend of an erased run brings its definitions back, until a compaction prunes them.
                    let shown = match manifest.forgotten.is_empty() || manifest.catalog_pruned {
                        true => None,
                        false => pruned(&files, &manifest, &catalog, &HashSet::default()).await?,
                    };
                    let (all_entries, catalog) = (catalog.clone(), shown.map_or(catalog, Arc::new));
                    Snapshot(Arc::new(Contents { version: look, manifest, all_entries, catalog, files, view }))
                }
            };
            *last = Some(Last { snapshot: snapshot.clone(), look, basis, folded: inbox });
            Ok(snapshot)
        })
        .await
    }
}

impl Snapshot {
    /// Two snapshots of one [`Store`] with the same version have the same content.
    pub fn version(&self) -> u64 {
        self.0.version
    }

    pub fn is_empty(&self) -> bool {
        self.0.manifest.segments.is_empty()
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.0.catalog
    }

    /// Serves this snapshot's files, those in memory too, and nothing else. It checks every byte, and cannot write.
    pub fn object_store(&self) -> Arc<dyn ObjectStore> {
        self.0.view.clone()
    }

    /// The files of a derived table, or of [`EVIDENCE`](crate::EVIDENCE).
    pub fn files(&self, table: &str) -> Vec<TableFile> {
        let file_of = |segment: &Segment| TableFile::of(segment, segment.tables.iter().find(|own| own.name == table)?);
        self.0.manifest.segments.iter().filter_map(file_of).collect()
    }

    /// The same, with all rows masked but those of the groups that may hold this trace.
    pub async fn files_of_trace(&self, table: &str, trace: TraceId) -> Result<Vec<TableFile>> {
        let file_of = |(at, places): (usize, Vec<Place>)| {
            let segment = &self.0.manifest.segments[at];
            let (number, table) = segment.tables.iter().find_position(|own| own.name == table)?;
            let dead = table.all_but(places.iter().map(|place| &place.rows[number]));
            TableFile::of(segment, &Table { dead, ..table.clone() })
        };
        Ok(self.places(Key::trace(trace)).await?.into_iter().filter_map(file_of).collect())
    }

    async fn places(&self, key: Key) -> Result<Places> {
        let contents = self.0.clone();
        let find = async move || find_live(&contents.files, &contents.manifest, &Wanted::new([key])).await;
        off_thread(move || Handle::current().block_on(find())).await
    }

    /// The group with this name, and then those that hold the trace with this id.
    pub async fn groups_of(&self, id: &str) -> Result<Vec<Group>> {
        let (places, contents, id) = (self.places(Key::name(id)).await?, self.0.clone(), id.to_owned());
        let read = async move || {
            let mut rows = Vec::new();
            read_groups(&contents.files, &contents.manifest, &places, &mut rows).await?;
            keep_each_once(&mut rows);
            let groups = group(&rows);
            let answering = groups.iter().filter(|group| group.answers_to(&id));
            answering.sorted_by_key(|group| group.name != id).map(|group| group.decode()).collect()
        };
        off_thread(move || Handle::current().block_on(read())).await
    }

    fn is_outdated(&self, now: Time) -> bool {
        self.0.manifest.segments.iter().flat_map(|segment| &segment.due).any(|(_, time)| *time <= now.0)
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }
}
