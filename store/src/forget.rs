//! Erases runs for good.
//!
//! One commit adds tombstones for their records, and marks every segment that has a copy. From then on no query sees
//! them, and any compaction finishes the job. Only records with a tombstone go, however runs are cut meanwhile.

use std::collections::BTreeSet;
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use callgauge_model::{AnchorKind, Attribute, Evidence, Group, Hash, Source, SpanId, Time, TraceId};
use foldhash::HashSet;
use itertools::Itertools;

use crate::compaction::{Clock, Compaction, Occasion};
use crate::groups::{EncodedGroup, group, keep_each_once};
use crate::index_key::{IndexKey, ProbeSet};
use crate::lookup::{find_live, read_groups};
use crate::manifest::{Manifest, Obsolete};
use crate::row::Row;
use crate::storage::Storage;
use crate::{CompactionSummary, Deriver, Result, Store};

/// Which runs to erase.
#[derive(Clone, Debug, Default)]
pub struct Forget {
    /// Ids of runs, of whole sessions and of traces.
    pub ids: Vec<String>,
    /// The hashes of users, under each key.
    pub users: BTreeSet<Hash>,
    /// Tells by its key whether an attribute names a user too.
    pub names_a_user: Option<fn(&str) -> bool>,
    /// Tells whether a record may have its user inside a hashed value, where no search can find them.
    pub hides_a_user: Option<fn(&Evidence) -> bool>,
}

/// The runs that a [`Forget`] matches.
#[derive(Clone, Debug, Default)]
pub struct Matches {
    pub groups: u64,
    pub traces: u64,
    pub rows: u64,
    /// The ids that matched, or that were forgotten before.
    pub ids: BTreeSet<String>,
    /// The ids of the hash keys that the searched rows were hashed under. They are collected only in a search for
    /// users.
    pub key_ids: BTreeSet<Hash>,
    /// The runs that name no user, and may hide one.
    pub unsearched: Vec<String>,
    /// The index keys that find every copy of these runs. They may also find other runs of the same traces.
    copies: BTreeSet<IndexKey>,
    tombstones: BTreeSet<IndexKey>,
}

impl Forget {
    /// The records of a run that belong to the users. That is usually all of them or none.
    ///
    /// A session is cut by its records' principals. Where only an attribute names the user, one run may hold several
    /// users, and the records that have another value under the same key are spared.
    fn records_of_users(&self, run: &Group, is_inherited: bool) -> HashSet<(TraceId, SpanId)> {
        let is_user = |hash: Option<Hash>| hash.is_some_and(|hash| self.users.contains(&hash));
        let names_user =
            |pair: &&Attribute| is_user(pair.hash) && self.names_a_user.is_some_and(|names| names(&pair.key));
        let keys: HashSet<_> =
            run.evidence.iter().flat_map(attributes).filter(names_user).map(|pair| &pair.key).collect();
        let is_theirs = |record: &Evidence| match is_user(record.facts.principal) {
            true => Some(true),
            false => attributes(record).filter(|pair| keys.contains(&pair.key)).map(|pair| is_user(pair.hash)).max(),
        };
        let id = |record: &Evidence| (record.trace_id, record.span_id);
        let verdicts = || run.evidence.iter().filter_map(is_theirs);
        let is_session = matches!(run.anchor.kind, AnchorKind::Session | AnchorKind::Conversation);
        if !is_inherited && !verdicts().any(|theirs| theirs) {
            return HashSet::default();
        } else if !is_session || verdicts().all(|theirs| theirs) {
            return run.evidence.iter().map(id).collect();
        }

        let mut chosen = HashSet::default();
        for trace in run.evidence.chunk_by(|a, b| a.trace_id == b.trace_id) {
            let of_trace = trace.iter().filter_map(is_theirs).all_equal_value().ok();
            let parent = |record: &&Evidence| {
                Some(&trace[trace.binary_search_by_key(&record.parent_span_id?, |other| other.span_id).ok()?])
            };
            let of_lineage = |record| successors(Some(record), parent).take(trace.len()).find_map(is_theirs);
            chosen.extend(trace.iter().filter(|record| of_trace.or_else(|| of_lineage(*record)) == Some(true)).map(id));
        }
        chosen
    }
}

fn attributes(record: &Evidence) -> impl Iterator<Item = &Attribute> {
    record.facts.attributes.iter().chain(&record.origin.attributes)
}

impl Matches {
    fn add(&mut self, group: &EncodedGroup<'_>, is_chosen: impl Fn(&Row) -> bool) {
        let tombstones = group.tombstones(&is_chosen);
        if tombstones.iter().any(|key| !self.tombstones.contains(key)) {
            let traces = group.rows().filter(|row| is_chosen(row)).map(|row| row.trace_id).dedup_with_count();
            for (rows, trace) in traces {
                self.rows += rows as u64;
                self.traces += u64::from(self.copies.insert(IndexKey::trace(trace)));
            }
            self.groups += 1;
            self.copies.extend(group.name_key());
            self.tombstones.extend(tombstones);
        }
    }
}

impl Store {
    /// Finds what [`erase`](Self::erase) would remove, and changes nothing. Looking for users reads all the evidence.
    pub async fn find_runs(&self, wanted: Forget, deriver: Arc<dyn Deriver>, now: Time) -> Result<Matches> {
        let snapshot = self.snapshot(deriver, now).await?;
        self.storage
            .retry_off_thread(async move |storage| {
                let mut matches = Matches::default();
                storage.match_ids(snapshot.manifest(), &wanted.ids, &mut matches).await?;
                storage.match_users(snapshot.manifest(), &wanted, &mut matches).await?;
                Ok(matches)
            })
            .await
    }

    /// Erases the matched runs. On return no file of the store holds anything of them, and sending them again stores
    /// nothing. Replaced files get no grace period here, so a running query may fail, and must be run again.
    pub async fn erase(&self, matches: &Matches, deriver: Arc<dyn Deriver>, now: Time) -> Result<()> {
        let clock = Clock::at(now);
        // This rebuilds any index that is lost, and finishes an erasure that was cut short.
        self.compact_by(Occasion::Erasure, deriver.clone(), clock).await?;
        if self.storage.last_seen_manifest().number == 0 {
            return Ok(());
        }
        let (marking, matches) = (deriver.clone(), matches.clone());
        self.storage
            .retry_off_thread(async move |storage| {
                let summary = &mut CompactionSummary::default();
                let (mut compaction, _) =
                    Compaction::start(storage, &*marking, clock, Occasion::Upkeep, summary).await?;
                let copies = ProbeSet::new(matches.copies.iter().copied());
                compaction.add_tombstones(matches.tombstones.iter().copied().collect(), &copies).await?;
                compaction.derive_again(&copies).await?;
                compaction.manifest.obsolete.iter_mut().for_each(|obsolete| obsolete.since = Obsolete::AT_ONCE);
                compaction.commit(&[]).await
            })
            .await?;
        self.compact_by(Occasion::Erasure, deriver, clock).await?;
        self.storage.backend().clear_unfinished(Duration::ZERO).await
    }
}

impl Storage {
    async fn match_ids(&self, manifest: &Manifest, ids: &[String], matches: &mut Matches) -> Result<()> {
        matches.ids.extend(ids.iter().filter(|id| manifest.forgotten.contains(&IndexKey::name(id))).cloned());
        for ids in ids.chunks(256) {
            let keys = ids.iter().flat_map(|id| IndexKey::name(id).with_later_runs());
            let places = find_live(&self.files, manifest, &ProbeSet::new(keys)).await?;
            let mut rows = Vec::new();
            read_groups(&self.files, manifest, &places, &mut rows).await?;
            keep_each_once(&mut rows);
            for (group, id) in group(&rows).iter().cartesian_product(ids).filter(|(group, id)| group.answers_to(id)) {
                matches.add(group, |_| true);
                matches.tombstones.extend(group.traces().find(|trace| trace.hex().as_str() == id).map(IndexKey::trace));
                matches.ids.insert(id.clone());
            }
        }
        Ok(())
    }

    async fn match_users(&self, manifest: &Manifest, wanted: &Forget, matches: &mut Matches) -> Result<()> {
        let segments = manifest.segments.iter().filter(|_| !wanted.users.is_empty());
        for (segment, live) in segments.flat_map(|segment| segment.pieces().map(move |(live, _)| (segment, live))) {
            let mut rows = Vec::new();
            segment.read_evidence(&self.files, live, &mut rows).await?;
            keep_each_once(&mut rows);
            for group in group(&rows) {
                let records = group.rows().filter(|row| row.source != Source::Label);
                matches.key_ids.extend(records.map(|row| row.origin.decoded.key_id).dedup());
                let is_inherited = group.inherited_users().any(|user| wanted.users.contains(&user));
                let run = group.decode()?;
                let chosen = wanted.records_of_users(&run, is_inherited);
                if !chosen.is_empty() {
                    matches.add(&group, |row| chosen.contains(&row.id()));
                } else if wanted.hides_a_user.is_some_and(|hides| run.evidence.iter().any(hides))
                    && run.evidence.iter().all(|record| record.facts.principal.is_none())
                    && !wanted.ids.iter().any(|id| group.answers_to(id))
                {
                    matches.unsearched.push(run.name.into());
                }
            }
        }
        Ok(())
    }
}
