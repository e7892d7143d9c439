//! The executions of a run's tools, each once, however many spans and log records describe it.

use callgauge_model::{Decision, Evidence, Execution, Hash, Policy, Role, Source, spellings};
use foldhash::HashMap;

use super::tree::{Node, Tree};

/// How many of the latest executions are searched for one that ran at the same time.
pub const SIDE_BY_SIDE: usize = 16;

pub struct Executed<'a> {
    /// A number that no other execution of the run has.
    pub number: usize,
    /// The place of its outermost record in the tree.
    pub node: usize,
    pub record: &'a Evidence,
    /// Its other records.
    pub inner: Vec<&'a Evidence>,
    pub call_id: Option<Hash>,
    pub tool: Option<&'a str>,
    pub arguments_hash: Option<Hash>,
    pub policy: Option<&'a Policy>,
    /// The number of the execution that made this one, such as a code tool's or a gateway's.
    pub inside: Option<usize>,
    /// Whether it repeats an earlier execution in all that is known of it, as a replay of a durable workflow does.
    pub is_replay: bool,
    has_span: bool,
    has_log: bool,
}

impl<'a> Executed<'a> {
    fn new(number: usize, node: usize, record: &'a Evidence) -> Self {
        let (call_id, tool) = identity(record);
        let execution = record.facts.execution.as_deref();
        Self {
            number,
            node,
            record,
            inner: Vec::new(),
            call_id,
            tool,
            arguments_hash: execution.and_then(|part| part.arguments.hash),
            policy: record.facts.policy.as_deref(),
            inside: None,
            is_replay: false,
            has_span: execution.is_some() && record.source == Source::Span,
            has_log: execution.is_some() && record.source == Source::Log,
        }
    }

    /// Takes in other records of the same execution. The record that stands for it is a span if there is one, else a
    /// log record, else a decision.
    pub fn absorb(&mut self, mut other: Self) {
        self.policy = other.policy.or(self.policy);
        if (other.has_span, other.is_recorded()) > (self.has_span, self.is_recorded()) {
            (self.node, self.tool) = (other.node, other.tool.or(self.tool));
            std::mem::swap(&mut self.record, &mut other.record);
        }
        (self.call_id, self.tool) = (self.call_id.or(other.call_id), self.tool.or(other.tool));
        (self.arguments_hash, self.inside) =
            (self.arguments_hash.or(other.arguments_hash), self.inside.or(other.inside));
        (self.has_span, self.has_log) = (self.has_span || other.has_span, self.has_log || other.has_log);
        self.inner.push(other.record);
        self.inner.append(&mut other.inner);
    }

    pub fn records(&self) -> impl Iterator<Item = &'a Evidence> {
        [self.record].into_iter().chain(self.inner.iter().copied())
    }

    pub fn parts(&self) -> impl Iterator<Item = &'a Execution> {
        self.records().filter_map(|record| record.facts.execution.as_deref())
    }

    /// Whether more is known of it than a decision.
    fn is_recorded(&self) -> bool {
        self.has_span || self.has_log
    }

    fn is_denied(&self) -> bool {
        self.policy.is_some_and(|policy| policy.decision == Decision::Denied)
    }

    pub fn ran(&self) -> bool {
        self.is_recorded() && !self.is_denied()
    }

    /// Whether one is known only from spans and the other only from log records.
    fn complements(&self, other: &Self) -> bool {
        self.has_span != other.has_span && self.has_log != other.has_log && self.has_span != self.has_log
    }

    /// Whether the two may be the span and the log record of one execution, where one of them has no call id.
    pub fn may_be_logged_as(&self, other: &Self) -> bool {
        self.complements(other)
            && (self.call_id.is_none() || other.call_id.is_none())
            && (self.tool, self.record.trace_id) == (other.tool, other.record.trace_id)
            && other.record.start <= self.record.end
            && self.record.start <= other.record.end
    }

    /// Whether a record inside this one's span is the same call as a lower layer saw it, and not a call of another
    /// tool.
    fn has_layer(&self, inner: &Self) -> bool {
        let Some((tool, inner_tool)) = self.tool.zip(inner.tool) else { return true };
        let passes_arguments_on = self.arguments_hash == inner.arguments_hash
            && inner.parts().any(|part| !part.arguments.parameters.is_empty());
        spellings::may_stand_for(tool, inner_tool) || spellings::may_stand_for(inner_tool, tool) || passes_arguments_on
    }

    /// Whether a later record with the same call id is the same execution.
    fn is_repeated_by(&self, other: &Self) -> bool {
        let is_decision = !other.is_recorded();
        let lacks_decision = self.policy.is_none_or(|policy| policy.decision == Decision::Pending);
        let logs_a_span = other.record.source == Source::Log && self.record.source == Source::Span;
        // One instrumentation does not record one call with two sets of arguments.
        let is_another = other.record.origin.scope == self.record.origin.scope
            && self.arguments_hash.zip(other.arguments_hash).is_some_and(|(one, other)| one != other);
        let overlaps = other.record.start < self.record.end && self.has_layer(other) && !is_another;
        !self.is_recorded() || (is_decision && (lacks_decision || logs_a_span)) || self.complements(other) || overlaps
    }

    /// Whether a second instrumentation recorded the same execution, where one of the two has no call id.
    fn is_seen_again_as(&self, other: &Self) -> bool {
        self.arguments_hash.is_some()
            && (self.arguments_hash, self.tool) == (other.arguments_hash, other.tool)
            && (self.call_id.is_none() || other.call_id.is_none())
            && (self.has_span && other.has_span)
            && (other.record.start < self.record.end && self.record.start < other.record.end)
            && self.records().all(|record| record.facts.dialect != other.record.facts.dialect)
    }

    /// Whether this is only a decision with no call id, and `other` is its result, which has none either.
    fn is_decision_on(&self, other: &Self) -> bool {
        !self.is_recorded()
            && other.is_recorded()
            && (self.call_id, other.call_id) == (None, None)
            && (self.tool, self.is_denied()) == (other.tool, other.is_denied())
    }
}

fn identity(record: &Evidence) -> (Option<Hash>, Option<&str>) {
    match (&record.facts.execution, &record.facts.policy) {
        (Some(execution), _) => (execution.call_id, execution.tool.as_deref()),
        (None, Some(policy)) => (policy.call_id, policy.tool.as_deref()),
        (None, None) => (None, None),
    }
}

/// Gives the executions in the order that they start.
pub fn gather<'a>(tree: &Tree<'a>) -> Vec<Executed<'a>> {
    let is_part = |node: &Node| match node.record.facts.role {
        Role::Tool => node.record.facts.execution.is_some() || node.record.facts.policy.is_some(),
        _ => node.record.facts.policy.as_ref().is_some_and(|policy| policy.call_id.is_some() || node.tool.is_some()),
    };
    let mut parts: Vec<usize> = (0..tree.nodes.len()).filter(|&at| is_part(&tree.nodes[at])).collect();
    // Outer spans come first, since a server's clock may run behind its client's.
    parts
        .sort_by_key(|&at| std::iter::successors(tree.nodes[at].tool, |&outer| tree.nodes[outer].tool).take(8).count());

    let mut all: Vec<Executed<'a>> = Vec::with_capacity(parts.len());
    let mut of_node = vec![None; tree.nodes.len()];
    let mut latest_with_id: HashMap<(Option<usize>, Hash), usize> = HashMap::default();
    for at in parts {
        let node = &tree.nodes[at];
        let part = Executed::new(all.len(), at, node.record);
        let key = part.call_id.map(|call_id| (node.owner, call_id));
        let outer: Option<usize> = node.tool.and_then(|outer| of_node[outer]);
        let is_beside = |known: &Executed| tree.nodes[known.node].owner == node.owner && known.is_seen_again_as(&part);
        let mut recent = (0..all.len()).rev().take(SIDE_BY_SIDE);
        let same = outer
            .filter(|&outer| all[outer].has_layer(&part))
            .or_else(|| latest_with_id.get(&key?).copied().filter(|&known| all[known].is_repeated_by(&part)))
            .or_else(|| recent.find(|&known| all[known].is_decision_on(&part) || is_beside(&all[known])));
        let place = same.unwrap_or(all.len());
        match same {
            Some(same) => all[same].absorb(part),
            None => {
                let inside = outer.filter(|&outer| node.record.start <= all[outer].record.end);
                all.push(Executed { inside, ..part });
            }
        }
        of_node[at] = Some(place);
        latest_with_id.extend(key.map(|key| (key, place)));
    }
    all.retain(|executed| (executed.call_id.is_some() || executed.tool.is_some()) && !tree.ends_the_run(executed.tool));
    all.sort_by_key(|executed| executed.node);
    place_nested(&mut all);
    mark_replays(&mut all, tree);
    all
}

/// Finds the outer call of each nested call that is known only from a log record. It is the call that was running when
/// the nested one ended.
fn place_nested(all: &mut [Executed]) {
    let is_nested = |executed: &Executed| executed.parts().any(|part| part.nested);
    if !all.iter().any(is_nested) {
        return;
    }
    let outers: Vec<_> = all.iter().filter(|one| !is_nested(one)).map(|one| (one.record, one.number)).collect();
    for inner in all.iter_mut().filter(|executed| is_nested(executed) && executed.inside.is_none()) {
        let ended = inner.record.end;
        let started = &outers[..outers.partition_point(|(outer, _)| outer.start <= ended)];
        inner.inside =
            started.iter().rev().take(SIDE_BY_SIDE).find(|(outer, _)| ended <= outer.end).map(|outer| outer.1);
    }
}

/// Marks the executions that replay an earlier one. Some models give every call the same id, so a repeated id counts
/// only where the run's ids tell its calls apart, or where the agent was started anew.
fn mark_replays(all: &mut [Executed], tree: &Tree) {
    let mut firsts: HashMap<_, usize> = HashMap::default();
    let mut repeats = Vec::new();
    for (at, executed) in all.iter().enumerate() {
        let Some(call_id) = executed.call_id else { continue };
        let first = *firsts.entry((call_id, tree.nodes[executed.node].agent)).or_insert(at);
        if (all[first].tool, all[first].arguments_hash) != (executed.tool, executed.arguments_hash) {
            return;
        }
        repeats.extend((first != at).then_some((first, at)));
    }
    let ending = |executed: &Executed| {
        let facts = &executed.record.facts;
        (facts.failure.is_some(), facts.paused, facts.execution.as_ref().and_then(|part| part.result.hash))
    };
    for (first, at) in repeats {
        let started_anew = tree.nodes[all[first].node].attempt() != tree.nodes[all[at].node].attempt();
        all[at].is_replay = (firsts.len() > 1 || started_anew) && ending(&all[first]) == ending(&all[at]);
    }
}
