//! Finds the response that a record repeats.
//!
//! A second instrumentation records a response at the same time as the first, and so does a coding agent that sends
//! both spans and log events. A durable workflow records it again later, each time that it is replayed. Ids alone do
//! not show a copy, since some models give every call the id `0`.

use callgauge_model::{Evidence, Hash};
use foldhash::HashMap;

use super::requests::LOOK_BACK;
use super::tree::{Node, Tree};
use super::turn::Turn;

/// How many of the latest responses are searched for one that ran at the same time.
const SIDE_BY_SIDE: usize = 8;

/// The latest turn that has each response id and each call id.
#[derive(Default)]
pub struct Originals(HashMap<Hash, usize>);

impl Originals {
    pub fn add(&mut self, record: &Evidence, turn: usize) {
        self.0.extend(ids(record).map(|id| (id, turn)));
    }

    /// The place among `turns` of the response that `node` repeats.
    pub fn find(&self, tree: &Tree, turns: &[Turn], node: &Node) -> Option<usize> {
        let pair = |at: usize| Pair { turn: &turns[at], first: &tree.nodes[turns[at].node], second: node };
        let sharing = ids(node.record).take(2).filter_map(|id| self.0.get(&id).copied());
        let mut near = sharing.chain((0..turns.len()).rev().take(SIDE_BY_SIDE));
        near.find(|&at| if pair(at).overlaps() { pair(at).is_simultaneous_copy() } else { pair(at).is_replay() })
    }
}

fn ids(record: &Evidence) -> impl Iterator<Item = Hash> {
    let response_id = record.facts.model.as_ref().and_then(|model| model.response_id);
    response_id.into_iter().chain(record.facts.requests.iter().filter_map(|request| request.call_id))
}

/// Whether two facts are equal, or `None` unless both are known.
fn agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> Option<bool> {
    Some(one? == other?)
}

/// A turn with its first record, and a later record that may be a copy of it.
struct Pair<'t, 'a> {
    turn: &'t Turn<'a>,
    first: &'t Node<'a>,
    second: &'t Node<'t>,
}

impl Pair<'_, '_> {
    fn overlaps(&self) -> bool {
        self.second.record.start < self.first.record.end
    }

    fn is_simultaneous_copy(&self) -> bool {
        let (first, second) = (self.first.record, self.second.record);
        let (response, call) = (self.same_response_id(), self.same_call());
        let same_owner = self.first.owner == self.second.owner;
        let recorded_apart = (&first.origin.scope, &first.facts.dialect, first.source, &first.name)
            != (&second.origin.scope, &second.facts.dialect, second.source, &second.name);
        if !recorded_apart {
            let shares_an_id = response == Some(true) || (call == Some(true) && same_owner);
            return shares_an_id && response != Some(false) && call != Some(false);
        }
        response == Some(true) || call == Some(true) || (same_owner && call.is_none() && self.looks_alike())
    }

    /// Compares records that share no id.
    fn looks_alike(&self) -> bool {
        let (first, second) = (self.first.record, self.second.record);
        let model = second.facts.model.as_ref().and_then(|model| model.model.as_deref());
        if agree(self.turn.response.model, model) == Some(false) {
            return false;
        }
        if first.source != second.source {
            return first.facts.dialect == second.facts.dialect && !self.turn.is_span_and_log;
        }
        let asked = self.turn.requests.iter().map(|request| (request.tool, request.arguments.hash));
        let again = second.facts.requests.iter().map(|request| (request.tool.as_deref(), request.arguments.hash));
        first.facts.role == second.facts.role
            && second.end <= first.end
            && self.same_tokens() != Some(false)
            && asked.eq(again)
    }

    fn is_replay(&self) -> bool {
        let in_another_attempt = || self.first.attempt() != self.second.attempt();
        let repeats = match (self.same_response_id(), self.same_call()) {
            (Some(false), _) | (_, Some(false)) | (None, None) => false,
            (Some(true), Some(true)) => true,
            (Some(true), None) => self.same_tokens().unwrap_or_else(in_another_attempt),
            (None, Some(true)) => in_another_attempt(),
        };
        let told = |record: &'_ Evidence| Vec::from_iter(record.facts.replies.iter().map(|reply| reply.call_id));
        repeats && self.first.agent == self.second.agent && told(self.first.record) == told(self.second.record)
    }

    fn same_response_id(&self) -> Option<bool> {
        agree(self.turn.response.facts.response_id, self.second.record.facts.model.as_ref()?.response_id)
    }

    fn same_tokens(&self) -> Option<bool> {
        agree(self.turn.response.facts.input_tokens, self.second.record.facts.model.as_ref()?.input_tokens)
    }

    /// Whether the turn has the record's first call, or `None` unless both have call ids.
    fn same_call(&self) -> Option<bool> {
        let call = self.second.record.facts.requests.first().filter(|call| call.call_id.is_some())?;
        self.turn.requests.first()?.call_id?;
        let whole = |arguments: &callgauge_model::Arguments| arguments.hash.filter(|_| arguments.is_whole());
        Some(self.turn.requests.iter().take(LOOK_BACK).any(|known| {
            known.call_id == call.call_id
                && agree(known.tool, call.tool.as_deref()) != Some(false)
                && agree(whole(known.arguments), whole(&call.arguments)) != Some(false)
        }))
    }
}
