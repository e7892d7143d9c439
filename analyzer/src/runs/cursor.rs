//! A place in the list of runs, which stays the same while runs arrive.
//!
//! A run starts earlier once its root span has come, which could bring it round again on a later page. So a cursor also
//! remembers the runs that were listed without their root.

use std::fmt;

use callgauge_store::NO_TEAM;
use itertools::Itertools;
use serde::Deserialize;

use super::summary::RunSummary;
use crate::sql::{instant, quote};

/// This keeps an address short. Those nearest to the cursor are kept, since they are the likeliest to cross it.
const MOST_ROOTLESS: usize = 200;

type Digest = [u8; 4];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Cursor {
    /// When the last listed run started, in microseconds.
    micros: i64,
    run_id: String,
    /// Empty in a store with no teams.
    team: String,
    rootless: Vec<Digest>,
}

impl Cursor {
    /// The place after `page`, which itself came after `earlier`.
    pub(super) fn after(page: &[RunSummary], earlier: Option<&Self>) -> Option<Self> {
        let last = page.last()?;
        let added = page.iter().filter(|run| run.completed.is_none() || run.open).map(|run| digest(run, &run.run_id));
        let all = earlier.iter().flat_map(|cursor| cursor.rootless.iter().copied()).chain(added);
        let (run_id, team) = (last.run_id.clone(), last.team.clone().unwrap_or_default());
        Some(Self { micros: last.micros, run_id, team, rootless: all.tail(MOST_ROOTLESS).collect() })
    }

    /// A condition on `runs` that picks those after it.
    pub(super) fn condition(&self) -> String {
        let [time, run_id, team] = [&instant(self.micros), &self.run_id, &self.team].map(|text| quote(text));
        let namesakes = match self.team.is_empty() {
            true => String::new(),
            false => format!(" OR (run_id = {run_id} AND coalesce(team, '{NO_TEAM}') > {team})"),
        };
        format!("run_time <= {time} AND (run_time < {time} OR run_id > {run_id}{namesakes})")
    }

    /// How many of the runs after it may have been listed already.
    pub(super) fn most_repeats(&self) -> usize {
        self.rootless.len()
    }

    /// A run goes by its trace's id until the root span names it.
    pub(super) fn has_listed(&self, run: &RunSummary) -> bool {
        run.trace_id.iter().chain([&run.run_id]).any(|id| self.rootless.contains(&digest(run, id)))
    }
}

fn digest(run: &RunSummary, id: &str) -> Digest {
    let [a, b, c, d, ..] =
        *blake3::hash(format!("{}/{id}", run.team.as_deref().unwrap_or_default()).as_bytes()).as_bytes();
    [a, b, c, d]
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [run_id, team, rootless] =
            [self.run_id.as_bytes(), self.team.as_bytes(), self.rootless.as_flattened()].map(const_hex::encode);
        write!(f, "{}-{run_id}-{team}-{rootless}", self.micros)
    }
}

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let read = || {
            let (micros, run_id, team, rootless) = text.split('-').collect_tuple()?;
            let [run_id, team] = [run_id, team].map(|hex| String::from_utf8(const_hex::decode(hex).ok()?).ok());
            let rootless = const_hex::decode(rootless).ok()?.as_chunks().0.to_vec();
            (rootless.len() <= MOST_ROOTLESS).then_some(Self {
                micros: micros.parse().ok()?,
                run_id: run_id?,
                team: team?,
                rootless,
            })
        };
        read().ok_or("this is not a cursor that a list of runs gave")
    }
}
