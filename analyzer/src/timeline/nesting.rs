//! Which sub-agent each call of a run belongs to, and what started that sub-agent.

use std::collections::HashMap;

use callgauge_derive::assemble::Run;
use callgauge_model::{Evidence, SpanId, TraceId};
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

/// How many spans above a sub-agent are looked at. It also ends a circle of parents.
const MOST_ANCESTORS: usize = 256;
/// Sub-agents that lie deeper are shown side by side.
const DEEPEST: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct SubAgent {
    /// From 1, in the order of their first calls.
    pub number: usize,
    /// The `seq` of the call that it worked for, where the spans show one.
    pub started_by: Option<u32>,
}

/// For each scope of the run's calls but its own, the sub-agents from the outermost to that one.
pub fn sub_agents(run: &Run<'_>) -> HashMap<usize, Vec<SubAgent>> {
    let id = |record: &Evidence| -> (TraceId, SpanId) { (record.trace_id, record.span_id) };
    let scopes = run.calls.iter().map(|call| call.scope).filter(|scope| *scope > 0).unique().collect_vec();
    let places: HashMap<_, _> = run.evidence.iter().enumerate().map(|(place, record)| (id(record), place)).collect();
    let executed = run.calls.iter().filter(|call| call.executed);
    let calls: HashMap<_, _> = executed.map(|call| (id(call.record), call)).collect();
    let numbers: HashMap<_, _> = scopes.iter().copied().zip(1..).collect();

    // A scope is one more than the place of the record that the sub-agent starts with.
    let lineage = |scope: usize| {
        let parent = |place: &usize| {
            let record = run.evidence[*place];
            places.get(&(record.trace_id, record.parent_span_id?)).copied()
        };
        std::iter::successors(Some(scope - 1), parent).take(MOST_ANCESTORS).unique()
    };
    let sub_agent = |scope: usize| {
        let number = *numbers.get(&scope)?;
        let mut above = lineage(scope).filter_map(|place| calls.get(&id(run.evidence[place])));
        Some(SubAgent { number, started_by: above.find(|call| call.scope != scope).map(|call| call.seq) })
    };
    let described: HashMap<_, _> = scopes.iter().filter_map(|scope| Some((*scope, sub_agent(*scope)?))).collect();
    let path = |scope: &usize| {
        let mut path = lineage(*scope).filter_map(|place| described.get(&(place + 1)).cloned()).collect_vec();
        path.reverse();
        path.drain(path.len().min(DEEPEST) - 1..path.len() - 1);
        (*scope, path)
    };
    scopes.iter().map(path).collect()
}
