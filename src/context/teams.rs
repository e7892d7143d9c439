//! How `--team` and the sections `[teams.NAME]` choose the stores that a command works on.

use std::env::{self, VarError};

use anyhow::{Result, bail, ensure};
use callgauge_analyzer::text::counted;
use callgauge_store::{HashKey, NO_TEAM, Settings, Stores};
use itertools::Itertools;

use super::Context;
use crate::config::variable_of;
use crate::terminal;

pub const HASH_KEY: &str = "CALLGAUGE_HASH_KEY";

/// The key that a variable supplies. A team's is made from the team's own variable, or else from the plain one, so that
/// no two stores share a key.
pub fn supplied_key(variable: &str, team: Option<&str>) -> Result<Option<String>> {
    let read = |variable: &str| match env::var(variable) {
        Err(VarError::NotUnicode(_)) => bail!("{variable} is not UTF-8"),
        key => Ok(key.ok().filter(|key| !key.trim().is_empty())),
    };
    let Some(team) = team else { return read(variable) };
    let text = read(&variable_of(variable, Some(team)))?.or(read(variable)?);
    Ok(text.map(|text| HashKey::text_for_team(&text, team)))
}

impl Context {
    /// The team of the one store that this context is for, or `None` for the store of no team.
    pub fn team(&self) -> Option<&str> {
        self.scope.teams().next().flatten()
    }

    /// What starts a line about this context's store. It is empty where there are no teams.
    pub fn line_start(&self) -> String {
        match self.team() {
            Some(team) => format!("Team {team}: "),
            None if self.scope.has_teams() => "No team: ".into(),
            None => String::new(),
        }
    }

    /// Opens every store of the scope.
    pub fn stores(&self) -> Result<Stores> {
        let key = |team| if team == self.team() { Ok(self.hash_key.clone()) } else { supplied_key(HASH_KEY, team) };
        let keys: Vec<_> = self.scope.teams().map(|team| key(team).map(|key| (team, key))).try_collect()?;
        let key_of = |team: Option<&str>| keys.iter().find(|(own, _)| *own == team).and_then(|(_, key)| key.clone());
        Ok(Stores::open(&self.data, self.scope.clone(), |team| (self.store_settings(team), key_of(team)))?)
    }

    pub(super) fn store_settings(&self, team: Option<&str>) -> Settings {
        let retention = team.and_then(|team| self.config.teams.get(team)?.retention);
        Settings { retention: retention.or(self.config.store.retention), ..self.config.store.clone() }
    }

    /// The context of one of the scope's stores.
    pub fn for_store(&self, team: Option<&str>) -> Result<Self> {
        let hash_key = if team == self.team() { self.hash_key.clone() } else { supplied_key(HASH_KEY, team)? };
        Ok(Self { scope: self.scope.one(team), hash_key, analyzer: Default::default(), ..self.clone() })
    }

    /// Whether it is clear which store is written to: the one that `--team` names, or else that of no team.
    pub fn has_one_destination(&self) -> bool {
        self.scope.is_whole() || self.scope.teams().count() == 1
    }

    /// The context of a command that writes to one store, and reads no other.
    pub fn for_writing(&self) -> Result<Self> {
        ensure!(self.has_one_destination(), "this command works on one team at a time; give --team once");
        if self.scope.is_whole() && self.scope.has_teams() {
            let teams = self.scope.teams().flatten().join(", ");
            terminal::note(format_args!(
                "Without --team this is for the runs of no team, as with `--team {NO_TEAM}`. The teams are {teams}."
            ));
        }
        self.for_store(self.team())
    }

    /// Does `work` in each store of the scope. A failure in one does not keep it from the others.
    pub async fn in_each_store(&self, mut work: impl AsyncFnMut(&Self) -> Result<()>) -> Result<()> {
        self.stores()?.check_teams().await?;
        if let Ok(team) = self.scope.teams().exactly_one() {
            return work(&self.for_store(team)?).await;
        }
        let mut failures = 0;
        for team in self.scope.teams() {
            if let Err(error) = work(&self.for_store(team)?).await {
                let place = team.map_or("the store of no team".into(), |team| format!("team {team}"));
                terminal::note_error(&error.context(format!("in {place}")));
                failures += 1;
            }
        }
        ensure!(failures == 0, "that failed in {}; the others are done", counted(failures, "store"));
        Ok(())
    }
}
