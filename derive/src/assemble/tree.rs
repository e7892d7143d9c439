//! A run's records in time order, each with what it lies inside.

use callgauge_model::{Catalog, Evidence, Hash, Role, Source, Toolset, TraceId};
use foldhash::{HashMap, HashSet};

pub struct Tree<'a> {
    /// The nodes, sorted by start time. A parent comes before a child that starts with it.
    pub nodes: Vec<Node<'a>>,
    /// Whether a span below the top names a parent that is missing.
    pub has_orphans: bool,
    /// Some tool's execution is recorded. That of an injected fault does not count, since a proxy records no others.
    pub has_executions: bool,
    /// Each set of tools offered anywhere in the run.
    pub toolsets: Vec<&'a Toolset>,
    ending_tools: HashSet<&'a str>,
}

/// A record with its surroundings. The fields that hold a `usize` are places in [`Tree::nodes`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub record: &'a Evidence,
    pub parent: Option<usize>,
    pub depth: u32,
    /// The nearest named agent, this record included.
    pub agent: Option<&'a str>,
    pub principal: Option<Hash>,
    pub offered: Option<&'a Toolset>,
    pub fault_injected: bool,
    /// The node that stands for the record's agent: a sub-agent's span or first record, or a tool span that calls a
    /// model itself. It is `None` for the run's own agent.
    pub owner: Option<usize>,
    /// The nearest agent span, this record included.
    agent_span: Option<usize>,
    /// The nearest step, model span and tool span around the record, within its agent.
    pub step: Option<usize>,
    pub model: Option<usize>,
    pub tool: Option<usize>,
    pub holds: Work,
    /// Whether this is a model span with another inside it. It then only describes the inner one's response.
    pub wraps_model: bool,
}

impl Node<'_> {
    /// The number of the record's agent, which is 0 for the run's own.
    pub fn scope(&self) -> usize {
        self.owner.map_or(0, |owner| owner + 1)
    }

    /// A key that differs each time that an agent was started, as it is for each replay of a durable workflow.
    pub fn attempt(&self) -> (Option<TraceId>, Option<usize>) {
        ((!self.record.facts.untraced).then_some(self.record.trace_id), self.agent_span)
    }
}

/// The first node and the name of each sub-agent that has an id.
type SubAgents<'a> = HashMap<Hash, (usize, Option<&'a str>)>;

/// What lies in a span, the span itself included.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Work {
    /// Model spans with no other inside them.
    pub responses: u32,
    pub tools: u32,
    pub requests: u32,
}

impl<'a> Tree<'a> {
    /// Builds the tree. `records` must be sorted by trace id and span id.
    pub fn new(records: &[&'a Evidence], catalog: &'a Catalog) -> Self {
        let find_parent = |row: &Evidence| {
            let wanted = (row.trace_id, row.parent_span_id?);
            records.binary_search_by_key(&wanted, |row| (row.trace_id, row.span_id)).ok()
        };
        let mut parents: Vec<_> = records.iter().map(|row| find_parent(row)).collect();
        let depths = depths(&mut parents);
        let mut by_time: Vec<usize> = (0..records.len()).collect();
        by_time.sort_unstable_by_key(|&at| (records[at].start, depths[at], records[at].end, at));
        let mut places = vec![0; records.len()];
        by_time.iter().enumerate().for_each(|(place, &at)| places[at] = place);

        let node = |&at: &usize| {
            let facts = &records[at].facts;
            Node {
                record: records[at],
                parent: parents[at].map(|parent| places[parent]),
                depth: depths[at],
                agent: facts.agent.as_deref(),
                principal: facts.principal,
                offered: facts.offered.and_then(|hash| catalog.toolsets.get(&hash)),
                fault_injected: facts.fault_injected,
                owner: None,
                agent_span: None,
                step: None,
                model: None,
                tool: None,
                holds: Work::default(),
                wraps_model: false,
            }
        };
        let nodes: Vec<_> = by_time.iter().map(node).collect();
        let mut toolsets: Vec<_> = nodes.iter().filter_map(|node| node.offered).collect();
        toolsets.sort_by_key(|toolset| toolset.hash);
        toolsets.dedup_by_key(|toolset| toolset.hash);
        let is_orphan = |node: &&Node| node.parent.is_none() && node.record.parent_span_id.is_some();
        // The top span's parent may be a caller that exports elsewhere.
        let has_orphans = nodes.iter().skip(1).filter(is_orphan).any(|node| node.record.source == Source::Span);
        let has_executions = records.iter().any(|row| row.facts.execution.is_some() && !row.facts.fault_injected);

        let ending_tools = records.iter().flat_map(|row| &row.facts.ending_tools).map(|tool| tool.as_str()).collect();

        let sub_agents = sub_agents(&nodes);
        let mut tree = Self { nodes, has_orphans, has_executions, toolsets, ending_tools };
        let mut top_down: Vec<usize> = (0..records.len()).collect();
        top_down.sort_by_key(|&at| tree.nodes[at].depth);
        top_down.iter().rev().for_each(|&at| tree.count_work(at));
        top_down.iter().for_each(|&at| tree.inherit(at, &sub_agents));
        tree
    }

    /// Whether a record of the run names this tool as the framework's way to end it.
    pub fn ends_the_run(&self, tool: Option<&str>) -> bool {
        tool.is_some_and(|tool| self.ending_tools.contains(tool))
    }

    /// Adds a node's work to its parent's. Its children must have been counted before.
    fn count_work(&mut self, at: usize) {
        let Node { record, parent, mut holds, .. } = self.nodes[at];
        holds.responses += u32::from(is_model_span(record) && holds.responses == 0);
        holds.tools += u32::from(record.facts.execution.is_some());
        holds.requests += record.facts.requests.len() as u32;
        self.nodes[at].holds = holds;
        if let Some(parent) = parent {
            let total = &mut self.nodes[parent].holds;
            total.responses += holds.responses;
            total.tools += holds.tools;
            total.requests += holds.requests;
        }
    }

    /// Gives a node what it takes from its parent, which must have had its turn before.
    fn inherit(&mut self, at: usize, sub_agents: &SubAgents<'a>) {
        let mut node = self.nodes[at];
        let mut is_agent = node.record.facts.role == Role::Agent;
        if let Some((above, parent)) = node.parent.map(|above| (above, self.nodes[above])) {
            let nearest = |role, inherited| if parent.record.facts.role == role { Some(above) } else { inherited };
            // A graph shows that an agent starts only by the name changing.
            is_agent |= node.record.facts.role == Role::Step && node.agent.is_some() && node.agent != parent.agent;
            node.agent = node.agent.or(parent.agent);
            node.principal = node.principal.or(parent.principal);
            node.fault_injected |= parent.fault_injected && parent.record.facts.role == Role::Tool;
            (node.owner, node.agent_span) = (parent.owner, parent.agent_span);
            node.step = nearest(Role::Step, parent.step);
            node.model = nearest(Role::Model, parent.model);
            node.tool = nearest(Role::Tool, parent.tool);

            let is_sub_agent = is_agent && node.agent_span.is_some_and(|outer| self.is_sub_agent(at, outer));
            // A model that a tool calls is not the agent's next turn.
            let is_tools_own = parent.record.facts.role == Role::Tool && parent.holds.responses > 0;
            if is_sub_agent || (is_tools_own && node.record.facts.role != Role::Tool) {
                node.owner = Some(if is_sub_agent { at } else { above });
                (node.step, node.model, node.tool) = (None, None, None);
            } else {
                node.offered = node.offered.or(parent.offered);
            }
        }
        if let Some(&(first, name)) = node.record.facts.agent_id.and_then(|id| sub_agents.get(&id)) {
            if node.owner != Some(first) {
                (node.owner, node.step, node.model, node.tool) = (Some(first), None, None, None);
            }
            node.agent = name.or(node.agent);
        }
        if is_agent {
            node.agent_span = Some(at);
        }
        if let Some(outer) = node.model.filter(|_| is_model_span(node.record)) {
            self.nodes[outer].wraps_model = true;
        }
        self.nodes[at] = node;
    }

    fn is_sub_agent(&self, at: usize, outer: usize) -> bool {
        let (own, all) = (self.nodes[at].holds, self.nodes[outer].holds);
        let is_only_a_wrapper = (own.responses, own.tools) == (all.responses, all.tools);
        let is_model_step = own.responses == 1 && own.tools == 0 && own.requests > 0;
        let is_tool_step = own.responses == 0 && all.responses > 0;
        !is_only_a_wrapper && !is_model_step && !is_tool_step
    }
}

/// Finds the sub-agents by their ids. The agent that acts first is the run's own, and each other id is a sub-agent's.
fn sub_agents<'a>(nodes: &[Node<'a>]) -> SubAgents<'a> {
    let acts = |node: &&Node| matches!(node.record.facts.role, Role::Agent | Role::Model | Role::Tool);
    let own = nodes.iter().find(acts).and_then(|node| node.record.facts.agent_id);
    let mut sub_agents = SubAgents::default();
    for (at, node) in nodes.iter().enumerate() {
        if let Some(id) = node.record.facts.agent_id.filter(|id| Some(*id) != own) {
            let (_, name) = sub_agents.entry(id).or_insert((at, None));
            *name = name.or(node.agent);
        }
    }
    sub_agents
}

fn is_model_span(record: &Evidence) -> bool {
    record.facts.role == Role::Model && record.source == Source::Span
}

/// How many ancestors each node has. A cycle of parents, which only a broken sender makes, is cut.
fn depths(parents: &mut [Option<usize>]) -> Vec<u32> {
    const UNSEEN: u32 = u32::MAX;
    const ON_PATH: u32 = u32::MAX - 1;
    let mut depths = vec![UNSEEN; parents.len()];
    let mut path = Vec::new();
    for start in 0..parents.len() {
        let mut next = Some(start);
        while let Some(at) = next.filter(|&at| depths[at] == UNSEEN) {
            depths[at] = ON_PATH;
            path.push(at);
            parents[at] = parents[at].filter(|&parent| depths[parent] != ON_PATH);
            next = parents[at];
        }
        while let Some(at) = path.pop() {
            depths[at] = parents[at].map_or(0, |parent| depths[parent] + 1);
        }
    }
    depths
}
