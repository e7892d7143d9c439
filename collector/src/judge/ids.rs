//! Finds the run, task, session and conversation ids that have a user's id inside them.
//!
//! The user is often named on one span of a trace and the id on another, so both are remembered between requests.
//! They are remembered only in memory, and the users only as fingerprints.

use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bumpalo::Bump;
use callgauge_model::TraceId;
use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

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
    /// Those of the ids that name a run.
    run_ids: HashSet<(TraceId, &'a str)>,
    /// The last record's ids, which the next one mostly repeats.
    last: (TraceId, [Option<&'a str>; 4]),
}

impl<'a> Mentions<'a> {
    pub fn add(&mut self, trace: TraceId, seen: &Observation<'a>, users: &[&'a str]) {
        self.users.extend(users.iter().map(|user| (trace, *user)));
        let ids = [seen.run_id, seen.task_id, seen.session, seen.conversation];
        if std::mem::replace(&mut self.last, (trace, ids)) == (trace, ids) {
            return;
        }
        self.ids.extend(ids.into_iter().flatten().filter(|id| id.len() <= MAX_ID).map(|id| (trace, id)));
        self.run_ids.extend(seen.run_id.filter(|id| id.len() <= MAX_ID).map(|id| (trace, id)));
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
    /// The run id that each trace was stored under in clear, or `None` if it has several.
    clear_run_ids: Cache<TraceId, Option<CompactString>>,
}

impl Default for KnownUsers {
    fn default() -> Self {
        let caches = Caches {
            users: Cache::new(CAPACITY),
            verdicts: Cache::new(CAPACITY),
            clear_run_ids: Cache::new(CAPACITY / 4),
        };
        Self { seed: Default::default(), caches: Mutex::new(caches) }
    }
}

impl KnownUsers {
    fn caches(&self) -> MutexGuard<'_, Caches> {
        self.caches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds to `mentions`, and gives, the run id in clear of each trace for which they have a user and no run id.
    pub fn recall_run_ids<'a>(&self, mentions: &mut Mentions<'a>, arena: &'a Bump) -> HashMap<TraceId, &'a str> {
        let named: HashSet<TraceId> = mentions.run_ids.iter().map(|(trace, _)| *trace).collect();
        let (caches, unnamed) = (self.caches(), mentions.users.iter().filter(|(trace, _)| !named.contains(trace)));
        let recalled: HashMap<TraceId, &'a str> = unnamed
            .filter_map(|(trace, _)| Some((*trace, &*arena.alloc_str(caches.clear_run_ids.get(trace)?.as_deref()?))))
            .collect();
        mentions.ids.extend(recalled.clone());
        mentions.run_ids.extend(recalled.clone());
        recalled
    }

    /// The ids that hold a user's id. Once an id `is_stored`, its verdict stands, since its two forms would count as two
    /// ids. Only a run's id may still turn into its hash, because the store then renames the rest of the run.
    pub fn personal_ids<'a>(&self, mentions: &Mentions<'a>, is_stored: bool) -> HashSet<&'a str> {
        let Caches { users, verdicts, clear_run_ids } = &mut *self.caches();
        for (trace, user) in &mentions.users {
            // An address holds the name of a mailbox, and an id such as `github|4711` that of an account.
            let inner = [user.split_once('@').map(|(mailbox, _)| mailbox), user.rsplit_once('|').map(|(_, id)| id)];
            for user in inner.into_iter().flatten().chain([*user]) {
                let user = user.trim_matches(|letter: char| !letter.is_alphanumeric());
                let letters = user.chars().filter(|letter| letter.is_alphanumeric());
                let bare: CompactString = letters.flat_map(char::to_lowercase).collect();
                users.insert(self.seed.hash_one(((!is_distinctive(user)).then_some(*trace), bare.as_str())), ());
            }
        }
        let mut found: HashMap<&str, bool> = HashMap::default();
        for &(trace, id) in &mentions.ids {
            let is_user = |piece: &str| {
                [Some(trace), None].iter().any(|it| users.get(&self.seed.hash_one((it, piece))).is_some())
            };
            let earlier = verdicts.get(&self.seed.hash_one(id)).copied();
            let standing = earlier.filter(|personal| *personal || !mentions.run_ids.contains(&(trace, id)));
            *found.entry(id).or_default() |= standing.unwrap_or_else(|| !users.is_empty() && any_piece(id, is_user));
        }
        for (id, personal) in found.iter().filter(|(_, personal)| is_stored || **personal) {
            verdicts.insert(self.seed.hash_one(id), *personal);
        }
        for (trace, id) in mentions.run_ids.iter().filter(|(_, id)| is_stored && !found[id]) {
            let is_only = clear_run_ids.get(trace).is_none_or(|known| known.as_deref() == Some(*id));
            clear_run_ids.insert(*trace, is_only.then(|| CompactString::new(id)));
        }
        found.into_iter().filter_map(|(id, personal)| personal.then_some(id)).collect()
    }
}

/// Whether a user's id is unlikely to turn up in another id by chance. `42` and `test` count only in their own trace.
fn is_distinctive(user: &str) -> bool {
    let shortest = if user.bytes().all(|byte| byte.is_ascii_digit()) { 9 } else { 5 };
    user.len() >= shortest && !is_ordinary(user)
}

/// Whether `test` holds for any run of whole words and numbers in `id`, in lower case and without punctuation.
fn any_piece(id: &str, test: impl Fn(&str) -> bool) -> bool {
    // A random token is not split, since its digits would match some user's number.
    let splits_words = !is_opaque(id);
    // In a script without capitals, a word may start at any letter.
    let has_no_case = |letter: char| letter.is_alphabetic() && !letter.is_lowercase() && !letter.is_uppercase();
    let is_edge = |one: char, next: char| {
        let changes = one.is_numeric() != next.is_numeric() || (one.is_lowercase() && next.is_uppercase());
        !one.is_alphanumeric() || (splits_words && (changes || has_no_case(one) || has_no_case(next)))
    };
    let (mut bare, mut edges) = (String::new(), Vec::new());
    for (one, next) in [' '].into_iter().chain(id.chars()).zip(id.chars()).filter(|(_, next)| next.is_alphanumeric()) {
        edges.extend(is_edge(one, next).then_some(bare.len()));
        bare.extend(next.to_lowercase());
    }
    edges.push(bare.len());
    edges.iter().enumerate().any(|(at, start)| edges[at + 1..].iter().any(|end| test(&bare[*start..*end])))
}
