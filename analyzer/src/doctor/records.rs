//! Counts each service's spans and log records by how they were read.

use std::collections::BTreeMap;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use callgauge_derive::frameworks::Framework;
use callgauge_model::Origin;
use futures::TryStreamExt;
use serde::Serialize;

use super::mapping::LookAlikes;
use crate::roll_ups::traits::{Shows, Traits};
use crate::{Engine, Error, Filter, Result};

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

impl RecordCounts {
    pub(super) fn main_framework(&self) -> Option<&'static str> {
        self.frameworks.iter().max_by_key(|(_, records)| **records).map(|(name, _)| *name)
    }

    fn add(&mut self, origin: &Origin, traits: &Traits<'_>, records: u64) {
        let those = |holds: bool| u64::from(holds) * records;
        self.total += records;
        self.unreadable += those(traits.unreadable);
        self.with_dropped += those(traits.has_dropped);
        self.with_cut_body += those(traits.has_cut_body);
        self.shows.add(&traits.shows);
        if let Some((name, keys)) = &traits.unread {
            self.look_alikes.add(name, keys, records);
        }
        if !traits.dialect.is_empty() {
            *self.dialects.entry(traits.dialect.to_string()).or_default() += records;
        }
        if traits.is_of_an_agent {
            *self.frameworks.entry(Framework::of(&traits.dialect, origin.scope.as_deref()).name).or_default() +=
                records;
        }
        let of_origin = origin.attributes.iter().filter(|attribute| attribute.hash.is_some());
        for key in traits.hashed_keys.iter().map(|key| &**key).chain(of_origin.map(|attribute| attribute.key.as_str()))
        {
            *self.hashed_keys.entry(key.to_owned()).or_default() += records;
        }
    }
}

/// Counts the records of each service. Records that belong to no run count too, so only the filters on time and sender apply.
pub(super) async fn by_service(engine: &Engine, filter: &Filter) -> Result<BTreeMap<Option<String>, RecordCounts>> {
    let period = Filter { since: filter.since, until: filter.until, ..Filter::default() }.on_runs();
    let sql = format!(
        "SELECT origin, _traits, sum(_rows) FROM rolled.evidence WHERE _traits IS NOT NULL AND {period} GROUP BY 1, 2"
    );
    let mut batches = engine.stream(&sql).await?.batches;
    let mut services = BTreeMap::<_, RecordCounts>::new();
    while let Some(batch) = batches.try_next().await? {
        let (origins, traits) = (batch.column(0).as_binary_view(), batch.column(1).as_string_view());
        for (row, &records) in batch.column(2).as_primitive::<Int64Type>().values().iter().enumerate() {
            let origin = callgauge_store::decode_origin(origins.value(row))?;
            if filter.admits_sender(&origin) {
                let traits = serde_json::from_str(traits.value(row)).map_err(Error::failed)?;
                let counts = services.entry(origin.service.as_ref().map(|name| name.to_string())).or_default();
                counts.add(&origin, &traits, records as u64);
            }
        }
    }
    Ok(services)
}
