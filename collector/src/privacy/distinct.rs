//! Limits how many distinct names a process stores in clear.

use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;

/// How many distinct names of one kind a process keeps in clear.
pub(super) const MAX_DISTINCT: usize = 100_000;

/// The kinds of name that traffic can multiply without end. Each has a limit of its own, so that a flood of one
/// leaves the others readable. Services, versions, models and defined tools have none.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Agent,
    Tool,
    Parameter,
    AttributeKey,
    Error,
}

/// The names of each [`Kind`] that this process has kept in clear.
#[derive(Default)]
pub(super) struct DistinctNames([Mutex<HashSet<u64>>; 5]);

impl DistinctNames {
    pub fn admits(&self, kind: Kind, name: &str) -> bool {
        let mut seen = self.0[kind as usize].lock().unwrap_or_else(PoisonError::into_inner);
        let name = seen.hasher().hash_one(name);
        seen.contains(&name) || (seen.len() < MAX_DISTINCT && seen.insert(name))
    }
}
