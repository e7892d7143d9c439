//! The fold: new evidence, and the stored groups that it touches, become a new segment.
//!
//! A compaction commits each step. A query takes the same steps in memory, so both give the same rows. Folding
//! something twice changes nothing, which is what makes every retry and every crash safe.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashSet;
use futures::future::join_all;
use itertools::Itertools;

use crate::gather::{Gathered, Gathering};
use crate::groups::{RowGroup, group, keep_each_once};
use crate::layout::{InboxFile, new_stem};
use crate::lookup::{Places, find, find_live};
use crate::manifest::{Manifest, Retired};
use crate::plan::Expiry;
use crate::references::{key_of, pruned};
use crate::row::Row;
use crate::sealed::Sealed;
use crate::segment::{Key, Segment, Wanted, build};
use crate::store::unconsumed;
use crate::tombstones::Tombstones;
use crate::{CompactionSummary, Deriver, Error, Result, Store, fingerprint, records, runs};
use callgauge_model::{Catalog, Entry, Source, Time};

/// With more groups than this to derive again, a segment is marked as a whole, to keep the manifest small.
const MOST_DUE_GROUPS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Commit,
    InMemory,
}

pub(crate) struct Fold<'a> {
    pub store: &'a Store,
    pub deriver: &'a dyn Deriver,
    pub now: Time,
    /// When it was `now`.
    pub started: Instant,
    pub mode: Mode,
    pub manifest: Manifest,
    pub catalog: Arc<Catalog>,
    /// The keys of the catalogue entries in the inbox files that were taken in.
    pub arrived: HashSet<Key>,
    pub summary: &'a mut CompactionSummary,
}

impl Fold<'_> {
    /// Takes in `inbox`, and then does whatever else is due.
    pub async fn run(&mut self, inbox: &[InboxFile]) -> Result<()> {
        let (sizes, deriver) = (self.store.0.sizes, fingerprint(self.deriver));
        self.manifest.segments.iter_mut().for_each(|segment| segment.stale |= segment.deriver != deriver);
        self.drop_expired().await?;
        // First, because a stale segment may have lost its index.
        self.rewrite_while(|segment| segment.stale).await?;
        for chunk in sizes.chunks(inbox) {
            self.take_in(chunk).await?;
        }
        let (commits, expiry) = (self.mode == Mode::Commit, self.expiry());
        self.rewrite_while(|segment| segment.stale).await?;
        while self.refresh_due_groups().await? {}
        self.rewrite_while(|segment| commits && expiry.wants_rewritten(segment)).await?;
        while let Some(batch) = sizes.merge(self.segments().filter(|(_, segment)| commits || segment.is_in_memory())) {
            self.rewrite(batch).await?;
        }
        Ok(())
    }

    fn segments(&self) -> impl Iterator<Item = (usize, &Segment)> {
        self.manifest.segments.iter().enumerate()
    }

    /// Only a compaction expires runs, so readers agree whatever their own settings.
    fn expiry(&self) -> Expiry {
        let retention = self.store.0.settings.retention.filter(|_| self.mode == Mode::Commit);
        Expiry::new(retention.map(|period| period.0), self.now)
    }

    async fn drop_expired(&mut self) -> Result<()> {
        let (expiry, before) = (self.expiry(), self.summary.rows_expired);
        for segment in self.manifest.segments.iter_mut().filter(|segment| expiry.takes_all_of(segment)) {
            self.summary.rows_expired += segment.evidence().live_rows();
            segment.mask_all();
        }
        if self.summary.rows_expired > before { self.finish_step(&[]).await } else { Ok(()) }
    }

    async fn rewrite_while(&mut self, wanted: impl Fn(&Segment) -> bool) -> Result<()> {
        while let Some(batch) = self.store.0.sizes.batch(self.segments().filter(|(_, segment)| wanted(segment))) {
            self.rewrite(batch).await?;
        }
        Ok(())
    }

    async fn rewrite(&mut self, batch: Vec<usize>) -> Result<()> {
        let mut rows = Vec::new();
        for at in batch {
            let segment = &mut self.manifest.segments[at];
            rows.reserve_exact(segment.evidence().live_rows() as usize);
            segment.read_evidence(&self.store.0.files, segment.evidence().live(), &mut rows).await?;
            segment.mask_all();
        }
        let was_unfiled = rows.iter().any(|row| row.is_new);
        if was_unfiled {
            keep_each_once(&mut rows);
            runs::file_whole(&mut rows);
        }
        self.add_segment(rows, &Places::new(), was_unfiled).await?;
        self.finish_step(&[]).await
    }

    /// Derives a chunk of the groups whose time has come. Gives whether there were any.
    async fn refresh_due_groups(&mut self) -> Result<bool> {
        let (mut places, mut room) = (Places::new(), self.store.0.sizes.chunk_rows);
        for (at, segment) in self.segments() {
            let due = segment.due.iter().filter(|(_, time)| room > 0 && *time <= self.now.0).map(|(group, _)| *group);
            for place in segment.places(&self.store.0.files, due.collect()).await? {
                if room > 0 {
                    room = room.saturating_sub(place.evidence_rows());
                    places.entry(at).or_default().push(place);
                }
            }
        }
        if places.is_empty() {
            return Ok(false);
        }
        let (rows, places) = self.gathering().with_namesakes(places).await?;
        self.add_segment(rows, &places, false).await?;
        self.finish_step(&[]).await.map(|()| true)
    }

    async fn take_in(&mut self, chunk: &[InboxFile]) -> Result<()> {
        let records = self.store.read_inbox(chunk).await?;
        self.learn(records.entries).await?;
        // Masks from labels stay for good. Where late spans make them, more usually follow, and empty the segment anyway.
        let tidies = self.mode == Mode::Commit && records.rows.iter().any(|row| row.source == Source::Label);
        let mut lots = vec![records.rows];
        while let Some(rows) = lots.pop() {
            match self.gathering().around(rows).await? {
                Gathered::Whole(rows, places) => {
                    self.add_segment(rows, &places, false).await?;
                    self.finish_step(if lots.is_empty() { chunk } else { &[] }).await?;
                    self.rewrite_while(|segment| tidies && segment.is_riddled()).await?;
                }
                Gathered::TooMany(smaller) => lots.extend(smaller),
            }
        }
        Ok(())
    }

    /// Adds to the catalogue, and marks the groups that were derived without what is new in it.
    async fn learn(&mut self, entries: Vec<Entry>) -> Result<()> {
        let (mut keys, mut changed) = (Vec::new(), false);
        for entry in entries {
            self.arrived.extend(key_of(&entry));
            if self.catalog.holds(&entry) {
                continue;
            }
            keys.extend(match &entry {
                Entry::Definition(definition) => Some(Key::awaited(definition.hash)),
                Entry::Toolset(toolset) => Some(Key::awaited(toolset.hash)),
                Entry::TaskLabel(label) => label.task_id.as_deref().map(Key::task),
                Entry::UsageRecord(_) | Entry::SchemaOf(..) => None,
            });
            Arc::make_mut(&mut self.catalog).add(entry);
            changed = true;
        }
        self.derive_again(&Wanted::new(keys)).await?;
        if changed { self.replace_catalog_file() } else { Ok(()) }
    }

    /// Marks the groups that have any of `keys` as due.
    pub async fn derive_again(&mut self, keys: &Wanted) -> Result<()> {
        for (at, places) in find_live(&self.store.0.files, &self.manifest, keys).await? {
            let segment = &mut self.manifest.segments[at];
            if segment.due.len() + places.len() > MOST_DUE_GROUPS {
                segment.stale = true;
            } else {
                segment.due.extend(places.iter().map(|place| (place.group, i64::MIN)));
            }
        }
        Ok(())
    }

    /// Adds tombstones, and marks each segment that has any of the keys `copies` to be written again.
    pub async fn bury(&mut self, tombstones: Vec<Key>, copies: &Wanted) -> Result<()> {
        if !tombstones.is_empty() {
            Arc::make_mut(&mut self.manifest.forgotten).extend(tombstones);
            for at in find(&self.store.0.files, &self.manifest, copies).await?.into_keys() {
                self.manifest.segments[at].tainted = true;
            }
        }
        Ok(())
    }

    fn replace_catalog_file(&mut self) -> Result<()> {
        self.manifest.catalog_pruned = false;
        if self.mode == Mode::Commit {
            let content = records::encode([], &self.catalog.entries().collect_vec())?;
            let name = format!("{}.catalog.parquet", new_stem(self.manifest.number + 1)?);
            self.manifest.catalog = Some(Sealed::whole(name, content));
        }
        Ok(())
    }

    /// Drops the catalogue entries that no stored row refers to.
    ///
    /// A writer may be relying on one of them, for as long as its lease lasts. So this waits until those leases are
    /// over, takes in what was written meanwhile, and spares the entries that were sent again.
    pub async fn prune_catalog(&mut self) -> Result<()> {
        let (files, none) = (&self.store.0.files, &HashSet::default());
        if !self.manifest.needs_pruning() {
            return Ok(());
        }
        let mut is_clean = pruned(files, &self.manifest, &self.catalog, none).await?.is_none();
        if !is_clean {
            self.arrived.clear();
            std::thread::sleep(self.store.0.sizes.pruning_wait);
            let (inbox, latest) = self.store.look().await?;
            if latest.number != self.manifest.number {
                return Err(Error::Superseded);
            }
            self.run(&unconsumed(inbox, &latest).collect_vec()).await?;
            if let Some(catalog) = pruned(files, &self.manifest, &self.catalog, &self.arrived).await? {
                self.catalog = Arc::new(catalog);
                self.replace_catalog_file()?;
            }
            is_clean = self.arrived.is_empty() || pruned(files, &self.manifest, &self.catalog, none).await?.is_none();
        }
        self.manifest.catalog_pruned = is_clean;
        self.finish_step(&[]).await
    }

    fn gathering(&self) -> Gathering<'_> {
        Gathering::new(&self.store.0.files, &self.manifest, self.store.0.sizes.chunk_rows)
    }

    /// `rows` are whole groups, and hold all those that lay at `replaced`. Where they were filed without a look at the
    /// other segments, `unchecked` has the groups whose names may be taken there derived again, which joins the two.
    async fn add_segment(&mut self, mut rows: Vec<Row>, replaced: &Places, unchecked: bool) -> Result<()> {
        replaced.iter().for_each(|(at, places)| self.manifest.segments[*at].mask(places));
        let forgotten = self.manifest.forgotten.clone();
        if self.manifest.segments.iter().any(|segment| segment.tainted) {
            let mut tombstones = Tombstones::new(&forgotten);
            rows.retain(|row| !tombstones.cover(row.trace_id, row.span_id, None));
        }
        keep_each_once(&mut rows);
        let mut groups = group(&rows);

        // A new trace of a forgotten run is forgotten too, with what was stored of it before its run was known.
        let is_forgotten = |group: &mut RowGroup| {
            !forgotten.is_empty() && group.name_key().is_some_and(|key| forgotten.contains(&key))
        };
        let erased = groups.extract_if(.., is_forgotten).collect_vec();
        let traces = Wanted::new(erased.iter().flat_map(RowGroup::traces).map(Key::trace));
        self.bury(erased.iter().flat_map(|group| group.tombstones(|_| true)).collect(), &traces).await?;

        let cutoff = self.expiry().cutoff;
        let expired = groups.extract_if(.., |group| cutoff.0 > i64::MIN && group.last_active() < cutoff);
        let expired: u64 = expired.map(|group| group.rows().count() as u64).sum();
        self.summary.rows_expired += expired;
        self.manifest.catalog_pruned &= expired == 0;
        if !groups.is_empty() {
            let mut segment = build(&groups, self.manifest.number + 1, self.deriver, &self.catalog, self.now)?;
            let to_join = (0..).zip(&groups).filter(|(_, group)| unchecked && group.may_have_namesake());
            segment.due.extend(to_join.map(|(number, _)| (number, i64::MIN)));
            self.manifest.segments.push(segment);
        }
        Ok(())
    }

    /// Moves on to the next manifest. In a compaction, it is durable on return and `consumed` is deleted.
    pub async fn finish_step(&mut self, consumed: &[InboxFile]) -> Result<()> {
        let emptied =
            self.manifest.segments.extract_if(.., |segment| segment.evidence().live_rows() == 0).collect_vec();
        self.manifest.number += 1;
        if self.mode == Mode::InMemory {
            return Ok(());
        }
        let (store, expiry) = (self.store, self.expiry());
        // Even a masked row keeps its catalogue entries, until its segment goes.
        self.manifest.catalog_pruned &= !emptied.iter().any(|segment| segment.tainted || expiry.takes_some_of(segment));
        self.manifest.consumed = consumed.iter().map(InboxFile::name).collect();

        let Manifest { segments, catalog, .. } = &mut self.manifest;
        let written = segments.iter().filter(|segment| segment.is_in_memory()).count() as u64;
        let files = segments.iter_mut().flat_map(Segment::files_mut).chain(catalog);
        let unpublished = files.filter_map(|file| Some((file.held.take()?, file.name.clone()))).collect_vec();
        let committed = async {
            let writes =
                unpublished.iter().map(|(content, name)| store.backend().publish_unique(name, content.clone()));
            join_all(writes).await.into_iter().collect::<Result<()>>()?;
            // A query may start on the replaced files up to the commit, so their grace period counts from here.
            let (settings, since) = (&store.0.settings, self.now.plus(self.started.elapsed()).0);
            let replaced = emptied.into_iter().filter(|segment| !segment.tainted && !settings.grace.0.is_zero());
            self.manifest.retired.retain(|retired| retired.until(settings) > self.now);
            self.manifest.retired.extend(replaced.map(|segment| Retired { stem: segment.stem, since }));
            store.commit(&self.manifest).await
        }
        .await;
        // No sweep takes these files before a later commit, for which they may leave no room.
        if matches!(committed, Err(Error::Full { .. })) && store.latest_manifest().await?.number < self.manifest.number
        {
            store.delete(unpublished.into_iter().map(|(_, name)| name)).await?;
        }
        committed?;
        self.summary.segments_written += written;
        self.summary.files_folded += consumed.len() as u64;
        self.summary.rows_folded += consumed.iter().map(|file| file.rows as u64).sum::<u64>();
        // At once, with no grace: a reader that misses one starts again, and finds it in this manifest.
        self.store.delete(self.manifest.consumed.iter().cloned()).await
    }
}
