//! Counts each service's spans and log records by how they were read.

use std::collections::BTreeMap;

use arrow::array::AsArray;
use callgauge_model::{Attribute, BodyState, Facts, Origin, Role};
use foldhash::HashMap;
use futures::TryStreamExt;
use serde::Serialize;

use crate::{Engine, Filter, Result};
use callgauge_derive::frameworks::Framework;

#[derive(Default, Serialize)]
pub struct Census {
    pub total: u64,
    /// By the dialect that read them.
    pub dialects: BTreeMap<String, u64>,
    /// Agent, model and tool records, by the framework whose switches apply.
    #[serde(skip)]
    pub(super) frameworks: BTreeMap<&'static str, u64>,
    /// They look like agent telemetry, and were kept without being understood.
    pub unreadable: u64,
    pub with_dropped: u64,
    pub with_cut_body: u64,
    /// How often each attribute was stored as a hash.
    pub hashed_keys: BTreeMap<String, u64>,
}

impl Census {
    pub(super) fn main_framework(&self) -> Option<&'static str> {
        self.frameworks.iter().max_by_key(|(_, records)| **records).map(|(name, _)| *name)
    }

    fn add(&mut self, origin: &Origin, facts: &Facts) {
        self.total += 1;
        self.unreadable += u64::from(facts.unreadable);
        self.with_dropped += u64::from(facts.dropped > 0);
        let of_model = facts.model.iter().flat_map(|turn| [turn.input, turn.output]);
        let of_tool = facts.execution.iter().flat_map(|call| [call.arguments.state, call.result.state]);
        self.with_cut_body += u64::from(of_model.chain(of_tool).any(|state| state == BodyState::Cut));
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

/// By service. Records that belong to no run count too, so only the filters on time and sender apply.
pub(super) async fn take(engine: &Engine, filter: &Filter) -> Result<BTreeMap<Option<String>, Census>> {
    let period = Filter { since: filter.since, until: filter.until, ..Filter::default() }.on_runs();
    let rows = "SELECT origin, facts, time AS run_time FROM internal.evidence WHERE source <> 'label'";
    let mut batches = engine.stream(&format!("SELECT origin, facts FROM ({rows}) WHERE {period}")).await?.batches;
    let mut origins: HashMap<Vec<u8>, Origin> = HashMap::default();
    let mut services: HashMap<_, Census> = HashMap::default();
    while let Some(batch) = batches.try_next().await? {
        let column = |place: usize| batch.column(place).as_binary_view().iter().map(Option::unwrap_or_default);
        for (origin, facts) in column(0).zip(column(1)) {
            if !origins.contains_key(origin) {
                origins.insert(origin.into(), callgauge_store::decode_origin(origin)?);
            }
            let origin = &origins[origin];
            if filter.admits_sender(origin) {
                services.entry(origin.service.clone()).or_default().add(origin, &callgauge_store::decode_facts(facts)?);
            }
        }
    }
    Ok(services.into_iter().map(|(service, census)| (service.map(|name| name.to_string()), census)).collect())
}
