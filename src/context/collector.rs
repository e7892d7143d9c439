//! The collector that the writing commands share.

use std::path::PathBuf;

use callgauge_collector::judge::{Collector, Setup};
use callgauge_collector::schema::ToolList;
use callgauge_store::Store;

use super::Context;

impl Context {
    /// A collector with the store's key and definitions. `tools` are the files of the user's catalogue.
    pub async fn collector(&self, store: &Store, tools: &[PathBuf]) -> anyhow::Result<Collector> {
        let tools = tools.iter().map(|path| ToolList::read(path)).collect::<Result<Vec<_>, _>>()?;
        let key = store.hash_key(std::env::var("CALLGAUGE_HASH_KEY").ok().as_deref()).await?;
        let config = &self.config;
        Ok(Collector::new(Setup {
            privacy: &config.privacy,
            runs: &config.runs,
            evaluators: &config.evaluators,
            plausibility: &config.plausibility,
            failure: &config.failure,
            mapping: &config.mapping,
            key: &key,
            catalog: &*store.catalog().await?,
            tools: &tools,
        })?)
    }
}
