//! What is remembered of each client: its run, and the tools that it was offered.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use callgauge_collector::value::Value;
use callgauge_model::{Time, TraceId};
use foldhash::HashMap;

use super::message::to_text;
use super::route::{Route, new_id};

/// The silence that ends the run of a client that has no session and no trace.
const GAP: Duration = Duration::from_secs(60);
/// Beyond this many clients, the less recent half is forgotten.
const MOST_PEERS: usize = 10_000;
/// A list that has grown to this many bytes takes no further page.
const LARGEST_LIST: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Peer {
    Session(Arc<str>),
    Client(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Run {
    /// The client named it.
    Named(Arc<str>),
    /// A connection, a session, or a client's calls between two gaps.
    Session(Arc<str>),
    Trace(TraceId),
}

/// All pages of a `tools/list` so far.
#[derive(Debug, PartialEq)]
pub struct Tools {
    /// One result that holds them all, as JSON. It has a `nextCursor` while pages are missing.
    pub text: String,
    /// Each tool as JSON, with commas between them.
    items: String,
}

#[derive(Default)]
struct Known {
    last_active: Time,
    /// The id of its calls since the last gap.
    burst: Option<Arc<str>>,
    tools: Option<Arc<Tools>>,
}

#[derive(Default)]
pub struct Peers {
    known: HashMap<Peer, Known>,
    /// The newest list of any client. Clients that get the same list share it.
    pub latest_tools: Option<Arc<Tools>>,
}

impl Peers {
    pub fn identify(&self, route: &Route, meta: Value<'_>) -> Peer {
        let name = meta.get("io.modelcontextprotocol/clientInfo").get("name").text();
        let client = || Peer::Client(self.known.hasher().hash_one((route.client, name)));
        route.session.clone().map_or_else(client, Peer::Session)
    }

    /// The run of a request that comes now.
    pub fn run(&mut self, peer: &Peer, route: &Route, trace: Option<TraceId>, now: Time) -> Run {
        let known = self.entry(peer, now);
        if known.last_active.plus(GAP) < now {
            known.burst = None;
        }
        known.last_active = now;
        match (&route.run, peer, trace) {
            (Some(name), ..) => Run::Named(name.clone()),
            (_, Peer::Session(session), _) => Run::Session(session.clone()),
            (.., Some(trace)) => Run::Trace(trace),
            _ => Run::Session(known.burst.get_or_insert_with(new_id).clone()),
        }
    }

    /// The time that a client waits for the server is no gap.
    pub fn answered(&mut self, peer: &Peer, now: Time) {
        self.entry(peer, now).last_active = now;
    }

    pub fn tools(&self, peer: &Peer) -> Option<Arc<Tools>> {
        self.known.get(peer)?.tools.clone()
    }

    /// Takes in one page of a `tools/list`.
    pub fn listed(&mut self, peer: &Peer, page: Value<'_>, is_first: bool, now: Time) -> Arc<Tools> {
        let earlier = self.tools(peer).filter(|_| !is_first);
        let is_full = earlier.as_ref().is_some_and(|earlier| earlier.items.len() > LARGEST_LIST);
        let added = page.get("tools").items().iter().filter(|_| !is_full).map(|tool| to_text(*tool));
        let kept = earlier.iter().map(|earlier| earlier.items.clone()).filter(|items| !items.is_empty());
        let items = itertools::join(kept.chain(added), ",");
        let has_more = page.get("nextCursor").text().is_some_and(|cursor| !cursor.is_empty());
        let lacks_pages = has_more || is_full || (earlier.is_none() && !is_first);
        let cursor = if lacks_pages { r#","nextCursor":"more""# } else { "" };
        let tools = Tools { text: format!(r#"{{"tools":[{items}]{cursor}}}"#), items };
        let tools = self.latest_tools.take().filter(|latest| **latest == tools).unwrap_or_else(|| tools.into());
        self.entry(peer, now).tools = Some(tools.clone());
        self.latest_tools.insert(tools).clone()
    }

    pub fn forget(&mut self, peer: &Peer) {
        self.known.remove(peer);
    }

    fn entry(&mut self, peer: &Peer, now: Time) -> &mut Known {
        if self.known.len() > MOST_PEERS {
            let middle = median(self.known.values().map(|known| known.last_active));
            self.known.retain(|_, known| known.last_active > middle);
        }
        self.known.entry(peer.clone()).or_insert_with(|| Known { last_active: now, ..Known::default() })
    }
}

/// There must be at least one time.
pub fn median(times: impl Iterator<Item = Time>) -> Time {
    let mut times = Vec::from_iter(times);
    let middle = times.len() / 2;
    *times.select_nth_unstable(middle).1
}
