//! The collector that the writing commands share.

use std::path::PathBuf;

use anyhow::Result;
use callgauge_collector::judge::{Collector, Setup};
use callgauge_collector::schema::ToolList;
use callgauge_store::{HashKey, Store};

use super::Context;

impl Context {
    /// A collector with the store's key and definitions. `tools` are the files of the user's catalogue.
    pub async fn collector(&self, store: &Store, tools: &[PathBuf]) -> Result<Collector> {
        self.collector_with(store, tools, &store.hash_key(self.hash_key.as_deref()).await?).await
    }

    /// The same with a given key. It writes nothing.
    pub async fn collector_with(&self, store: &Store, tools: &[PathBuf], key: &HashKey) -> Result<Collector> {
        let tools = tools.iter().map(|path| ToolList::read(path)).collect::<Result<Vec<_>, _>>()?;
        let config = &self.config;
        Ok(Collector::new(Setup {
            privacy: &config.privacy,
            runs: &config.runs,
            evaluators: &config.evaluators,
            plausibility: &config.plausibility,
            failure: &config.failure,
            mapping: &config.mapping,
            key,
            catalog: &*store.catalog().await?,
            tools: &tools,
        })?)
    }
}
