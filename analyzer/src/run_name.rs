//! A run's id with its team, since two teams may each have a run of one id.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, utoipa::ToSchema)]
pub struct RunName {
    pub run_id: String,
    /// The team, or `-` for none. It is absent in a store with no teams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
}

impl RunName {
    pub fn new(run_id: &str, team: Option<&str>) -> Self {
        Self { run_id: run_id.to_owned(), team: team.map(str::to_owned) }
    }
}

impl fmt::Display for RunName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.run_id)?;
        self.team.iter().try_for_each(|team| write!(f, " with the filter team `{team}`"))
    }
}
