//! Erasing runs, for good.
//!
//! One commit masks them, records what must not come back and marks every segment that has a copy. From then on no
//! query sees them, and any compaction finishes the job.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use crate::groups::{RowGroup, group, keep_each_once};
use crate::lookup::{find, find_live, read_groups};
use crate::manifest::Manifest;
use crate::segment::{Key, Wanted};
use crate::{CompactionSummary, Deriver, Result, Store};
use callgauge_model::{Attribute, Hash, Source, Time};

/// Which runs to erase.
#[derive(Clone, Debug, Default)]
pub struct Forget {
    /// Ids of runs, of whole sessions and of traces.
    pub ids: Vec<String>,
    /// The hashes of users, under each key. A group goes if any of its rows has one as its principal.
    pub users: BTreeSet<Hash>,
    /// Tells by its key whether an attribute names a user too.
    pub names_a_user: Option<fn(&str) -> bool>,
}

/// The runs that a [`Forget`] matches.
#[derive(Clone, Debug, Default)]
pub struct Matches {
    pub groups: u64,
    pub traces: u64,
    pub rows: u64,
    /// The ids that matched, or that were forgotten before.
    pub ids: BTreeSet<String>,
    /// The keys that the searched rows were hashed under, where users were asked for.
    pub key_ids: BTreeSet<Hash>,
    /// What finds every copy, and maybe other runs of their traces.
    keys: BTreeSet<Key>,
    /// What finds these runs alone.
    identity_keys: BTreeSet<Key>,
    /// What must not come back.
    own_keys: BTreeSet<Key>,
}

impl Matches {
    fn add(&mut self, group: &RowGroup<'_>) {
        if group.own_keys().any(|key| !self.own_keys.contains(&key)) {
            self.groups += 1;
            self.traces += group.traces().count() as u64;
            self.rows += group.rows().count() as u64;
            self.keys.extend(group.traces().map(Key::trace).chain(group.name_key()));
            self.identity_keys.extend(group.identity_keys());
            self.own_keys.extend(group.own_keys());
        }
    }
}

impl Store {
    /// Finds what [`erase`](Self::erase) would remove, and changes nothing. Looking for users reads all the evidence.
    pub async fn find_runs(&self, wanted: Forget, deriver: Arc<dyn Deriver>, now: Time) -> Result<Matches> {
        let snapshot = self.snapshot(deriver, now).await?;
        self.attempt(async move |store| {
            let mut matches = Matches::default();
            store.match_ids(snapshot.manifest(), &wanted.ids, &mut matches).await?;
            store.match_users(snapshot.manifest(), &wanted, &mut matches).await?;
            Ok(matches)
        })
        .await
    }

    async fn match_ids(&self, manifest: &Manifest, ids: &[String], matches: &mut Matches) -> Result<()> {
        matches.ids.extend(ids.iter().filter(|id| manifest.forgotten.contains(&Key::name(id))).cloned());
        for ids in ids.chunks(256) {
            let keys = ids.iter().flat_map(|id| Key::name(id).with_later_runs());
            let places = find_live(&self.0.files, manifest, &Wanted::new(keys)).await?;
            let mut rows = Vec::new();
            read_groups(&self.0.files, manifest, &places, &mut rows).await?;
            keep_each_once(&mut rows);
            for (group, id) in group(&rows).iter().cartesian_product(ids).filter(|(group, id)| group.answers_to(id)) {
                matches.add(group);
                matches.ids.insert(id.clone());
            }
        }
        Ok(())
    }

    async fn match_users(&self, manifest: &Manifest, wanted: &Forget, matches: &mut Matches) -> Result<()> {
        let is_user = |hash: Option<Hash>| hash.is_some_and(|hash| wanted.users.contains(&hash));
        let names_user =
            |pair: &Attribute| is_user(pair.hash) && wanted.names_a_user.is_some_and(|names| names(&pair.key));
        for segment in manifest.segments.iter().filter(|_| !wanted.users.is_empty()) {
            let mut rows = Vec::new();
            segment.read_evidence(&self.0.files, segment.evidence().live(), &mut rows).await?;
            keep_each_once(&mut rows);
            for group in group(&rows) {
                let mut theirs = group.inherited_users().any(|user| is_user(Some(user)));
                for row in group.rows() {
                    let (facts, origin) = (crate::decode_facts(&row.facts)?, &row.origin.decoded);
                    theirs |=
                        is_user(facts.principal) || facts.attributes.iter().chain(&origin.attributes).any(names_user);
                    matches.key_ids.extend((row.source != Source::Label).then_some(origin.key_id));
                }
                if theirs {
                    matches.add(&group);
                }
            }
        }
        Ok(())
    }

    /// On return no file of the store holds anything of these runs, and sending them again stores nothing. Replaced
    /// files get no grace period here, so a query that is running may fail, and must be run again.
    pub async fn erase(&self, matches: &Matches, deriver: Arc<dyn Deriver>, now: Time) -> Result<()> {
        let started = std::time::Instant::now();
        // This rebuilds any index that is lost, and finishes an erasure that was cut short.
        self.compact(deriver.clone(), now).await?;
        if self.last_seen_manifest().number == 0 {
            return Ok(());
        }
        let (marking, matches) = (deriver.clone(), matches.clone());
        self.attempt(async move |store| {
            let summary = &mut CompactionSummary::default();
            let (_, mut fold) = store.start_fold(&*marking, now, started, summary).await?;
            let [copies, own] = [&matches.keys, &matches.identity_keys].map(|keys| Wanted::new(keys.iter().copied()));
            for (at, places) in find(&store.0.files, &fold.manifest, &own).await? {
                fold.manifest.segments[at].mask(&places);
            }
            for at in find(&store.0.files, &fold.manifest, &copies).await?.into_keys() {
                fold.manifest.segments[at].tainted = true;
            }
            Arc::make_mut(&mut fold.manifest.forgotten).extend(&matches.own_keys);
            fold.manifest.retired.clear();
            fold.finish_step(&[]).await
        })
        .await?;
        self.compact_since(deriver, now, started).await?;
        self.backend().clear_unfinished(Duration::ZERO).await
    }
}
