//! The stores of a [`Scope`], read as one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use callgauge_model::Time;
use futures::future::try_join_all;
use itertools::Itertools;

use crate::scope::{TEAMS, location_of};
use crate::{Deriver, Error, HashKey, JointSnapshot, Moment, Result, Scope, Settings, Store};

/// Handles on the stores of a scope. There is at least one.
#[derive(Clone)]
pub struct Stores {
    scope: Scope,
    members: Vec<Member>,
    /// Whether the folder of teams has been looked at.
    is_checked: Arc<AtomicBool>,
}

/// One of several stores.
#[derive(Clone)]
pub struct Member {
    pub team: Option<Arc<str>>,
    pub store: Store,
    /// A key beside those in the key folder.
    pub hash_key: Option<String>,
}

impl Stores {
    /// Opens the stores of `scope` at a folder or bucket. `setup` gives each team's settings and its supplied key.
    pub fn open(root: &str, scope: Scope, setup: impl Fn(Option<&str>) -> (Settings, Option<String>)) -> Result<Self> {
        let open = |team: Option<&str>| {
            let (settings, hash_key) = setup(team);
            Ok(Member { team: team.map(Arc::from), store: Store::open(&location_of(root, team), &settings)?, hash_key })
        };
        let members = scope.teams().map(open).collect::<Result<_>>()?;
        Ok(Self { scope, members, is_checked: Arc::default() })
    }

    /// The same handles, for a scope that was made from this one's.
    pub fn within(&self, scope: Scope) -> Self {
        let members = self.members.iter().filter(|member| scope.teams().contains(&member.team.as_deref()));
        Self { members: members.cloned().collect(), scope, is_checked: self.is_checked.clone() }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The store of no team if the scope has it, or else the first team's.
    pub fn first(&self) -> &Store {
        &self.members[0].store
    }

    /// Fails if the scope is the whole store, and that has a team which the scope does not know. Whatever was counted or
    /// erased would leave that team out.
    pub async fn check_teams(&self) -> Result<()> {
        // A bucket that has no teams is asked once, since each request costs money.
        let is_settled =
            || self.first().is_bucket() && !self.scope.has_teams() && self.is_checked.load(Ordering::Relaxed);
        if !self.scope.is_whole() || is_settled() {
            return Ok(());
        }
        let backend = self.first().storage.backend();
        let stored = backend.folders(TEAMS).await?;
        if let Some(team) = stored.iter().filter(|team| !self.scope.teams().contains(&Some(team.as_str()))).min() {
            let (folder, team) = (backend.locate(&format!("{TEAMS}/{team}")), team.escape_debug());
            return Err(Error::Team(format!(
                "{} holds a team that the settings do not name; give --config a file with [teams.{team}], or move \
                 that folder away",
                folder.escape_debug()
            )));
        }
        self.is_checked.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// How many files this process has found missing or damaged.
    pub fn broken_files(&self) -> usize {
        self.members.iter().map(|member| member.store.broken_files()).sum()
    }

    /// Every key of these stores that can be had. Reading needs none, so one that cannot be read is passed over.
    pub async fn known_keys(&self) -> Vec<HashKey> {
        let mut keys = Vec::new();
        for Member { store, hash_key, .. } in &self.members {
            keys.extend(store.known_keys(&[hash_key.as_deref()]).await.unwrap_or_default());
        }
        keys
    }

    /// The present moment in each store.
    pub fn moments(&self) -> Vec<Moment> {
        self.members.iter().map(|member| member.store.moment()).collect()
    }

    /// A snapshot of everything that was acknowledged before the moments `asked`.
    pub async fn snapshot_since(
        &self,
        asked: &[Moment],
        deriver: Arc<dyn Deriver>,
        now: Time,
    ) -> Result<JointSnapshot> {
        let mut taking = Vec::new();
        for (member, asked) in self.members.iter().zip(asked) {
            taking.push(member.store.snapshot_since(*asked, deriver.clone(), now));
        }
        let (snapshots, ()) = futures::try_join!(try_join_all(taking), self.check_teams())?;
        for (member, _) in self.members.iter().zip(&snapshots).filter(|(_, snapshot)| snapshot.is_empty()) {
            member.check_still_there()?;
        }
        Ok(JointSnapshot::new(&self.scope, snapshots))
    }
}

impl Member {
    /// Fails if the store has gone since this process saw it. It would otherwise read as one that has no traces yet.
    fn check_still_there(&self) -> Result<()> {
        let storage = &self.store.storage;
        if storage.last_seen_manifest().number > 0 || !storage.seen.had_manifest.load(Ordering::Relaxed) {
            return Ok(());
        }
        let reason = "its files have vanished; put them back, or restart to begin an empty store".into();
        Err(Error::Location { location: storage.backend().locate(""), reason })
    }
}
