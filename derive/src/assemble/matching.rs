//! Ties requests, executions and replies into calls: by call id, else by tool and arguments, else by tool and order.

use std::ops::Range;

use callgauge_model::{Hash, Time, spellings};
use foldhash::HashMap;

use super::executions::{Executed, SIDE_BY_SIDE};
use super::order::Order;
use super::parts::{IdIndex, Parts};
use super::replies;
use super::requests::LOOK_BACK;
use super::responses::Input;

struct Matcher<'t, 'a> {
    order: &'t Order<'t, 'a>,
    calls: Vec<Parts<'a>>,
    /// The calls of each turn's requests.
    requested: Vec<Range<usize>>,
}

/// Gives the calls in the order of their turns.
pub fn tie<'a>(order: &Order<'_, 'a>, executions: Vec<Executed<'a>>, inputs: &[Input<'a>]) -> Vec<Parts<'a>> {
    let mut matcher = Matcher::new(order);
    let mut left: Vec<_> = executions.into_iter().map(Some).collect();
    matcher.match_by_id(&mut left);
    // Nested calls are matched last, so that they take no request from a call that the model made.
    for nested in [false, true] {
        for (same_tool, by_arguments) in
            [(is_named as Naming, true), (is_named, false), (is_spelt_otherwise, true), (is_spelt_otherwise, false)]
        {
            let slots = left.iter_mut().filter(|slot| slot.as_ref().is_some_and(|it| it.inside.is_some() == nested));
            matcher.match_by_tool(slots, same_tool, by_arguments);
        }
    }
    matcher.add_unrequested(left.into_iter().flatten().filter(|executed| !executed.is_replay));
    let mut calls = matcher.calls;
    calls.sort_by_key(|call| call.batch);
    replies::add(order, &mut calls, inputs);
    unglue(&mut calls);
    drop_fragments(&mut calls);
    calls.iter_mut().for_each(settle_name);
    calls
}

/// A test of whether the tool that was asked for is the one that ran.
type Naming = fn(Option<&str>, Option<&str>) -> bool;

fn is_named(asked: Option<&str>, ran: Option<&str>) -> bool {
    asked == ran
}

fn is_spelt_otherwise(asked: Option<&str>, ran: Option<&str>) -> bool {
    asked.zip(ran).is_some_and(|(asked, ran)| {
        spellings::may_stand_for(asked, ran) || spellings::shorter(ran).any(|short| short == asked) || is_hash(asked)
    })
}

/// Whether a tool's name is stored as a hash. That happens to a name that only the model gave, unless it is plainly an
/// identifier.
fn is_hash(name: &str) -> bool {
    name.parse::<Hash>().is_ok()
}

/// Names a call as the model wrote it, where that is known.
fn settle_name(call: &mut Parts) {
    if call.was_glued || call.tool.is_none_or(is_hash) {
        let ran = call.executed.as_ref().and_then(|executed| executed.tool);
        call.tool = ran.or(call.reply.and_then(|reply| reply.tool.as_deref())).or(call.tool);
    }
}

/// Marks the requests in which streaming has glued several calls' arguments together. The sign of that is an unparsable
/// request beside another call of its tool, which only a tool span or the next input shows.
fn unglue(calls: &mut Vec<Parts>) {
    for turn in calls.chunk_by_mut(|a, b| a.batch == b.batch) {
        let is_unrequested = |call: &&Parts| call.request.is_none() && !call.is_nested();
        let Some(gained) = turn.iter().find(is_unrequested).and_then(|call| call.tool) else { continue };
        for call in turn {
            call.was_glued = call.request.is_some_and(|request| request.is_unparsable())
                && call.tool.is_some_and(|tool| tool.contains(gained));
        }
    }
    calls.retain(|call| !call.was_glued || call.executed.is_some() || call.reply.is_some());
}

/// Streaming can record each later piece of a call's arguments as a request of its own, with neither a tool nor an id.
fn drop_fragments(calls: &mut Vec<Parts>) {
    let mut named_batch = None;
    calls.retain(|call| {
        let is_known = call.tool.is_some() || call.call_id.is_some() || call.executed.is_some() || call.reply.is_some();
        if call.tool.is_some() {
            named_batch = Some(call.batch);
        }
        is_known || named_batch != Some(call.batch)
    });
}

impl<'t, 'a> Matcher<'t, 'a> {
    fn new(order: &'t Order<'t, 'a>) -> Self {
        let mut calls = Vec::with_capacity(order.turns.len());
        let mut requested = Vec::with_capacity(order.turns.len());
        for (place, turn) in order.turns.iter().enumerate() {
            requested.push(calls.len()..calls.len() + turn.requests.len());
            calls.extend(turn.requests.iter().map(|&request| Parts {
                request: Some(request),
                batch: (turn.node, request.round),
                ..Parts::new(turn.node, Some(place), request.call_id, request.tool)
            }));
        }
        Self { order, calls, requested }
    }

    fn match_by_id(&mut self, left: &mut [Option<Executed<'a>>]) {
        let (order, index) = (self.order, IdIndex::new(&self.calls));
        for slot in left {
            let Some(executed) = slot else { continue };
            let (calls, ran) = (&self.calls, order.start(executed.node));
            let sharing = index.of(executed.call_id);
            let earlier = sharing.partition_point(|&(_, at)| order.start(calls[at].node) < ran);
            let near = &sharing[earlier.saturating_sub(LOOK_BACK)..sharing.len().min(earlier + LOOK_BACK)];
            let near = || near.iter().map(|&(_, at)| at);
            let current = order.turns_before(executed.node).next();
            let fit = |&at: &usize| {
                let (call, asked) = (&calls[at], order.start(calls[at].node));
                let is_foreign = order.owner(call.node) != order.owner(executed.node);
                let place = (call.turn != current, asked > ran, asked.0.abs_diff(ran.0));
                // Some models give one id to all the calls of a turn.
                (is_foreign, call.tool != executed.tool, place, !has_arguments(call, executed))
            };
            let free = near().filter(|&at| calls[at].executed.is_none()).min_by_key(fit);
            // A framework that retries or resumes a call by itself runs it again under the same request.
            let again = near().rfind(|&at| calls[at].turn == current && calls[at].tool == executed.tool);
            let is_later = |at: usize| order.start(calls[at].node) > ran;
            let again = again.filter(|_| !executed.is_replay);
            if let Some(at) = free.filter(|&at| again.is_none() || !is_later(at)).or(again) {
                self.calls[at].executed = slot.take();
            }
        }
    }

    fn match_by_tool<'s>(
        &mut self,
        slots: impl Iterator<Item = &'s mut Option<Executed<'a>>>,
        same_tool: Naming,
        by_arguments: bool,
    ) where
        'a: 's,
    {
        // A very long turn is searched only around its last match.
        let mut last_match: HashMap<usize, usize> = HashMap::default();
        for slot in slots {
            let Some(executed) = slot else { continue };
            let fits = |&at: &usize| {
                let call = &self.calls[at];
                call.executed.as_ref().is_none_or(|known| known.may_be_logged_as(executed))
                    && same_tool(call.tool, executed.tool)
                    && (!by_arguments || has_arguments(call, executed))
                    && !(executed.is_replay && call.call_id.is_some())
            };
            let around = |turn: usize| {
                let passed = last_match.get(&turn).map_or(0, |at| at - self.requested[turn].start);
                self.requested[turn].clone().skip(passed.saturating_sub(LOOK_BACK)).take(2 * LOOK_BACK)
            };
            // A turn whose requests were not recorded is as likely to have asked as any before it.
            let turns = self.order.turns_before(executed.node).take_while(|&at| self.order.turns[at].shows_requests());
            if let Some((at, executed)) = turns.flat_map(around).find(fits).and_then(|at| Some((at, slot.take()?))) {
                last_match.extend(self.calls[at].turn.map(|turn| (turn, at)));
                add_execution(&mut self.calls[at], executed);
            }
        }
    }

    /// Makes calls of the executions whose request is not recorded.
    fn add_unrequested(&mut self, executions: impl Iterator<Item = Executed<'a>>) {
        let order = self.order;
        // This holds each agent's latest batch of calls that overlap, and when that ends.
        let mut overlapping: HashMap<Option<usize>, (usize, Time)> = HashMap::default();
        let requested = self.calls.len();
        for executed in executions {
            let unrequested = &mut self.calls[requested..];
            let was_paused = |last: &&mut Parts| {
                let paused = last.executed.as_ref().is_some_and(|earlier| earlier.record.facts.paused);
                paused && last.call_id.is_some() && last.call_id == executed.call_id
            };
            if let Some(last) = unrequested.last_mut().filter(was_paused) {
                last.executed = Some(executed);
                continue;
            }
            let is_logged =
                |call: &&mut Parts| call.executed.as_ref().is_some_and(|known| known.may_be_logged_as(&executed));
            let recent = unrequested.len().saturating_sub(SIDE_BY_SIDE);
            if let Some(call) = unrequested[recent..].iter_mut().find(is_logged) {
                add_execution(call, executed);
                continue;
            }
            let (record, turn) = (executed.record, order.turns_before(executed.node).next());
            let node = turn.map_or(executed.node, |turn| order.turns[turn].node);
            let mut call = Parts::new(node, turn, executed.call_id, executed.tool);
            // A model span around its tools may hold a whole loop, and then says nothing of turns.
            let is_in_loop = |turn: usize| {
                order.tree.nodes[executed.node].model.is_some()
                    && record.end < order.turns[turn].response.record.end
                    && self.requested[turn].is_empty()
            };
            if turn.is_none_or(is_in_loop) {
                let latest = overlapping.entry(order.owner(executed.node)).or_insert((executed.node, record.end));
                *latest = if record.start < latest.1 {
                    (latest.0, latest.1.max(record.end))
                } else {
                    (executed.node, record.end)
                };
                call.batch = (latest.0, 0);
            }
            self.calls.push(Parts { executed: Some(executed), ..call });
        }
    }
}

fn has_arguments(call: &Parts, executed: &Executed) -> bool {
    executed.arguments_hash.is_some() && executed.arguments_hash == call.written().and_then(|arguments| arguments.hash)
}

fn add_execution<'a>(call: &mut Parts<'a>, executed: Executed<'a>) {
    call.call_id = call.call_id.or(executed.call_id.filter(|_| call.request.is_none()));
    match &mut call.executed {
        Some(known) => known.absorb(executed),
        None => call.executed = Some(executed),
    }
}
