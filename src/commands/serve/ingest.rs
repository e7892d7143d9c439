//! The half of a server that writes: for each store a collector, its routes and its upkeep.

use std::path::PathBuf;
use std::sync::Arc;

use callgauge_collector::receive::Receiver;
use callgauge_store::{Member, Store, Stores};
use callgauge_web::api::Api;
use prometheus_client::registry::Registry;
use tokio_util::sync::DropGuard;

use super::access::Routes;
use super::collectors::Collectors;
use super::labels;
use super::own_traces::OwnTraces;
use super::upkeep::Upkeep;
use crate::context::Context;

/// The plain routes write to the first store.
#[derive(Default)]
pub struct Ingest {
    pub otlp: Routes,
    pub labels: Routes,
    /// The first store's receiver, which also answers the requests that are turned away.
    pub receiver: Option<Arc<Receiver>>,
    /// The handles that labels are written through.
    pub labelled: Vec<Store>,
    /// The stores are looked after until these are dropped.
    pub upkeep: Vec<DropGuard>,
}

impl Ingest {
    /// `tools` go to the first store alone. `api_of` gives the API that reads one store and no other.
    pub async fn start(
        context: &Context,
        stores: &Stores,
        tools: &[PathBuf],
        api_of: impl Fn(Option<&str>) -> Arc<Api>,
        traces: &OwnTraces,
        registry: &mut Registry,
    ) -> anyhow::Result<Self> {
        let (mut ingest, upkeep) = (Self::default(), Upkeep::new(traces.clone(), registry));
        for (place, Member { team, store, .. }) in stores.members().iter().enumerate() {
            let context = context.for_store(team.as_deref())?;
            let collectors = Collectors::start(&context, store, if place == 0 { tools } else { &[] }).await?;
            let collector = collectors.current();
            let receiver = match &ingest.receiver {
                Some(first) => first.for_store(collector.clone(), store.writer()),
                None => Receiver::start(collector.clone(), store.writer(), &context.config.limits, registry)?,
            };
            // A shared write runs on the threads of its first caller, so labels get a writer of their own.
            let labelled = context.store().await?;
            let labels = api_of(team.as_deref()).writing(labels::labeller(collector, labelled.clone()));
            let made = [traces.around_otlp(receiver.router()), traces.around_api(labels)];
            for (routes, own) in [&mut ingest.otlp, &mut ingest.labels].into_iter().zip(made) {
                routes.teams.0.extend(team.as_deref().map(|team| (team.to_owned(), own.clone())));
                if place == 0 {
                    routes.plain = own;
                }
            }
            ingest.receiver.get_or_insert(receiver);
            ingest.labelled.push(labelled);
            ingest.upkeep.push(upkeep.start(store.clone(), collectors)?);
        }
        Ok(ingest)
    }
}
