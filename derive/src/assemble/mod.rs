//! From the evidence of a run to its calls: a pure function, whatever the order in which the evidence arrived.
//!
//! 1. [`tree`] gives each record its surroundings.
//! 2. [`responses`] and [`executions`] merge what was recorded twice.
//! 3. [`matching`] and [`replies`] tie them into the [`parts`] of each call.
//! 4. [`verdict`] judges each call alone, and [`recovery`] judges the calls in sequence.

mod copies;
mod executions;
mod ground_truth;
mod matching;
mod model;
mod order;
mod parts;
mod recovery;
mod replies;
mod requests;
mod responses;
mod tree;
mod turn;
mod verdict;

use std::time::Duration;

use callgauge_model::{AnchorKind, Catalog, Evidence, Group, ModelTurn, Role, Source, Status, Time};
use compact_str::CompactString;
use itertools::Itertools;
pub use model::*;
use order::Order;
use tree::{Node, Tree};

/// How long a run whose root span is missing waits for more.
pub const OPEN_FOR: Duration = Duration::from_secs(5 * 60);

/// The group's run, unless nothing in it is an agent's work.
pub fn assemble<'a>(group: &'a Group, catalog: &'a Catalog, now: Time) -> Option<Run<'a>> {
    let (labels, records): (Vec<_>, Vec<_>) = group.evidence.iter().partition(|row| row.source == Source::Label);
    let mut run = run(group, &records, catalog, now)?;
    ground_truth::apply(&mut run, &group.name, &labels, catalog);
    Some(run)
}

fn run_id(group: &Group, records: &[&Evidence]) -> CompactString {
    // A session id that only one record has ties nothing together.
    let is_lone = group.anchor.kind == AnchorKind::Session
        && group.anchor.id.as_deref() == Some(&group.name)
        && !(group.shares_traces || group.cut_short || records[0].facts.untraced)
        && records.iter().filter(|row| row.anchor == group.anchor).count() < 2;
    if is_lone { records[0].trace_id.hex().as_str().into() } else { group.name.clone() }
}

fn extent(records: &[&Evidence]) -> (Time, Time) {
    let start = records.iter().map(|row| row.start).min();
    let end = records.iter().map(|row| row.end.max(row.start)).max().unwrap_or_default();
    (start.unwrap_or(end), end)
}

fn run<'a>(group: &Group, records: &[&'a Evidence], catalog: &'a Catalog, now: Time) -> Option<Run<'a>> {
    let mut tree = Tree::new(records, catalog);
    let evidence: Vec<_> = tree.nodes.iter().map(|node| node.record).collect();
    let with_role = |roles: &[Role]| evidence.iter().copied().find(|row| roles.contains(&row.facts.role));
    let agents_own = with_role(&[Role::Agent, Role::Model]);
    let (turns, inputs) = responses::gather(&mut tree);
    let parts = matching::tie(&Order::new(&tree, &turns), executions::gather(&tree), &inputs);
    let leading = agents_own.or_else(|| with_role(&[Role::Tool]).filter(|_| !parts.is_empty()))?;

    let (start, end) = extent(records);
    // A job's own span is its root, where the span of its batch lies in another group.
    let tops_a_job = |row: &Evidence| {
        let parent = row.parent_span_id.map(|parent| (row.trace_id, parent));
        (group.shares_traces
            && group.anchor.kind == AnchorKind::Run
            && !matches!(row.facts.role, Role::Model | Role::Tool))
            && parent.is_some_and(|id| records.binary_search_by_key(&id, |row| (row.trace_id, row.span_id)).is_err())
    };
    let is_root = |row: &&Evidence| row.source == Source::Span && (row.parent_span_id.is_none() || tops_a_job(row));
    let lacks_root = records.chunk_by(|a, b| a.trace_id == b.trace_id).any(|trace| !trace.iter().any(is_root));
    // In a session that only the server's side reports, the missing parents are the client's spans.
    let is_served_session = leading.facts.is_served_call() && group.anchor.kind == AnchorKind::Session;
    let open_until = Some(end.plus(OPEN_FOR)).filter(|closes| lacks_root && !is_served_session && now < *closes);
    let runs_root = |row: &&Evidence| {
        is_root(row) && row.facts.agent_id.is_none() && !matches!(row.facts.role, Role::Tool | Role::Protocol)
    };

    let mut calls = verdict::judge(&tree, &turns, &parts, catalog);
    let responses: Vec<_> = turns.into_iter().map(|turn| turn.response).collect();
    // All that a stateless MCP server sees of a run is one call, perhaps inside its own HTTP span.
    let is_mcp_server = leading.facts.is_served_call();
    let is_the_call = |row: &&Evidence| match row.facts.role {
        Role::Tool => true,
        Role::Other => is_mcp_server && row.trace_id == leading.trace_id,
        _ => false,
    };
    let is_lone = calls.len() == 1 && evidence.iter().all(is_the_call);
    recovery::follow(&mut calls, &responses, open_until.is_some() || is_lone || group.cut_short);
    // Under two hash keys, equal arguments differ too.
    if !evidence.iter().map(|row| row.origin.key_id).all_equal() {
        let changed = calls.iter_mut().filter(|call| call.reaction == Some(Reaction::RetriedChanged));
        changed.for_each(|call| call.reaction = Some(Reaction::Retried));
    }

    let first = |fact: fn(&'a Evidence) -> Option<&'a str>| evidence.iter().copied().find_map(fact);
    let is_own = |node: &&Node| node.owner.is_none() || node.record.facts.agent_id.is_none();
    let main_turns = || responses.iter().filter(|response| response.scope == 0).chain(&responses);
    Some(Run {
        id: run_id(group, records),
        head: evidence.iter().copied().find(runs_root).unwrap_or(leading),
        origin: &leading.origin,
        start,
        end,
        agent: tree.nodes.iter().filter(is_own).find_map(|node| node.record.facts.agent.as_deref()),
        model: main_turns().find_map(|response| response.model),
        prompt_hash: main_turns().find_map(|response| response.facts.prompt_hash),
        conversation: first(|row| row.facts.conversation.as_deref()),
        task_id: first(|row| row.facts.task_id.as_deref()),
        principal: evidence.iter().find_map(|row| row.facts.principal),
        open_until,
        completed: evidence.iter().copied().rfind(runs_root).map(|root| root.status != Status::Error),
        success: None,
        label: None,
        selection: None,
        input_tokens: total(&evidence, &responses, |turn| turn.input_tokens, u64::saturating_add),
        output_tokens: total(&evidence, &responses, |turn| turn.output_tokens, u64::saturating_add),
        cost: total(&evidence, &responses, |turn| turn.cost, |a, b| a + b),
        has_gaps: (tree.has_orphans && !group.shares_traces && !is_mcp_server)
            || evidence.iter().any(|row| row.facts.dropped > 0),
        sampling_weight: evidence.iter().filter_map(|row| row.facts.sampling_weight).fold(1.0, f32::max),
        responses,
        calls,
        evidence,
    })
}

/// Sums a quantity over the run's model spans. Agent spans repeat those totals, so they count only where the model
/// spans say nothing.
fn total<T>(
    evidence: &[&Evidence],
    responses: &[Response],
    of: fn(&ModelTurn) -> Option<T>,
    add: fn(T, T) -> T,
) -> Option<T> {
    let with_role = |role| {
        evidence.iter().filter(move |row| row.facts.role == role).filter_map(|row| of(row.facts.model.as_ref()?))
    };
    let from_responses = responses.iter().filter_map(|response| of(&response.facts)).reduce(add);
    from_responses.or_else(|| with_role(Role::Agent).next()).or_else(|| with_role(Role::Other).reduce(add))
}
