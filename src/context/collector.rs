//! The collector that the writing commands share.

use std::path::PathBuf;

use anyhow::Result;
use callgauge_collector::judge::{Collector, Setup};
use callgauge_collector::schema::ToolListFile;
use callgauge_store::{HashKey, Store};

use super::Context;
use crate::terminal;

impl Context {
    /// Reads these files of tool definitions, and those that the settings give the team.
    pub fn tool_lists(&self, files: &[PathBuf]) -> Result<Vec<ToolListFile>> {
        let of_team = self.team().and_then(|team| self.config.teams.get(team)).into_iter().flat_map(|team| &team.tools);
        Ok(of_team.chain(files).map(|path| ToolListFile::read(path)).collect::<Result<_, _>>()?)
    }

    /// The store's hash key. The first call on a store makes it, and tells the user.
    pub async fn key(&self, store: &Store) -> Result<HashKey> {
        let key = store.hash_key(self.hash_key.as_deref()).await?;
        if let Some(file) = store.take_new_key_file() {
            terminal::note(format_args!(
                "{}callgauge stores hashes in place of content. This store's hash key is saved in {}. Keep a backup \
                 of it, apart from the data: adding to the store and erasing a user both need it.\n",
                self.line_start(),
                file.display()
            ));
        }
        Ok(key)
    }

    /// A collector with the store's key and definitions. `tools` are the files of the user's catalogue.
    pub async fn collector(&self, store: &Store, tools: &[PathBuf]) -> Result<Collector> {
        self.collector_with(store, &self.tool_lists(tools)?, &self.key(store).await?).await
    }

    /// Makes a collector with the given key. It writes nothing.
    pub async fn collector_with(&self, store: &Store, tools: &[ToolListFile], key: &HashKey) -> Result<Collector> {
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
            tools,
        })?)
    }
}
