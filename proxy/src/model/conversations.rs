//! Finds the conversation that a request continues, and the run that this belongs to.
//!
//! Each response leaves a *tip*, under several keys. A request looks for the tip of the last response in its history,
//! with the strictest key first, since clients shorten results, move cache marks and rewrite ids and arguments.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bumpalo::Bump;
use callgauge_collector::transcripts::hash;
use callgauge_model::{Time, TraceId};
use foldhash::quality::RandomState;

use super::answer::Answer;
use super::exchange::Labels;
use super::gist::{Gist, Id, Kind};
use super::recent::Recent;
use super::request::Request;
use crate::recorder::new_trace_id;

/// How many responses back a history is searched.
const LOOK_BACK: usize = 8;
/// How many tips one key holds, for as many identical conversations at once.
const MOST_ALIKE: usize = 256;
/// For this long, a request that came to nothing is taken to be retried by an equal one.
pub const RETRY_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RunName {
    /// The trace of the request's `traceparent`.
    Trace(TraceId),
    Id(Arc<str>),
}

pub struct Conversation {
    pub number: u64,
    pub run: RunName,
    /// Nothing named its run, so it is a run by itself.
    pub is_alone: bool,
    /// Whether it is the run's own agent's, once the reader has decided.
    pub is_main: OnceLock<bool>,
}

struct Tip {
    conversation: Arc<Conversation>,
    time: Time,
    awaits_results: bool,
    /// A later request has continued it.
    is_taken: AtomicBool,
}

#[derive(Clone, Copy)]
struct Key {
    hash: u64,
    reach: Reach,
}

/// Which of a key's tips it may find.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Any,
    /// Other conversations may have the same key, as they do with ids such as `call_0`.
    Untaken,
    /// The key is that of a request which came to nothing.
    Retry,
}

/// Where a request belongs.
pub struct Place {
    pub conversation: Arc<Conversation>,
    tip: Option<Arc<Tip>>,
    /// Another conversation had the same history at the same time.
    pub is_ambiguous: bool,
    prefix: Prefix,
}

impl Place {
    pub fn is_new(&self) -> bool {
        self.tip.is_none()
    }
}

/// Two hashes of a history.
#[derive(Clone, Copy, Default)]
struct Prefix {
    bytes: u64,
    /// Of only its prompts and the names of the tools called, which clients leave as they are.
    outline: u64,
}

impl Prefix {
    /// The keys of a response that follows it, the strictest first.
    fn keys(self, response: Gist) -> impl Iterator<Item = Key> {
        let any = |hash| Key { hash, reach: Reach::Any };
        let has_unique_id = response.call.is_some_and(|id| id.is_unique);
        let keys = [
            (!has_unique_id).then(|| any(hash((self.bytes, response.call, response.content)))),
            response.call.map(Key::from),
            (!has_unique_id).then(|| any(hash((self.outline, response.content)))),
            Some(Key { hash: hash((self.outline, response.tools, "tools")), reach: Reach::Untaken }),
        ];
        keys.into_iter().flatten()
    }

    /// The keys to look under for a response in a history. Its client may have given the calls ids of its own.
    fn keys_to_try(self, response: Gist) -> impl Iterator<Item = Key> {
        let with_id =
            response.call.into_iter().flat_map(move |id| self.keys(response).take(if id.is_unique { 1 } else { 2 }));
        with_id.chain(self.keys(Gist { call: None, ..response }))
    }

    fn retry_key(self) -> Key {
        Key { hash: hash((self.outline, "retry")), reach: Reach::Retry }
    }
}

impl From<Id> for Key {
    fn from(id: Id) -> Self {
        Self { hash: id.hash, reach: if id.is_unique { Reach::Any } else { Reach::Untaken } }
    }
}

#[derive(Default)]
pub struct Conversations {
    tips: Recent<u64, Vec<Arc<Tip>>>,
    /// The traces that name a run.
    traces: Recent<TraceId, ()>,
    count: u64,
    /// Makes the run ids of sessions whose own ids may say something of a person.
    secret: RandomState,
}

impl Conversations {
    pub fn place(&mut self, request: &Request, labels: &Labels, now: Time) -> Place {
        let (keys, prefix) = keys_of(request);
        let name = self.name(request, labels);
        // Without a span around it, each request of a loop comes in a trace of its own.
        let is_new_trace = matches!(&name, Some(RunName::Trace(trace)) if self.traces.get(trace).is_none());
        let is_named = |tip: &Tip| name.as_ref().is_none_or(|name| *name == tip.conversation.run);
        let is_in_loop = |tip: &Tip| is_new_trace && tip.awaits_results && !tip.is_taken.load(Relaxed);
        let found = self.find(&keys, now, is_named).or_else(|| self.find(&keys, now, is_in_loop));
        let is_ambiguous = found.as_ref().is_some_and(|(_, is_ambiguous)| *is_ambiguous);
        let tip = found.map(|(tip, _)| tip);
        let conversation = tip.as_ref().map_or_else(|| self.start(name), |tip| tip.conversation.clone());
        Place { conversation, tip, is_ambiguous, prefix }
    }

    fn start(&mut self, name: Option<RunName>) -> Arc<Conversation> {
        if let Some(RunName::Trace(trace)) = name {
            self.traces.entry(trace);
        }
        self.count += 1;
        let (is_alone, run) =
            (name.is_none(), name.unwrap_or_else(|| RunName::Id(new_trace_id().hex().as_str().into())));
        Arc::new(Conversation { number: self.count, run, is_alone, is_main: OnceLock::new() })
    }

    fn name(&self, request: &Request, labels: &Labels) -> Option<RunName> {
        let given = labels.trial.as_ref().map(|trial| trial.run_id.clone()).or(labels.run.as_deref().map(Arc::from));
        given.map(RunName::Id).or(labels.trace.map(RunName::Trace)).or_else(|| {
            let session = request.session().0.or(labels.session.as_deref())?;
            let is_uuid = session.len() == 36 && session.split('-').all(|part| u64::from_str_radix(part, 16).is_ok());
            let hashed =
                || format!("{:016x}{:016x}", self.secret.hash_one((0, session)), self.secret.hash_one((1, session)));
            Some(RunName::Id(if is_uuid { session.into() } else { hashed().into() }))
        })
    }

    /// The newest tip that is not yet taken, else the newest, of the first key that has any. If a newer one of another
    /// run is passed over, the two conversations were alike at the same time.
    fn find(&self, keys: &[Key], now: Time, fits: impl Fn(&Tip) -> bool) -> Option<(Arc<Tip>, bool)> {
        keys.iter().find_map(|key| {
            let is_current = |tip: &Tip| key.reach != Reach::Retry || now < tip.time.plus(RETRY_TIME);
            let tips = self.tips.get(&key.hash)?.iter().rev().filter(|tip| fits(tip) && is_current(tip));
            let newest = tips.clone().next()?;
            let untaken = tips.clone().find(|tip| !tip.is_taken.load(Relaxed));
            let tip = untaken.or((key.reach == Reach::Any).then_some(newest))?;
            Some((tip.clone(), key.reach != Reach::Retry && tip.conversation.run != newest.conversation.run))
        })
    }

    /// Marks the tip that a request continues, so that an identical conversation finds another.
    pub fn take(&self, place: &Place) {
        place.tip.iter().for_each(|tip| tip.is_taken.store(true, Relaxed));
    }

    /// Leaves the tip of the request at `place`, which ended at `time`.
    pub fn add<'a>(&mut self, place: &Place, answer: &Answer<'a>, time: Time, arena: &'a Bump) {
        let (conversation, awaits_results) = (place.conversation.clone(), answer.awaits_results());
        let tip = Arc::new(Tip { conversation, time, awaits_results, is_taken: AtomicBool::new(false) });
        let gist = answer.gist(arena);
        let own = gist.into_iter().flat_map(|gist| place.prefix.keys(gist));
        let retry = gist.is_none().then(|| place.prefix.retry_key());
        for key in own.chain(retry).chain(answer.references().map(Key::from)) {
            let tips = self.tips.entry(key.hash);
            if tips.len() >= MOST_ALIKE {
                tips.remove(0);
            }
            tips.reserve_exact(1);
            tips.push(tip.clone());
        }
    }
}

/// The keys that a request looks for, the likeliest first, and its whole history's prefix.
fn keys_of(request: &Request) -> (Vec<Key>, Prefix) {
    let previous = request.previous_response().map(Id::new);
    let start = previous.map_or(0, |id| id.hash);
    let (mut prefix, mut responses, mut since_response) =
        (Prefix { bytes: start, outline: start }, Vec::new(), Vec::new());
    for row in request.messages.chunk_by(|one, next| one.gist.kind == Kind::Model && next.gist.kind == Kind::Model) {
        match row[0].gist {
            Gist { kind: Kind::Model, .. } => {
                let gist = Gist::of_response(row.iter().map(|message| message.gist));
                // A client may keep an empty response in its history, or leave it out.
                if gist.content != 0 {
                    responses.push((prefix, gist));
                    since_response.clear();
                    prefix.outline = hash((prefix.outline, gist.tools));
                }
            }
            Gist { kind: Kind::Prompt, content, .. } => prefix.outline = hash((prefix.outline, content)),
            _ => {}
        }
        prefix.bytes = row[row.len() - 1].bytes_so_far;
        // A client that retries may add a word of its own.
        since_response.extend(matches!(row[0].gist.kind, Kind::Prompt | Kind::Results).then_some(prefix));
    }
    let by_response = responses.iter().rev().take(LOOK_BACK).flat_map(|(prefix, gist)| prefix.keys_to_try(*gist));
    let results = request.messages.iter().rev().filter(|message| message.gist.kind == Kind::Results);
    let by_result = results.filter_map(|message| message.gist.call).take(LOOK_BACK).map(Key::from);
    let by_previous = previous.map(|id| Key { hash: id.hash, reach: Reach::Any });
    let retried = since_response.iter().rev().take(LOOK_BACK).map(|prefix| prefix.retry_key());
    // An id that names a response is surer than an outline that another conversation may share.
    let named = responses.last().and_then(|(_, gist)| gist.call).filter(|id| id.is_unique).map(Key::from);
    let keys = by_previous.into_iter().chain(named).chain(retried).chain(by_response).chain(by_result);
    (keys.collect(), prefix)
}
