//! The values that a filter or a comparison can be given.

use std::cmp::Reverse;
use std::collections::HashMap;

use callgauge_store::NO_TEAM;
use itertools::Itertools;
use serde::Deserialize;

use crate::metrics::{Dimension, Keys, Row};
use crate::{Engine, Filter, Result};

/// The combinations of values that the runs of a time range have.
#[derive(Default)]
pub struct Choices(Vec<Combination>);

#[derive(Deserialize)]
struct Combination {
    /// When its first run started, in microseconds.
    first: i64,
    #[serde(flatten)]
    keys: Keys,
}

impl Combination {
    fn value(&self, dimension: &str) -> Option<&str> {
        self.keys.get(dimension)?.as_deref().or((dimension == "team").then_some(NO_TEAM))
    }
}

impl Choices {
    pub const DIMENSIONS: [&str; 6] = ["team", "environment", "service", "version", "agent", "model"];

    /// The filter's own choice in those dimensions is set aside, so that another can be made. The team is not, since
    /// it picks the stores that `engine` reads.
    pub async fn read(engine: &Engine, filter: &Filter) -> Result<Self> {
        let (environment, service, version, agent, model) = Default::default();
        let open = Filter { environment, service, version, agent, model, ..filter.clone() };
        let columns = Self::DIMENSIONS.join(", ");
        let select = |table: &str, condition: String| {
            format!(
                "SELECT {columns}, min(_first) AS first FROM rolled.{table}
                 WHERE {condition} GROUP BY {columns}"
            )
        };
        let sql = if open.tool.is_empty() {
            let of_calls = select("run_tools", format!("_mixed AND {}", open.on_calls()));
            format!("{} UNION ALL {of_calls}", select("runs", open.on_runs()))
        } else {
            select("run_tools", open.on_calls())
        };
        Ok(Self(engine.rows(&sql).await?))
    }

    /// A dimension's values in the filter's environments and services. Versions have the newest first, and the others
    /// are in alphabetical order.
    pub fn values(&self, dimension: &str, filter: &Filter) -> Vec<&str> {
        let used = self.within(dimension, filter).filter_map(|row| Some((row.value(dimension)?, row.first)));
        let mut values = used.into_grouping_map().min().into_iter().sorted().collect_vec();
        if dimension == "version" {
            sort_newest_first(&mut values);
        }
        values.into_iter().map(|(value, _)| value).collect()
    }

    /// Those of [`Self::values`] that occur in a service which has `value` too, that value included.
    pub fn peers(&self, dimension: &str, value: &str, filter: &Filter) -> Vec<&str> {
        let having = self.within(dimension, filter).filter(|row| row.value(dimension) == Some(value));
        let (teams, services): (Vec<_>, Vec<_>) = having.map(|row| (row.value("team"), row.value("service"))).unzip();
        let team = teams.into_iter().flatten().unique().map(str::to_owned).collect();
        let service = services.into_iter().flatten().unique().map(crate::exactly).collect();
        self.values(dimension, &Filter { team, service, ..filter.clone() })
    }

    /// The team or the service that `version` came to last, where the filter admits several.
    pub fn owner_of(&self, version: &str, owner: &str, filter: &Filter) -> Option<&str> {
        let having = self.within("version", filter).filter(|row| row.value("version") == Some(version));
        let has_several = !self.within("version", filter).map(|row| row.value(owner)).all_equal();
        having.max_by_key(|row| row.first)?.value(owner).filter(|_| has_several)
    }

    /// Puts the rows of the newest version first.
    pub fn sort_by_version(&self, rows: &mut [Row], filter: &Filter) {
        let ages: HashMap<_, _> = self.values("version", filter).into_iter().zip(0..).collect();
        rows.sort_by_key(|row| row.key(&Dimension::Version).and_then(|version| ages.get(version)).unwrap_or(&u32::MAX));
    }

    fn within(&self, dimension: &str, filter: &Filter) -> impl Iterator<Item = &Combination> {
        let owners = ["environment", "service"].into_iter().filter(move |owner| *owner != dimension);
        let is_of_team = move |row: &&Combination| {
            dimension == "team"
                || filter.team.is_empty()
                || filter.team.iter().any(|team| row.value("team") == Some(team))
        };
        self.0
            .iter()
            .filter(is_of_team)
            .filter(move |row| owners.clone().all(|owner| filter.admits(owner, row.value(owner))))
    }
}

/// Numbered versions go by their numbers. Others, such as commits, go by the time of their first run.
fn sort_newest_first(versions: &mut [(&str, i64)]) {
    let are_numbered = versions.iter().all(|(version, _)| numbers(version).is_some());
    versions.sort_by_cached_key(|&(version, first)| Reverse((if are_numbered { 0 } else { first }, numbers(version))));
}

/// The numbers of `1.10.0` or `v2.1`. A bare number may be a commit that happens to have no letter.
fn numbers(version: &str) -> Option<Vec<u64>> {
    let parts = version.strip_prefix('v').or(version.contains('.').then_some(version))?.split('.');
    parts.map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_version_comes_first() {
        for (mut versions, order) in [
            ([("1.9.0", 3), ("1.10.0", 1), ("v1.2", 2)], ["1.10.0", "1.9.0", "v1.2"]),
            ([("fe01", 1), ("0a9c", 3), ("9000", 2)], ["0a9c", "9000", "fe01"]),
        ] {
            sort_newest_first(&mut versions);
            assert_eq!(versions.map(|(version, _)| version), order);
        }
    }
}
