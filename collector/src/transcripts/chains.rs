//! Chains logged requests into conversations. A request continues the exchange whose response its history ends with.

use std::time::Duration;

use callgauge_model::Time;
use foldhash::{HashMap, HashSet};

use super::fields::Key;

/// A hash of a conversation up to some message, or of a response's id. It is never stored.
pub type Prefix = u64;

/// One request with its response.
pub struct Exchange {
    pub id: Key,
    /// The key of the response's turn.
    pub turn: Key,
    /// The trace that it starts if it continues no other.
    pub trace: Key,
    pub request: Prefix,
    /// The hashes by which a later request can recognise this response. It is empty if there was no response.
    pub known_as: Vec<Prefix>,
    /// The last few responses in its history, the latest first.
    pub ancestors: Vec<Prefix>,
    pub time: Option<Time>,
    /// When its file was written.
    pub modified: Time,
    /// The time that its records take up, to stay in order.
    pub length: Duration,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub trace: Key,
    /// The place among its ancestors of the exchange that it continues, and that one's turn.
    pub parent: Option<(usize, Key)>,
    pub start: Time,
}

/// What an exchange hands on to those that continue it.
#[derive(Clone, Copy)]
struct Tip {
    trace: Key,
    turn: Key,
    end: Time,
}

#[derive(Default)]
pub struct Chains {
    noted: Vec<Exchange>,
    links: HashMap<Key, Link>,
    tips: HashMap<Prefix, Tip>,
    answered: HashSet<Prefix>,
}

impl Chains {
    /// Records an exchange. Until the chains are settled, each exchange is a conversation of its own.
    pub fn note(&mut self, exchange: Exchange) -> Link {
        let (link, _) = exchange.after(None);
        self.noted.push(exchange);
        link
    }

    pub fn settle(&mut self) {
        let mut all = std::mem::take(&mut self.noted);
        all.sort_by_key(|exchange| (exchange.time, exchange.id));
        all.dedup_by_key(|exchange| exchange.id);
        self.answered.extend(all.iter().filter(|it| !it.known_as.is_empty()).map(|exchange| exchange.request));
        all.retain(|exchange| !self.was_retried(exchange));
        let parents = parents(&all);

        let (mut tips, mut seen, mut path) = (vec![None; all.len()], vec![false; all.len()], Vec::new());
        for first in 0..all.len() {
            let mut next = Some(first);
            while let Some(at) = next.filter(|at| !std::mem::replace(&mut seen[*at], true)) {
                path.push(at);
                next = parents[at].map(|(_, parent)| parent);
            }
            // In a circle, the first one finds its parent with no tip yet, and starts the conversation.
            while let Some(at) = path.pop() {
                let parent = parents[at].and_then(|(back, parent)| Some((back, tips[parent]?)));
                tips[at] = Some(self.join(&all[at], parent).1);
            }
        }
    }

    pub fn link(&mut self, exchange: &Exchange) -> Option<Link> {
        if self.was_retried(exchange) {
            return None;
        }
        self.links.get(&exchange.id).copied().or_else(|| {
            let mut ancestors = exchange.ancestors.iter().enumerate();
            let parent = ancestors.find_map(|(back, ancestor)| Some((back, *self.tips.get(ancestor)?)));
            Some(self.join(exchange, parent).0)
        })
    }

    fn was_retried(&self, exchange: &Exchange) -> bool {
        exchange.known_as.is_empty() && self.answered.contains(&exchange.request)
    }

    fn join(&mut self, exchange: &Exchange, parent: Option<(usize, Tip)>) -> (Link, Tip) {
        let (link, tip) = exchange.after(parent);
        self.links.insert(exchange.id, link);
        self.tips.extend(exchange.known_as.iter().map(|prefix| (*prefix, tip)));
        (link, tip)
    }
}

/// For each exchange, which of its ancestors is the nearest in the log, and that one's place.
///
/// Conversations that open alike, word for word, are handed out in turn to the requests that continue them.
fn parents(all: &[Exchange]) -> Vec<Option<(usize, usize)>> {
    let mut holders: HashMap<Prefix, (Vec<usize>, usize)> = HashMap::default();
    for (at, exchange) in all.iter().enumerate() {
        exchange.known_as.iter().for_each(|prefix| holders.entry(*prefix).or_default().0.push(at));
    }
    let parent = |exchange: &Exchange| {
        exchange.ancestors.iter().enumerate().find_map(|(back, ancestor)| {
            let (places, taken) = holders.get_mut(ancestor)?;
            *taken += 1;
            Some((back, places[(*taken).min(places.len()) - 1]))
        })
    };
    all.iter().map(parent).collect()
}

impl Exchange {
    fn after(&self, parent: Option<(usize, Tip)>) -> (Link, Tip) {
        let own = self.time.map(|time| time.minus(self.length));
        let start = own.max(parent.map(|(_, tip)| tip.end)).unwrap_or(self.modified);
        let trace = parent.map_or(self.trace, |(_, tip)| tip.trace);
        let link = Link { trace, parent: parent.map(|(back, tip)| (back, tip.turn)), start };
        (link, Tip { trace, turn: self.turn, end: start.plus(self.length * 2) })
    }
}
