//! What ties the files of one import together. It is gathered in a first pass over all of them and then settled, so
//! their order does not matter. It holds hashes and ids, and no content.
//!
//! A pipe is read only once, so what comes late in it is linked to what came before.

use std::sync::{Mutex, MutexGuard, PoisonError};

use callgauge_model::Time;
use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::chains::{Chains, Exchange, Link};
use super::fields::Key;
use crate::privacy::Privacy;
use crate::value::Value;

/// How many levels of sub-agents are followed up to their run.
const MAX_NESTING: usize = 32;

pub struct Links<'p> {
    privacy: &'p Privacy,
    is_settled: bool,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    histories: HashMap<Key, History>,
    /// A session, and a turn that it copied from another.
    copies: HashSet<(Key, Key)>,
    /// The ids of the runs that a coding agent's own log gives.
    logged_runs: HashSet<Key>,
    parents: HashMap<Key, CompactString>,
    agents: HashMap<Key, CompactString>,
    /// For each id or opening that names a run, the one run that has it, or `None` where several do.
    bearers: HashMap<Key, Option<Key>>,
    aliases: HashMap<Key, Key>,
    last_parts: HashMap<Key, usize>,
    chains: Chains,
}

/// One agent's log, which may lie in several files.
#[derive(Clone, Copy)]
pub struct Session {
    pub id: Key,
    /// It says that it started from another's history.
    pub is_fork: bool,
}

#[derive(Default)]
struct History {
    is_fork: bool,
    /// The key and the time of each turn. This is emptied when the links are settled.
    turns: Vec<(Key, Time)>,
    end: Option<Time>,
    first_turn: Option<Key>,
    /// The time of the first turn that is no copy.
    start: Option<Time>,
}

pub struct OwnTurns {
    pub turns: Vec<bool>,
    pub first_turn: Key,
    pub start: Time,
}

impl<'p> Links<'p> {
    pub fn new(privacy: &'p Privacy) -> Self {
        Self { privacy, is_settled: false, known: Mutex::default() }
    }

    /// Ends the first pass. A turn that several sessions hold belongs to the one that came first.
    pub fn settle(&mut self) {
        self.is_settled = true;
        let known = self.known.get_mut().unwrap_or_else(PoisonError::into_inner);
        known.histories.values_mut().for_each(|history| history.turns.sort_by_key(|(_, time)| *time));
        let by_age = known.histories.iter_mut().sorted_by_key(|(id, history)| {
            (history.is_fork, history.turns.first().map(|(_, time)| *time), history.end, **id)
        });
        let mut owners: HashMap<Key, Key> = HashMap::default();
        for (&id, history) in by_age {
            for (turn, time) in std::mem::take(&mut history.turns) {
                history.first_turn.get_or_insert(turn);
                if *owners.entry(turn).or_insert(id) == id {
                    history.start.get_or_insert(time);
                } else {
                    known.copies.insert((id, turn));
                }
            }
        }
        known.chains.settle();
    }

    /// Whether the first pass has ended. Until then, records are wanted only for their tool definitions.
    pub(super) fn is_settled(&self) -> bool {
        self.is_settled
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn key(&self, of: &[Value<'_>]) -> Key {
        let fingerprint = self.privacy.fingerprint(Value::List(of));
        fingerprint.first_chunk().map_or(0, |half| Key::from_be_bytes(*half))
    }

    fn key_of(&self, id: &str) -> Key {
        self.key(&[Value::Text(id)])
    }

    /// Which of a session's turns are no copies. `None` in the first pass, which only takes note of them.
    pub(super) fn own_turns(&self, session: Session, turns: Vec<(Key, Time)>, end: Option<Time>) -> Option<OwnTurns> {
        let (first_turn, start) = *turns.first()?;
        let known = &mut *self.known();
        let history = known.histories.entry(session.id).or_default();
        if !self.is_settled {
            history.turns.extend(turns);
            (history.is_fork, history.end) = (history.is_fork || session.is_fork, history.end.max(end));
            return None;
        }
        Some(OwnTurns {
            turns: turns.iter().map(|(turn, _)| !known.copies.contains(&(session.id, *turn))).collect(),
            first_turn: *history.first_turn.get_or_insert(first_turn),
            start: *history.start.get_or_insert(start),
        })
    }

    pub(super) fn note_logged_run(&self, run: &str) {
        let run = self.key_of(run);
        self.known().logged_runs.insert(run);
    }

    /// Whether the agent's own log of a run is among the files, which a converted copy only repeats.
    pub(super) fn is_logged_run(&self, run: &str) -> bool {
        let run = self.key_of(run);
        self.known().logged_runs.contains(&run)
    }

    pub(super) fn note_parent(&self, child: &str, parent: &str) {
        if child != parent {
            let child = self.key_of(child);
            self.known().parents.insert(child, parent.into());
        }
    }

    /// The id of the run that a sub-agent belongs to. `None` for an id that is no sub-agent's.
    pub(super) fn run_above(&self, id: &str) -> Option<CompactString> {
        let parent = |id: &str| {
            let id = self.key_of(id);
            self.known().parents.get(&id).cloned()
        };
        std::iter::successors(parent(id), |id| parent(id)).take(MAX_NESTING).last()
    }

    pub(super) fn note_agent(&self, session: Key, name: &str) {
        self.known().agents.insert(session, name.into());
    }

    /// The name that its parent gave a sub-agent.
    pub(super) fn agent(&self, session: Key) -> Option<CompactString> {
        self.known().agents.get(&session).cloned()
    }

    /// The id that a file gives a run, with a suffix where it gives other runs the same.
    pub(super) fn run_id(&self, id: &str, run: Key) -> String {
        if self.is_only_bearer(self.key_of(id), run) { id.into() } else { format!("{id}~{:016x}", run as u64) }
    }

    /// Takes note that a run goes by a name, and says whether no other does.
    pub(super) fn is_only_bearer(&self, name: Key, run: Key) -> bool {
        let mut known = self.known();
        let bearer = known.bearers.entry(name).or_insert(Some(run));
        *bearer = bearer.filter(|bearer| *bearer == run);
        bearer.is_some()
    }

    pub(super) fn note_alias(&self, key: Key, stands_for: Key) {
        self.known().aliases.insert(key, stands_for);
    }

    pub(super) fn resolve(&self, key: Key) -> Key {
        self.known().aliases.get(&key).copied().unwrap_or(key)
    }

    /// Whether no later part of a file has a record with this key.
    pub(super) fn is_last(&self, key: Key, part: usize) -> bool {
        let mut known = self.known();
        let last = known.last_parts.entry(key).or_default();
        *last = part.max(*last);
        *last == part
    }

    /// Where an exchange with a model stands in its conversation. `None` for a refusal that was tried again.
    pub(super) fn link(&self, exchange: Exchange) -> Option<Link> {
        let chains = &mut self.known().chains;
        if self.is_settled { chains.link(&exchange) } else { Some(chains.note(exchange)) }
    }
}
