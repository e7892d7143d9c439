//! Which stores a reader sees. A team is a store under `teams/NAME/`, and the runs of no team lie in the store above.

use callgauge_model::nearest::did_you_mean;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The folder that holds the teams' stores.
pub(crate) const TEAMS: &str = "teams";
/// What stands for the runs of no team, wherever a team can be named.
pub const NO_TEAM: &str = "-";
/// The most teams in a store. Each has a place that fits in a byte, as has the store of no team.
const MOST_TEAMS: usize = u8::MAX as usize;

/// The teams that a reader knows of, and those of them that it reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    teams: Vec<String>,
    /// `None` for the whole store.
    chosen: Option<Vec<String>>,
}

impl Scope {
    /// The whole of a store that has these teams.
    pub fn whole(teams: impl IntoIterator<Item = String>) -> Result<Self> {
        let teams = teams.into_iter().sorted().collect_vec();
        teams.iter().try_for_each(|team| check_name(team))?;
        if teams.len() > MOST_TEAMS {
            return Err(Error::Team(format!("a store may have {MOST_TEAMS} teams, and this one has {}", teams.len())));
        }
        Ok(Self { teams, chosen: None })
    }

    /// The scope of one team's token, which knows of no other team.
    pub fn alone(team: &str) -> Self {
        Self { teams: vec![team.into()], chosen: Some(vec![team.into()]) }
    }

    /// The scope of one of its stores.
    pub fn one(&self, team: Option<&str>) -> Self {
        Self { teams: self.teams.clone(), chosen: Some(vec![team.unwrap_or(NO_TEAM).into()]) }
    }

    /// Narrows the scope to these teams, unless there are none. A name outside it is an error, which says nothing of
    /// what lies outside.
    pub fn only<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let (chosen, known) = (names.into_iter().map(str::to_owned).collect_vec(), self.names());
        if let Some(unknown) = chosen.iter().find(|name| !known.contains(&name.as_str())) {
            let hint = match self.has_teams() {
                true => did_you_mean(unknown, known.iter().copied().filter(|name| *name != NO_TEAM)),
                false => ": the settings have no [teams.NAME]".into(),
            };
            return Err(Error::Team(format!("there is no team `{}`{hint}", unknown.escape_debug())));
        }
        Ok(if chosen.is_empty() { self.clone() } else { Self { teams: self.teams.clone(), chosen: Some(chosen) } })
    }

    pub fn has_teams(&self) -> bool {
        !self.teams.is_empty()
    }

    pub fn is_whole(&self) -> bool {
        self.chosen.is_none()
    }

    /// What [`only`](Self::only) takes. A store with no teams has no names.
    pub fn names(&self) -> Vec<&str> {
        self.teams().filter(|_| self.has_teams()).map(|team| team.unwrap_or(NO_TEAM)).collect()
    }

    /// The team of each of its stores. The store of no team comes first.
    pub fn teams(&self) -> impl Iterator<Item = Option<&str>> {
        self.places().map(|(_, team)| team)
    }

    /// Each store's place among all that the reader knows of, with its team.
    pub(crate) fn places(&self) -> impl Iterator<Item = (u8, Option<&str>)> {
        let all = [None].into_iter().chain(self.teams.iter().map(|team| Some(team.as_str())));
        let is_chosen = |name: &str| self.chosen.as_ref().is_none_or(|chosen| chosen.iter().any(|one| one == name));
        (0..=u8::MAX).zip(all).filter(move |(_, team)| is_chosen(team.unwrap_or(NO_TEAM)))
    }
}

/// A name must be safe as a folder, as part of a variable's name, and on a disk that ignores letter case.
fn check_name(name: &str) -> Result<()> {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    if name.len() <= 64 && name.starts_with(is_plain) && name.chars().all(|it| is_plain(it) || "-_".contains(it)) {
        return Ok(());
    }
    Err(Error::Team(format!(
        "`{}` cannot be a team's name: use up to 64 of a to z, 0 to 9, `-` and `_`, and start with a letter or a digit",
        name.escape_debug()
    )))
}

/// What the names of a team's files start with, in the store above it.
pub(crate) fn prefix(team: Option<&str>) -> String {
    team.map(|team| format!("{TEAMS}/{team}/")).unwrap_or_default()
}

/// The folder or bucket prefix of a team's store.
pub fn location_of(root: &str, team: Option<&str>) -> String {
    team.map_or(root.to_owned(), |team| format!("{}/{TEAMS}/{team}", root.trim_end_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_could_leave_its_folder_or_meet_another_is_refused() {
        for name in ["", "..", "../a", "a/b", "a.b", "-", "-a", "Payments", "é", "a b", "a,b", &"a".repeat(65)] {
            assert!(Scope::whole([name.to_owned()]).is_err(), "{name}");
        }
        assert!(Scope::whole(["a", "2nd", "a-b_c"].map(str::to_owned)).is_ok());
        assert!(Scope::whole((0..=MOST_TEAMS).map(|number| number.to_string())).is_err());
    }

    #[test]
    fn a_scope_can_be_narrowed_and_never_widened() {
        let whole = Scope::whole(["search", "payments"].map(str::to_owned)).unwrap();
        assert_eq!(whole.names(), ["-", "payments", "search"]);
        let search = whole.only(["search"]).unwrap();
        assert_eq!(search.places().collect_vec(), [(2, Some("search"))]);
        assert!(search.only(["payments"]).is_err() && search.only([NO_TEAM]).is_err());
        assert_eq!(search.only(["payment"]).unwrap_err().to_string(), "there is no team `payment`");
    }
}
