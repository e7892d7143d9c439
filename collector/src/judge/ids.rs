//! Finds the run, task, session and conversation ids that have a user's id inside them.
//!
//! The user is often named on one span of a trace and the id on another, so both are remembered between requests.
//! They are remembered only in memory, as fingerprints.

use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use callgauge_model::TraceId;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use quick_cache::unsync::Cache;

use crate::observation::Observation;
use crate::privacy::{is_opaque, is_ordinary};

/// How many users, and how many ids, are remembered.
const CAPACITY: usize = 200_000;
/// The longest id that is searched, in bytes. A longer one is hashed anyway.
const MAX_ID: usize = 128;

/// The users and the ids that one request names, each with its trace.
#[derive(Default)]
pub(super) struct Mentions<'a> {
    users: HashSet<(TraceId, &'a str)>,
    ids: HashSet<(TraceId, &'a str)>,
}

impl<'a> Mentions<'a> {
    pub fn add(&mut self, trace: TraceId, seen: &Observation<'a>, users: &[&'a str]) {
        self.users.extend(users.iter().map(|user| (trace, *user)));
        let ids = [seen.run_id, seen.task_id, seen.session, seen.conversation].into_iter().flatten();
        self.ids.extend(ids.filter(|id| id.len() <= MAX_ID).map(|id| (trace, id)));
    }
}

pub(super) struct KnownUsers {
    seed: foldhash::quality::RandomState,
    caches: Mutex<Caches>,
}

struct Caches {
    users: Cache<u64, ()>,
    /// Whether each id was found to hold a user's.
    verdicts: Cache<u64, bool>,
}

impl Default for KnownUsers {
    fn default() -> Self {
        let caches = Caches { users: Cache::new(CAPACITY), verdicts: Cache::new(CAPACITY) };
        Self { seed: Default::default(), caches: Mutex::new(caches) }
    }
}

impl KnownUsers {
    /// Picks the ids that have a user's id inside them. If the request `is_stored`, each verdict is final, since a run
    /// that is stored under two forms of its id would count as two.
    pub fn personal_ids<'a>(&self, mentions: &Mentions<'a>, is_stored: bool) -> HashSet<&'a str> {
        let Caches { users, verdicts } = &mut *self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        for (trace, user) in &mentions.users {
            let mailbox = user.split_once('@').map(|(mailbox, _)| mailbox);
            for user in mailbox.into_iter().chain([*user]) {
                let user = user.trim_matches(|letter: char| !letter.is_alphanumeric()).to_ascii_lowercase();
                users.insert(self.seed.hash_one(((!is_distinctive(&user)).then_some(*trace), user.as_str())), ());
            }
        }
        let mut found: HashMap<&str, bool> = HashMap::default();
        for &(trace, id) in &mentions.ids {
            let is_user = |piece: &str| {
                [Some(trace), None].iter().any(|it| users.get(&self.seed.hash_one((it, piece))).is_some())
            };
            let earlier = verdicts.get(&self.seed.hash_one(id)).copied();
            *found.entry(id).or_default() |= earlier.unwrap_or_else(|| !users.is_empty() && any_piece(id, is_user));
        }
        for (id, personal) in found.iter().filter(|(_, personal)| is_stored || **personal) {
            verdicts.insert(self.seed.hash_one(id), *personal);
        }
        found.into_iter().filter_map(|(id, personal)| personal.then_some(id)).collect()
    }
}

/// Whether a user's id is unlikely to turn up in another id by chance. `42` and `test` count only in their own trace.
fn is_distinctive(user: &str) -> bool {
    let shortest = if user.bytes().all(|byte| byte.is_ascii_digit()) { 9 } else { 5 };
    user.len() >= shortest && !is_ordinary(user)
}

/// Whether `test` holds for any run of whole words and numbers in `id`, in lower case.
fn any_piece(id: &str, test: impl Fn(&str) -> bool) -> bool {
    // A random token is not split, since its digits would match some user's number.
    let splits_words = !is_opaque(id);
    let is_edge = |one: char, next: char| {
        let changes = one.is_numeric() != next.is_numeric() || (one.is_lowercase() && next.is_uppercase());
        !one.is_alphanumeric() || !next.is_alphanumeric() || (splits_words && changes)
    };
    let inner = id.char_indices().tuple_windows().filter(|((_, one), (_, next))| is_edge(*one, *next));
    let edges = [0].into_iter().chain(inner.map(|(_, (at, _))| at)).chain([id.len()]).collect_vec();
    let lower = id.to_ascii_lowercase();
    let is_inside = |text: &str| text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric);
    let pieces =
        edges.iter().enumerate().flat_map(|(at, start)| edges[at + 1..].iter().map(|end| &lower[*start..*end]));
    pieces.filter(|piece| is_inside(piece)).any(test)
}
