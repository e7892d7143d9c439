//! Ties requests, executions and replies into calls: by call id, else by tool and arguments, else by tool and order.

use std::ops::Range;

use callgauge_model::{BodyState, Hash, Reply, Request, Time};

use super::executions::Executed;
use super::responses::{self, Input, Turn};
use super::tree::Tree;

/// The evidence of one call.
pub struct Draft<'a> {
    /// The node whose agent made the call.
    pub node: usize,
    /// The place of its response among the turns.
    pub turn: Option<usize>,
    /// Calls with the same number were asked for together. They sort in the order of the turns.
    pub batch: usize,
    pub call_id: Option<Hash>,
    pub tool: Option<&'a str>,
    pub request: Option<&'a Request>,
    pub executed: Option<Executed<'a>>,
    pub reply: Option<&'a Reply>,
}

struct Matcher<'t, 'a> {
    tree: &'t Tree<'a>,
    turns: &'t [Turn<'a>],
    drafts: Vec<Draft<'a>>,
    /// The drafts of each turn's requests.
    requested: Vec<Range<usize>>,
    /// Each turn's owner and place, sorted.
    by_owner: Vec<(Option<usize>, usize)>,
}

/// In the order of their turns.
pub fn tie<'a>(tree: &Tree<'a>, turns: &[Turn<'a>], executions: Vec<Executed<'a>>) -> Vec<Draft<'a>> {
    let mut matcher = Matcher::new(tree, turns);
    let mut left: Vec<_> = executions.into_iter().map(Some).collect();
    matcher.match_by_id(&mut left);
    for (same_tool, by_arguments) in
        [(is_named as Naming, true), (is_named, false), (is_prefixed, true), (is_prefixed, false)]
    {
        matcher.match_by_tool(&mut left, same_tool, by_arguments);
    }
    matcher.add_unrequested(left.into_iter().flatten());
    matcher.drafts.sort_by_key(|draft| draft.batch);
    matcher.add_replies(&responses::inputs(tree));
    matcher.drafts
}

/// Whether the tool that was asked for is the one that ran.
type Naming = fn(Option<&str>, Option<&str>) -> bool;

fn is_named(asked: Option<&str>, ran: Option<&str>) -> bool {
    asked == ran
}

/// Clients put a server's name before its tools: `mcp__shop__refund`, `shop.refund`.
fn is_prefixed(asked: Option<&str>, ran: Option<&str>) -> bool {
    let prefix = asked.zip(ran).and_then(|(asked, ran)| asked.strip_suffix(ran));
    prefix.is_some_and(|prefix| prefix.ends_with(['_', '.', '-', '/', ':']))
}

/// The drafts that have a call id, sorted by it and then by their place.
struct IdIndex(Vec<(Hash, usize)>);

impl IdIndex {
    fn new(drafts: &[Draft]) -> Self {
        let mut ids: Vec<_> = drafts.iter().zip(0..).filter_map(|(draft, at)| Some((draft.call_id?, at))).collect();
        ids.sort_unstable();
        Self(ids)
    }

    fn of(&self, call_id: Option<Hash>) -> &[(Hash, usize)] {
        let start = self.0.partition_point(|(id, _)| Some(*id) < call_id);
        &self.0[start..start + self.0[start..].partition_point(|(id, _)| Some(*id) == call_id)]
    }
}

/// How far back among the drafts that share an id or an agent a match is looked for.
const LOOK_BACK: usize = 256;

impl<'t, 'a> Matcher<'t, 'a> {
    fn new(tree: &'t Tree<'a>, turns: &'t [Turn<'a>]) -> Self {
        let mut drafts = Vec::with_capacity(turns.len());
        let mut requested = Vec::with_capacity(turns.len());
        for (place, turn) in turns.iter().enumerate() {
            requested.push(drafts.len()..drafts.len() + turn.requests.len());
            drafts.extend(turn.requests.iter().map(|&request| Draft {
                request: Some(request),
                ..Draft::new(turn.node, Some(place), request.call_id, request.tool.as_deref())
            }));
        }
        let mut by_owner: Vec<_> = turns.iter().zip(0..).map(|(turn, at)| (tree.nodes[turn.node].owner, at)).collect();
        by_owner.sort_unstable();
        Self { tree, turns, drafts, requested, by_owner }
    }

    fn owner(&self, node: usize) -> Option<usize> {
        self.tree.nodes[node].owner
    }

    fn start(&self, node: usize) -> Time {
        self.tree.nodes[node].record.start
    }

    /// The turns that may have asked for what starts at `node`, the likeliest first.
    ///
    /// Exporters round start times, so a quick tool can start in the same instant as either of its neighbours.
    fn turns_before(&self, node: usize) -> impl Iterator<Item = usize> + use<> {
        let (owner, start) = (self.owner(node), self.start(node));
        let next =
            self.by_owner.partition_point(|&(other, turn)| (other, self.start(self.turns[turn].node)) < (owner, start));
        let at = |place: Option<usize>| {
            self.by_owner.get(place?).filter(|(other, _)| *other == owner).map(|(_, turn)| *turn)
        };
        let simultaneous = at(Some(next)).filter(|&turn| self.start(self.turns[turn].node) == start);
        [at(next.checked_sub(1)), simultaneous, at(next.checked_sub(2))].into_iter().flatten()
    }

    fn match_by_id(&mut self, left: &mut [Option<Executed<'a>>]) {
        let index = IdIndex::new(&self.drafts);
        for slot in left {
            let Some(executed) = slot else { continue };
            let sharing = index.of(executed.call_id);
            let earlier =
                sharing.partition_point(|&(_, at)| self.start(self.drafts[at].node) < self.start(executed.node));
            let near = &sharing[earlier.saturating_sub(LOOK_BACK)..sharing.len().min(earlier + LOOK_BACK)];
            let current = self.turns_before(executed.node).next();
            let hash = executed.arguments_hash();
            let fit = |&at: &usize| {
                let draft = &self.drafts[at];
                let (asked, ran) = (self.start(draft.node), self.start(executed.node));
                let is_foreign = self.owner(draft.node) != self.owner(executed.node);
                let place = (draft.turn != current, asked > ran, asked.0.abs_diff(ran.0));
                // Some models give one id to all the calls of a turn.
                let is_same = hash.is_some() && hash == draft.request.and_then(|request| request.arguments.hash);
                (is_foreign, draft.tool != executed.tool, place, !is_same)
            };
            let free = near.iter().map(|&(_, at)| at).filter(|&at| self.drafts[at].executed.is_none()).min_by_key(fit);
            // A framework that retries or resumes a call by itself runs it again under the same request.
            let again = near
                .iter()
                .map(|&(_, at)| at)
                .rfind(|&at| self.drafts[at].turn == current && self.drafts[at].tool == executed.tool);
            let is_later = |at: usize| self.start(self.drafts[at].node) > self.start(executed.node);
            if let Some(at) = free.filter(|&at| again.is_none() || !is_later(at)).or(again) {
                self.drafts[at].executed = slot.take();
            }
        }
    }

    fn match_by_tool(&mut self, left: &mut [Option<Executed<'a>>], same_tool: Naming, by_arguments: bool) {
        for slot in left {
            let Some(executed) = slot else { continue };
            let hash = executed.arguments_hash();
            let fits = |&at: &usize| {
                let draft = &self.drafts[at];
                let arguments = draft.request.and_then(|request| request.arguments.hash);
                draft.executed.is_none()
                    && same_tool(draft.tool, executed.tool)
                    && (!by_arguments || (hash.is_some() && hash == arguments))
            };
            // A turn whose requests were not recorded is as likely to have asked as any before it.
            let recorded = |&turn: &usize| {
                self.turns[turn].response.facts.output == BodyState::Present || !self.requested[turn].is_empty()
            };
            let turns = self.turns_before(executed.node).take_while(recorded);
            if let Some(at) = turns.flat_map(|turn| self.requested[turn].clone()).find(fits) {
                self.drafts[at].executed = slot.take();
            }
        }
    }

    /// Makes calls of the executions whose request is not recorded.
    fn add_unrequested(&mut self, executions: impl Iterator<Item = Executed<'a>>) {
        // For each agent, its latest batch of calls that overlap, and when that ends.
        let mut overlapping: foldhash::HashMap<Option<usize>, (usize, Time)> = Default::default();
        for executed in executions {
            let record = executed.record;
            let turn = self.turns_before(executed.node).next();
            let is_resumed = |last: &Draft| {
                let was_paused = last.executed.as_ref().is_some_and(|earlier| earlier.record.facts.paused);
                was_paused && last.request.is_none() && last.call_id.is_some() && last.call_id == executed.call_id
            };
            if let Some(last) = self.drafts.last_mut().filter(|last| is_resumed(last)) {
                last.executed = Some(executed);
                continue;
            }
            let mut draft = Draft::new(
                turn.map_or(executed.node, |turn| self.turns[turn].node),
                turn,
                executed.call_id,
                executed.tool,
            );
            // A model span that outlasts its tools holds a whole loop, and says nothing of turns.
            if turn
                .is_none_or(|turn| record.end < self.turns[turn].response.record.end && self.requested[turn].is_empty())
            {
                let latest = overlapping.entry(self.owner(executed.node)).or_insert((executed.node, record.end));
                *latest = if record.start < latest.1 {
                    (latest.0, latest.1.max(record.end))
                } else {
                    (executed.node, record.end)
                };
                draft.batch = latest.0;
            }
            self.drafts.push(Draft { executed: Some(executed), ..draft });
        }
    }

    fn add_replies(&mut self, inputs: &[Input<'a>]) {
        if inputs.is_empty() {
            return;
        }
        let index = IdIndex::new(&self.drafts);
        let mut unseen = Vec::new();
        for input in inputs {
            let earlier = self.drafts.partition_point(|draft| draft.batch < input.node);
            let mut answered: Vec<usize> = Vec::new();
            // From the last reply back, as the last of those that share an id answers the latest request.
            for &reply in input.replies.iter().rev() {
                let sharing = index.of(reply.call_id);
                let sharing = &sharing[..sharing.partition_point(|&(_, at)| at < earlier)];
                let found = match sharing {
                    [] if reply.stale => None,
                    [] => self.awaiting(input, (0..earlier).rev(), &answered, |draft| draft.may_be_answered_by(reply)),
                    [(_, only)] => Some(*only).filter(|only| !answered.contains(only)),
                    _ => self.awaiting(input, sharing.iter().rev().map(|&(_, at)| at), &answered, |_| true),
                };
                match found {
                    Some(at) => self.drafts[at].hear(reply),
                    None if sharing.is_empty() && !reply.stale => unseen.push((input.node, reply)),
                    None => {}
                }
                answered.extend(found);
            }
        }
        self.add_from_history(unseen);
    }

    /// Of the candidates, the latest first, one that fits in the agent's latest turn with any.
    fn awaiting(
        &self,
        input: &Input,
        candidates: impl Iterator<Item = usize>,
        answered: &[usize],
        fits: impl Fn(&Draft) -> bool,
    ) -> Option<usize> {
        let mut own = candidates
            .take(LOOK_BACK)
            .filter(|&at| self.owner(self.drafts[at].node) == self.owner(input.node))
            .peekable();
        let batch = self.drafts[*own.peek()?].batch;
        own.take_while(|&at| self.drafts[at].batch == batch)
            .find(|&at| !answered.contains(&at) && fits(&self.drafts[at]))
    }

    /// Makes calls of replies that nothing else shows, where the turn that must have asked has no recorded output.
    fn add_from_history(&mut self, unseen: Vec<(usize, &'a Reply)>) {
        let mut added = foldhash::HashSet::default();
        let known = self.drafts.len();
        for (node, reply) in unseen.into_iter().rev().filter(|(_, reply)| reply.tool.is_some()) {
            let is_blind = |&turn: &usize| {
                let Turn { response, requests, node: asked } = &self.turns[turn];
                *asked < node && response.facts.output != BodyState::Present && requests.is_empty()
            };
            let turn = self.turns_before(node).next().filter(is_blind);
            if let Some(turn) = turn.filter(|&turn| added.insert((turn, reply.call_id, &reply.tool, reply.result.hash)))
            {
                let draft = Draft::new(self.turns[turn].node, Some(turn), reply.call_id, reply.tool.as_deref());
                self.drafts.push(Draft { reply: Some(reply), ..draft });
            }
        }
        if self.drafts.len() > known {
            self.drafts.sort_by_key(|draft| draft.batch);
        }
    }
}

impl<'a> Draft<'a> {
    fn new(node: usize, turn: Option<usize>, call_id: Option<Hash>, tool: Option<&'a str>) -> Self {
        Self { node, turn, batch: node, call_id, tool, request: None, executed: None, reply: None }
    }

    /// For a reply that no call shares an id with. One that names no tool either is matched by order alone.
    fn may_be_answered_by(&self, reply: &Reply) -> bool {
        let lacks_an_id = self.call_id.is_none() || reply.call_id.is_none();
        match reply.tool.as_deref() {
            Some(tool) => self.tool == Some(tool) && (lacks_an_id || self.reply.is_none()),
            None => lacks_an_id && self.reply.is_none(),
        }
    }

    /// The first reply stands, as later inputs may shorten it, unless it lacked what a copy has.
    fn hear(&mut self, reply: &'a Reply) {
        let detail = |reply: &Reply| (!reply.result.paused, reply.result.state == BodyState::Present);
        if self.reply.is_none_or(|known| detail(reply) > detail(known)) {
            self.reply = Some(reply);
        }
    }
}
