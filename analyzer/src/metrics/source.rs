//! The query that counts the equal rows of a roll-up.

use itertools::Itertools;

/// The rows of a table that a question is about.
pub(super) struct Source {
    /// The table's SQL, as it stands after `FROM`.
    pub table: String,
    pub condition: String,
    /// SQL that gives the run's key on rows that may share their run with another row of the same key, and null on the
    /// others.
    pub shared_run: Option<&'static str>,
}

impl Source {
    /// Counts equal rows. The columns are those that `Keyed` reads.
    pub fn count(&self, keys: &[&str], task: Option<&str>, rest: &[&str]) -> String {
        let Self { table, condition, shared_run } = self;
        let own = [task.unwrap_or("CAST(NULL AS VARCHAR)"), shared_run.unwrap_or("CAST(NULL AS BIGINT)"), "sum(_rows)"];
        let all = keys.iter().copied().chain(own);
        let columns =
            all.chain(rest.iter().copied()).enumerate().map(|(place, sql)| format!("{sql} AS c{place}")).join(", ");
        let groups =
            keys.iter().copied().chain(task).chain(*shared_run).chain(rest.iter().copied()).unique().join(", ");
        format!("SELECT {columns} FROM {table} WHERE {condition} GROUP BY {groups}")
    }
}
