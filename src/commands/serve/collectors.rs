//! Keeps a server's collector in step with the store's hash key and its definitions.

use std::path::PathBuf;
use std::sync::Arc;

use callgauge_collector::judge::Collector;
use callgauge_collector::receive::CurrentCollector;
use callgauge_collector::schema::ToolListFile;
use callgauge_model::{Catalog, Hash, Time};
use callgauge_store::Store;
use tokio::sync::watch;

use crate::context::Context;
use crate::terminal::note;

/// Makes a collector for each key that the store has in turn.
pub struct Collectors {
    context: Context,
    store: Store,
    tools: Vec<ToolListFile>,
    key_id: Hash,
    /// The definitions that the collector was last given.
    known: Arc<Catalog>,
    current: watch::Sender<callgauge_store::Result<Arc<Collector>>>,
}

impl Collectors {
    pub async fn start(context: &Context, store: &Store, tools: &[PathBuf]) -> anyhow::Result<Self> {
        let (tools, key) = (context.tool_lists(tools)?, context.key(store).await?);
        let current = watch::Sender::new(Ok(Arc::new(context.collector_with(store, &tools, &key).await?)));
        Ok(Self {
            context: context.clone(),
            store: store.clone(),
            tools,
            key_id: key.id,
            known: Arc::default(),
            current,
        })
    }

    pub fn current(&self) -> CurrentCollector {
        self.current.subscribe()
    }

    /// Looks at the store. While its key is one that this process cannot get, senders are told to retry.
    pub async fn refresh(&mut self) -> anyhow::Result<()> {
        let read_at = Time::now();
        let catalog = self.store.catalog().await?;
        let rotated = self.store.rotated_key(self.key_id, self.context.hash_key.as_deref());
        if let Err(error) = &rotated {
            self.key_id = Hash::default();
            drop(self.current.send_replace(Err(error.clone())));
        }
        if let Some(key) = rotated? {
            let collector = self.context.collector_with(&self.store, &self.tools, &key).await?;
            drop(self.current.send_replace(Ok(Arc::new(collector))));
            self.key_id = key.id;
            note(format_args!("{}The hash key is now {}.", self.context.line_start(), key.id));
        } else if !Arc::ptr_eq(&catalog, &self.known) {
            self.current.borrow().clone()?.remember(&catalog, read_at);
        }
        self.known = catalog;
        Ok(())
    }
}
