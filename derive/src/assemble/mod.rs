//! From the evidence of a run to its calls: a pure function, whatever the order in which the evidence arrived.
//!
//! [`tree`] gives each record its surroundings, [`responses`] and [`executions`] merge what was recorded twice,
//! [`matching`] ties them into calls, [`verdict`] judges each call alone and [`recovery`] judges them in sequence.

mod executions;
mod ground_truth;
mod matching;
mod model;
mod recovery;
mod responses;
mod tree;
mod verdict;

use std::time::Duration;

use callgauge_model::{AnchorKind, Catalog, Evidence, Group, ModelTurn, Role, Source, Status, Time};
use compact_str::{CompactString, format_compact};
use itertools::Itertools;
pub use model::*;
use tree::Tree;

/// How long a run whose root span is missing waits for more.
pub const OPEN_FOR: Duration = Duration::from_secs(5 * 60);

/// OTLP's `SPAN_KIND_CLIENT`.
const CLIENT_SPAN: u8 = 3;

pub fn assemble<'a>(group: Group<'a>, catalog: &'a Catalog, now: Time) -> Vec<Run<'a>> {
    let (labels, records): (Vec<_>, Vec<_>) = group.evidence.iter().partition(|row| row.source == Source::Label);
    let runs = split(group, records).into_iter().filter_map(|(id, records)| run(id, &records, catalog, now));
    runs.update(|run| ground_truth::apply(run, &labels, catalog)).collect()
}

/// The id and the records of each run in a group.
fn split<'a>(group: Group<'a>, records: Vec<&'a Evidence>) -> Vec<(CompactString, Vec<&'a Evidence>)> {
    let Some(first) = records.first() else { return Vec::new() };
    let sharing = || records.iter().filter(|row| row.anchor == *group.anchor);
    // A session id that only one record has ties nothing together.
    let is_lone = group.anchor.kind == AnchorKind::Session && sharing().count() < 2 && !first.facts.untraced;
    let id = group.anchor.id.as_ref().filter(|_| !is_lone);
    let id = id.map_or_else(|| first.trace_id.hex().as_str().into(), |id| CompactString::new(id.as_str()));
    let gap = sharing().find_map(|row| row.origin.conversation_gap);
    let Some(gap) = gap.filter(|_| group.anchor.kind == AnchorKind::Conversation) else { return vec![(id, records)] };

    let mut traces: Vec<_> =
        records.chunk_by(|a, b| a.trace_id == b.trace_id).map(|rows| (extent(rows), rows)).collect();
    traces.sort_by_key(|(extent, _)| *extent);
    let mut runs: Vec<(CompactString, Vec<&Evidence>)> = Vec::new();
    let mut busy_until = Time::default();
    for ((start, end), rows) in traces {
        match runs.last_mut() {
            Some((_, run)) if start <= busy_until.plus(Duration::from_secs(gap.into())) => run.extend(rows),
            Some(_) => runs.push((format_compact!("{id}~{}", runs.len() + 1), rows.to_vec())),
            None => runs.push((id.clone(), rows.to_vec())),
        }
        busy_until = busy_until.max(end);
    }
    runs.iter_mut().for_each(|(_, rows)| rows.sort_by_key(|row| (row.trace_id, row.span_id)));
    runs
}

fn extent(records: &[&Evidence]) -> (Time, Time) {
    let start = records.iter().map(|row| row.start).filter(|start| start.0 > 0).min();
    let end = records.iter().map(|row| row.end.max(row.start)).max().unwrap_or_default();
    (start.unwrap_or(end), end)
}

fn run<'a>(id: CompactString, records: &[&'a Evidence], catalog: &'a Catalog, now: Time) -> Option<Run<'a>> {
    let tree = Tree::new(records, catalog);
    let evidence: Vec<_> = tree.nodes.iter().map(|node| node.record).collect();
    let with_role = |roles: &[Role]| evidence.iter().copied().find(|row| roles.contains(&row.facts.role));
    let agents_own = with_role(&[Role::Agent, Role::Model]);
    let turns = responses::gather(&tree);
    let drafts = matching::tie(&tree, &turns, executions::gather(&tree));
    let leading = agents_own.or_else(|| with_role(&[Role::Tool]).filter(|_| !drafts.is_empty()))?;

    let (start, end) = extent(records);
    let is_root = |row: &&Evidence| row.source == Source::Span && row.parent_span_id.is_none();
    let lacks_root = records.chunk_by(|a, b| a.trace_id == b.trace_id).any(|trace| !trace.iter().any(is_root));
    let open_until = Some(end.plus(OPEN_FOR)).filter(|closes| lacks_root && now < *closes);
    let runs_root = |row: &&Evidence| is_root(row) && !matches!(row.facts.role, Role::Tool | Role::Protocol);

    let mut calls = verdict::judge(&tree, &turns, &drafts, catalog);
    let responses: Vec<_> = turns.into_iter().map(|turn| turn.response).collect();
    // All that a stateless MCP server sees of a run is one call, perhaps inside its own HTTP span.
    let is_mcp_server = leading.facts.dialect.as_str() == "mcp" && leading.facts.span_kind != CLIENT_SPAN;
    let is_the_call = |row: &&Evidence| match row.facts.role {
        Role::Tool => true,
        Role::Other => is_mcp_server && row.trace_id == leading.trace_id,
        _ => false,
    };
    let is_lone = calls.len() == 1 && evidence.iter().all(is_the_call);
    recovery::follow(&mut calls, &responses, open_until.is_some() || is_lone);
    // Under two hash keys, equal arguments differ too.
    if !evidence.iter().map(|row| row.origin.key_id).all_equal() {
        let changed = calls.iter_mut().filter(|call| call.reaction == Some(Reaction::RetriedChanged));
        changed.for_each(|call| call.reaction = Some(Reaction::Retried));
    }

    let first = |fact: fn(&'a Evidence) -> Option<&'a str>| evidence.iter().copied().find_map(fact);
    let main_turns = || responses.iter().filter(|response| response.scope == 0).chain(&responses);
    Some(Run {
        id,
        head: evidence.iter().copied().find(runs_root).unwrap_or(leading),
        origin: &leading.origin,
        start,
        end,
        agent: first(|row| row.facts.agent.as_deref()),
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
        has_gaps: tree.has_orphans || evidence.iter().any(|row| row.facts.dropped > 0),
        sampling_weight: evidence.iter().filter_map(|row| row.facts.sampling_weight).fold(1.0, f32::max),
        responses,
        calls,
        evidence,
    })
}

/// Agent spans repeat their model spans' totals, so they count only where those say nothing.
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
