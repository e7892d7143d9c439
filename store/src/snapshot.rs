//! A snapshot is what a query reads: the latest manifest, with the inbox compacted onto it in memory.

use std::ops::Range;
use std::sync::Arc;

use callgauge_model::{Catalog, Group, Time, TraceId};
use itertools::Itertools;
use object_store::ObjectStore;
use object_store::path::Path;
use tokio::runtime::Handle;

use crate::Result;
use crate::checksummed::Files;
use crate::compaction::Compaction;
use crate::error::off_thread;
use crate::groups::{group, keep_each_once};
use crate::index_key::{IndexKey, ProbeSet};
use crate::lookup::{RowRanges, find_live, read_groups};
use crate::manifest::Manifest;
use crate::scope::prefix;
use crate::segment::{RowRange, Segment, Table};
use crate::view::View;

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
#[derive(Clone, Debug)]
pub struct TableFile {
    /// The file's path in [`Snapshot::object_store`]. A location always names the same bytes.
    pub location: Path,
    pub size: u64,
    /// How many rows the file has, including deleted ones.
    pub rows: u64,
    /// The deletion vector: the sorted ranges of rows that a query must skip.
    pub deleted: Vec<Range<u64>>,
    /// The least and the greatest start of the runs that it is about.
    pub run_times: Option<(Time, Time)>,
    /// The team whose store holds it.
    pub team: Option<Arc<str>>,
    /// The place of that store among those that are read together.
    pub place: u8,
    /// The segment whose roll-ups stand for this file's live rows.
    pub(crate) segment: Option<Arc<Segment>>,
}

impl TableFile {
    /// The file of a [`RollUp`](crate::RollUp) of exactly this segment's live rows, if one is stored.
    pub fn roll_up(&self, name: &str, version: u32) -> Option<Self> {
        let segment = self.segment.as_deref()?;
        let table = segment.valid_roll_ups().iter().find(|table| table.name == name && table.version == version)?;
        Some(Self::alone(segment, table)?.of_team(self.team.as_ref(), self.place))
    }

    /// The same file, with the location and the team that it has in a joint snapshot.
    pub(crate) fn of_team(self, team: Option<&Arc<str>>, place: u8) -> Self {
        let Some(team) = team else { return self };
        let location = format!("{}{}", prefix(Some(team)), self.location).into();
        Self { location, team: Some(team.clone()), place, ..self }
    }

    fn of(segment: &Arc<Segment>, table: &str) -> Option<Self> {
        let table = segment.tables.iter().find(|own| own.name == table && own.live_rows() > 0)?;
        Some(Self { segment: Some(segment.clone()), ..Self::alone(segment, table)? })
    }

    fn alone(segment: &Segment, table: &Table) -> Option<Self> {
        let file = table.file.as_ref()?;
        Some(Self {
            location: file.name.as_str().into(),
            size: file.size,
            rows: table.rows,
            deleted: table.deleted.clone(),
            run_times: segment.run_times.map(|bounds| (Time(bounds.0), Time(bounds.1))),
            team: None,
            place: 0,
            segment: None,
        })
    }
}

impl Snapshot {
    /// Makes a snapshot from a compaction that ran in memory.
    pub(crate) async fn new(version: u64, compaction: Compaction<'_>) -> Result<Self> {
        // A resend of an erased run brings its definitions back, until a compaction prunes them.
        let is_clean = compaction.manifest.forgotten.is_empty() || compaction.manifest.catalog_pruned;
        let pruned = if is_clean { None } else { compaction.pruned_catalog(false).await? };
        let Compaction { storage, manifest, catalog: all_entries, .. } = compaction;
        let (files, catalog) = (storage.files.clone(), pruned.map_or_else(|| all_entries.clone(), Arc::new));
        let view = Arc::new(View::new(files.clone(), manifest.files()));
        Ok(Self(Arc::new(Contents { version, manifest, all_entries, catalog, files, view })))
    }

    /// What the next snapshot can start from.
    pub(crate) fn state(&self) -> (Manifest, Arc<Catalog>) {
        (self.0.manifest.clone(), self.0.all_entries.clone())
    }

    /// The snapshot's version. Two snapshots of one [`Store`](crate::Store) with the same version have the same
    /// content.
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

    pub(crate) fn view(&self) -> Arc<View> {
        self.0.view.clone()
    }

    /// The files of a derived table, or of [`EVIDENCE`](crate::EVIDENCE).
    pub fn files(&self, table: &str) -> Vec<TableFile> {
        self.0.manifest.segments.iter().filter_map(|segment| TableFile::of(segment, table)).collect()
    }

    /// The files of a table, narrowed to one trace. Every row is marked as deleted, except those of the groups that may
    /// hold the trace.
    pub async fn files_of_trace(&self, table: &str, trace: TraceId) -> Result<Vec<TableFile>> {
        let file_of = |(at, ranges): (usize, Vec<RowRange>)| {
            let segment = &self.0.manifest.segments[at];
            let (number, table) = segment.tables.iter().find_position(|own| own.name == table)?;
            let deleted = table.all_but(ranges.iter().map(|range| &range.rows[number]));
            TableFile::alone(segment, &Table { deleted, ..table.clone() })
        };
        Ok(self.ranges(IndexKey::trace(trace)).await?.into_iter().filter_map(file_of).collect())
    }

    async fn ranges(&self, key: IndexKey) -> Result<RowRanges> {
        let contents = self.0.clone();
        let find = async move || find_live(&contents.files, &contents.manifest, &ProbeSet::new([key])).await;
        off_thread(move || Handle::current().block_on(find())).await
    }

    /// The group with this name, and then those that hold the trace with this id.
    pub async fn groups_of(&self, id: &str) -> Result<Vec<Group>> {
        let (ranges, contents, id) = (self.ranges(IndexKey::name(id)).await?, self.0.clone(), id.to_owned());
        let read = async move || {
            let mut rows = Vec::new();
            read_groups(&contents.files, &contents.manifest, &ranges, &mut rows).await?;
            keep_each_once(&mut rows);
            let groups = group(&rows);
            let answering = groups.iter().filter(|group| group.answers_to(&id));
            answering.sorted_by_key(|group| group.name != id).map(|group| group.decode()).collect()
        };
        off_thread(move || Handle::current().block_on(read())).await
    }

    pub(crate) fn is_outdated(&self, now: Time) -> bool {
        self.0.manifest.segments.iter().flat_map(|segment| &segment.due).any(|(_, time)| *time <= now.0)
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }
}
