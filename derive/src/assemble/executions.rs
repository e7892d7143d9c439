//! One execution of a tool, from however many spans and log records describe it.

use callgauge_model::{Decision, Evidence, Execution, Hash, Policy, Role, Source};
use foldhash::HashMap;

use super::tree::{Node, Tree};

pub struct Executed<'a> {
    /// The place of its outermost record in the tree.
    pub node: usize,
    pub record: &'a Evidence,
    /// Its other records, in time order.
    pub inner: Vec<&'a Evidence>,
    pub call_id: Option<Hash>,
    pub tool: Option<&'a str>,
    pub policy: Option<&'a Policy>,
}

impl<'a> Executed<'a> {
    fn new(node: usize, record: &'a Evidence) -> Self {
        let (call_id, tool) = identity(record);
        Self { node, record, inner: Vec::new(), call_id, tool, policy: record.facts.policy.as_deref() }
    }

    fn absorb(&mut self, node: usize, mut record: &'a Evidence) {
        let (call_id, tool) = identity(record);
        (self.call_id, self.tool) = (self.call_id.or(call_id), self.tool.or(tool));
        self.policy = record.facts.policy.as_deref().or(self.policy);
        if self.record.facts.execution.is_none() && record.facts.execution.is_some() {
            (self.node, self.tool) = (node, tool.or(self.tool));
            std::mem::swap(&mut self.record, &mut record);
        }
        self.inner.push(record);
    }

    pub fn records(&self) -> impl Iterator<Item = &'a Evidence> {
        [self.record].into_iter().chain(self.inner.iter().copied())
    }

    pub fn parts(&self) -> impl Iterator<Item = &'a Execution> {
        self.records().filter_map(|record| record.facts.execution.as_deref())
    }

    pub fn arguments_hash(&self) -> Option<Hash> {
        self.parts().find_map(|part| part.arguments.hash)
    }

    /// False where all that is known is a decision, or where the call was refused.
    pub fn ran(&self) -> bool {
        self.parts().next().is_some() && self.policy.is_none_or(|policy| policy.decision != Decision::Denied)
    }
}

fn identity(record: &Evidence) -> (Option<Hash>, Option<&str>) {
    match (&record.facts.execution, &record.facts.policy) {
        (Some(execution), _) => (execution.call_id, execution.tool.as_deref()),
        (None, Some(policy)) => (policy.call_id, policy.tool.as_deref()),
        (None, None) => (None, None),
    }
}

/// How many executions back one that ran at the same time is looked for.
const SIDE_BY_SIDE: usize = 16;

/// In the order that they start.
pub fn gather<'a>(tree: &Tree<'a>) -> Vec<Executed<'a>> {
    let is_part = |node: &Node| match node.record.facts.role {
        Role::Tool => node.record.facts.execution.is_some() || node.record.facts.policy.is_some(),
        _ => node.record.facts.policy.as_ref().is_some_and(|policy| policy.call_id.is_some() || node.tool.is_some()),
    };
    let mut parts: Vec<usize> = (0..tree.nodes.len()).filter(|&at| is_part(&tree.nodes[at])).collect();
    // Outer spans first: a server's clock may run behind its client's.
    parts
        .sort_by_key(|&at| std::iter::successors(tree.nodes[at].tool, |&outer| tree.nodes[outer].tool).take(8).count());

    let mut all: Vec<Executed<'a>> = Vec::with_capacity(parts.len());
    let mut of_node = vec![None; tree.nodes.len()];
    let mut latest_with_id: HashMap<(Option<usize>, Hash), usize> = HashMap::default();
    for at in parts {
        let node = &tree.nodes[at];
        let key = identity(node.record).0.map(|call_id| (node.owner, call_id));
        let outer =
            node.tool.and_then(|outer| of_node[outer]).filter(|&outer: &usize| is_layer_of(&all[outer], node.record));
        let twin =
            || key.and_then(|key| latest_with_id.get(&key).copied()).filter(|&twin| is_twin(&all[twin], node.record));
        let fits =
            |&known: &usize| is_logged_twin(&all[known], node.record) || follows_decision(&all[known], node.record);
        let without_id = || (0..all.len()).rev().take(SIDE_BY_SIDE).find(fits);
        let place = match outer.or_else(twin).or_else(without_id) {
            Some(place) => {
                all[place].absorb(at, node.record);
                place
            }
            None => {
                all.push(Executed::new(at, node.record));
                all.len() - 1
            }
        };
        of_node[at] = Some(place);
        latest_with_id.extend(key.map(|key| (key, place)));
    }
    all.retain(|executed| executed.call_id.is_some() || executed.tool.is_some());
    all.sort_by_key(|executed| executed.node);
    all
}

/// Whether a record inside a tool span is the same call one layer down.
fn is_layer_of(outer: &Executed, record: &Evidence) -> bool {
    let tool = identity(record).1;
    tool.is_none() || outer.tool.is_none() || tool == outer.tool || record.facts.dialect.as_str() == "mcp"
}

/// Whether a record with the same call id is the same execution.
fn is_twin(known: &Executed, record: &Evidence) -> bool {
    let is_decision = record.facts.execution.is_none();
    let awaits_result = known.parts().next().is_none();
    let lacks_decision = is_decision && known.policy.is_none_or(|policy| policy.decision == Decision::Pending);
    let is_logged_too = record.source != known.record.source
        && known.records().all(|part| part.source != record.source || part.facts.execution.is_none());
    // One instrumentation does not record one call with two sets of arguments.
    let hashes = record.facts.execution.as_ref().and_then(|part| part.arguments.hash).zip(known.arguments_hash());
    let is_another =
        record.origin.scope == known.record.origin.scope && hashes.is_some_and(|(one, other)| one != other);
    let overlaps = record.start < known.record.end && identity(record).1 == known.tool && !is_another;
    awaits_result
        || lacks_decision
        || is_logged_too
        || overlaps
        || (is_decision && record.source == Source::Log && known.record.source == Source::Span)
}

/// Whether a span and a log record, of which one has no call id, are of one tool at one time.
fn is_logged_twin(known: &Executed, record: &Evidence) -> bool {
    let (call_id, tool) = identity(record);
    known.records().all(|part| part.source != record.source)
        && (call_id.is_none() || known.call_id.is_none())
        && (tool, record.trace_id) == (known.tool, known.record.trace_id)
        && record.start <= known.record.end
        && known.record.start <= record.end
}

/// Whether a result with no call id is of a call that only a decision with no id has shown so far.
fn follows_decision(known: &Executed, record: &Evidence) -> bool {
    let is_denied = |policy: Option<&Policy>| policy.is_some_and(|policy| policy.decision == Decision::Denied);
    known.parts().next().is_none()
        && record.facts.execution.is_some()
        && known.call_id.is_none()
        && identity(record) == (None, known.tool)
        && is_denied(known.policy) == is_denied(record.facts.policy.as_deref())
}
