//! Drops the catalogue entries that no stored row refers to. `references.rs` says what counts as a reference.

use std::sync::Arc;

use callgauge_model::{Catalog, Entry};
use foldhash::HashSet;

use super::state::Compaction;
use crate::Result;
use crate::index_key::{IndexKey, ProbeSet};
use crate::lookup::{Reach, search};

impl Compaction<'_> {
    /// Prunes the catalogue, if it may hold unused entries.
    ///
    /// A writer may be relying on one of them, for as long as its lease lasts. So this waits until those leases are
    /// over, takes in what was written meanwhile, and spares the entries that were sent again.
    pub(super) async fn prune_catalog(&mut self) -> Result<()> {
        if !self.manifest.needs_pruning() {
            return Ok(());
        }
        let mut is_clean = self.pruned_catalog(false).await?.is_none();
        if !is_clean {
            self.arrived.clear();
            std::thread::sleep(self.storage.sizes.pruning_wait);
            self.take_in_latest().await?;
            if let Some(catalog) = self.pruned_catalog(true).await? {
                self.catalog = Arc::new(catalog);
                self.replace_catalog_file()?;
            }
            is_clean = self.arrived.is_empty() || self.pruned_catalog(false).await?.is_none();
        }
        self.manifest.catalog_pruned = is_clean;
        self.commit(&[]).await
    }

    /// The catalogue without its unused entries, or `None` if it has none. No segment may be stale or of format 1.
    pub async fn pruned_catalog(&self, spares_arrivals: bool) -> Result<Option<Catalog>> {
        let catalog = &self.catalog;
        let compared = catalog.definitions.keys().map(|hash| IndexKey::compared(*hash));
        let wanted = ProbeSet::new(catalog.entries().filter_map(|entry| key_of(&entry)).chain(compared));
        let found = search(&self.storage.files, &self.manifest, &wanted, Reach::everywhere(&self.manifest))
            .await?
            .into_iter()
            .flatten()
            .map(|(key, _)| key);
        let supplied = catalog.usage.values().filter(|seen| seen.service.is_none());
        let mut kept: HashSet<IndexKey> = found.chain(supplied.map(|seen| IndexKey::used(seen.definition))).collect();
        kept.extend(self.arrived.iter().filter(|_| spares_arrivals));

        let stays = |entry: &Entry| key_of(entry).is_none_or(|key| kept.contains(&key));
        if catalog.entries().all(|entry| stays(&entry)) {
            return Ok(None);
        }
        let schemas =
            catalog.definitions.values().filter_map(|known| Some(Entry::SchemaOf(known.hash, known.schema_hash?)));
        let mut pruned = Catalog::default();
        catalog.entries().chain(schemas).filter(stays).for_each(|entry| pruned.add(entry));
        Ok(Some(pruned))
    }
}

/// The key that a segment has if it refers to `entry`. It is `None` for what the user gave, which stays for good.
pub(super) fn key_of(entry: &Entry) -> Option<IndexKey> {
    match entry {
        Entry::Definition(definition) => Some(IndexKey::used(definition.hash)),
        Entry::Toolset(list) => Some(IndexKey::used(list.hash)),
        Entry::UsageRecord(seen) => {
            let service = [seen.environment.as_deref(), Some(seen.service.as_deref()?), seen.version.as_deref()];
            Some(IndexKey::usage(seen.definition, IndexKey::service(service)))
        }
        Entry::SchemaOf(definition, _) => Some(IndexKey::compared(*definition)),
        Entry::TaskLabel(_) => None,
    }
}
