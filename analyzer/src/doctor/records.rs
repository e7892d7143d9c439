//! Counts each service's spans and log records by how they were read.

use std::collections::BTreeMap;

use arrow::array::AsArray;
use callgauge_derive::frameworks::Framework;
use callgauge_model::{Attribute, BodyState, Facts, Origin, Role};
use foldhash::HashMap;
use futures::TryStreamExt;
use serde::Serialize;

use super::mapping::LookAlikes;
use crate::{Engine, Filter, Result};

#[derive(Default, Serialize)]
pub struct RecordCounts {
    pub total: u64,
    /// How many records each dialect read.
    pub dialects: BTreeMap<String, u64>,
    /// How many agent, model and tool records there are of each framework.
    #[serde(skip)]
    pub(super) frameworks: BTreeMap<&'static str, u64>,
    /// How many records look like agent telemetry, and were kept without being understood.
    pub unreadable: u64,
    pub with_dropped: u64,
    pub with_cut_body: u64,
    /// How often each attribute was stored as a hash.
    pub hashed_keys: BTreeMap<String, u64>,
    #[serde(skip)]
    pub(super) shows: Shows,
    #[serde(skip)]
    pub(super) look_alikes: LookAlikes,
}

/// What at least one of a service's records has.
#[derive(Default)]
pub(super) struct Shows {
    pub execution: bool,
    pub arguments: bool,
    /// A tool's result, or the reply to the model.
    pub result: bool,
    pub model_output: bool,
    /// A marker such as `__REDACTED__` in place of a body.
    pub withheld_body: bool,
    /// A model's span with no span around it.
    pub lone_model_span: bool,
}

impl RecordCounts {
    pub(super) fn main_framework(&self) -> Option<&'static str> {
        self.frameworks.iter().max_by_key(|(_, records)| **records).map(|(name, _)| *name)
    }

    fn add(&mut self, origin: &Origin, name: &str, is_root_span: bool, facts: &Facts) {
        self.total += 1;
        self.unreadable += u64::from(facts.unreadable);
        self.with_dropped += u64::from(facts.dropped > 0);
        let (model, tool) = (facts.model.as_deref(), facts.execution.as_deref());
        let inputs = [model.map(|turn| turn.input), tool.map(|call| call.arguments.state)];
        let output = model.map(|turn| turn.output);
        // A result that says it was cut, or that has only a size, is the tool's or the agent's doing and no setting's.
        let has = |state| inputs.contains(&Some(state)) || output == Some(state);
        self.with_cut_body += u64::from(has(BodyState::Cut));
        self.shows.execution |= tool.is_some();
        let mut arguments = facts.requests.iter().map(|call| &call.arguments).chain(tool.map(|call| &call.arguments));
        self.shows.arguments |= arguments.any(|arguments| arguments.hash.is_some());
        let mut results = facts.replies.iter().map(|reply| &reply.result).chain(tool.map(|call| &call.result));
        self.shows.result |= results.any(|result| result.hash.is_some());
        self.shows.model_output |= output == Some(BodyState::Present);
        self.shows.withheld_body |= has(BodyState::Withheld)
            || tool.is_some_and(|call| call.result.state == BodyState::Withheld && call.result.bytes == 0);
        self.shows.lone_model_span |= is_root_span && facts.role == Role::Model;
        if facts.role == Role::Other && facts.dialect.is_empty() {
            self.look_alikes.add(name, facts);
        }
        if !facts.dialect.is_empty() {
            count(&mut self.dialects, &facts.dialect);
        }
        if matches!(facts.role, Role::Agent | Role::Model | Role::Tool) {
            *self.frameworks.entry(Framework::of(&facts.dialect, origin.scope.as_deref()).name).or_default() += 1;
        }
        let hashed = facts.attributes.iter().chain(&origin.attributes).filter(|attribute| attribute.hash.is_some());
        hashed.for_each(|Attribute { key, .. }| count(&mut self.hashed_keys, key));
    }
}

fn count(counts: &mut BTreeMap<String, u64>, name: &str) {
    match counts.get_mut(name) {
        Some(count) => *count += 1,
        None => drop(counts.insert(name.into(), 1)),
    }
}

/// Counts the records of each service. Records that belong to no run count too, so only the filters on time and sender apply.
pub(super) async fn by_service(engine: &Engine, filter: &Filter) -> Result<BTreeMap<Option<String>, RecordCounts>> {
    let period = Filter { since: filter.since, until: filter.until, ..Filter::default() }.on_runs();
    let rows = "SELECT *, time AS run_time FROM internal.evidence WHERE source <> 'label'";
    let columns = "origin, facts, arrow_cast(name, 'Utf8View'), source = 'span' AND parent_span_id IS NULL";
    let mut batches = engine.stream(&format!("SELECT {columns} FROM ({rows}) WHERE {period}")).await?.batches;
    let mut origins: HashMap<Vec<u8>, Origin> = HashMap::default();
    let mut services: HashMap<_, RecordCounts> = HashMap::default();
    while let Some(batch) = batches.try_next().await? {
        let column = |place: usize| batch.column(place).as_binary_view().iter().map(Option::unwrap_or_default);
        let (names, are_roots) = (batch.column(2).as_string_view(), batch.column(3).as_boolean());
        for (row, (origin, facts)) in column(0).zip(column(1)).enumerate() {
            if !origins.contains_key(origin) {
                origins.insert(origin.into(), callgauge_store::decode_origin(origin)?);
            }
            let origin = &origins[origin];
            if filter.admits_sender(origin) {
                let counts = services.entry(origin.service.clone()).or_default();
                counts.add(origin, names.value(row), are_roots.value(row), &callgauge_store::decode_facts(facts)?);
            }
        }
    }
    Ok(services.into_iter().map(|(service, counts)| (service.map(|name| name.to_string()), counts)).collect())
}
