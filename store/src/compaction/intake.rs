//! Takes inbox files in: first their catalogue entries, and then their records.

use std::sync::Arc;

use callgauge_model::{Entry, Source};

use super::gather::Gathered;
use super::pruning::key_of;
use super::seal_plan::Extent;
use super::state::{Compaction, Mode};
use crate::Result;
use crate::inbox_file::InboxFile;
use crate::index_key::{IndexKey, ProbeSet};
use crate::lookup::find;

impl Compaction<'_> {
    pub(super) async fn take_in(&mut self, chunk: &[InboxFile]) -> Result<()> {
        // A commit deletes whole files, so their writers must have left them.
        let chunk = &if self.mode == Mode::Commit { self.storage.close_inbox(chunk).await? } else { chunk.to_vec() };
        let records = self.storage.read_inbox(chunk).await?;
        self.learn(records.entries).await?;
        // Labels leave scattered deletions in old segments, which are then rewritten. Late spans need no such care:
        // more of them usually follow, and empty the segment anyway.
        let tidies = self.mode == Mode::Commit && records.rows.iter().any(|row| row.source == Source::Label);
        let (mut lots, versions) = (vec![records.rows], self.versions.clone());
        while let Some(rows) = lots.pop() {
            match self.gathering().around(rows).await? {
                Gathered::Whole { rows, replaced, hashed_ids } => {
                    self.clear_from_files(hashed_ids).await?;
                    self.replace_groups(rows, &replaced).await?;
                    self.commit(if lots.is_empty() { chunk } else { &[] }).await?;
                    self.rewrite_while(|it| tidies && it.is_fragmented() && versions.age_of(it).is_le()).await?;
                    self.seal(Extent::Excess).await?;
                }
                Gathered::TooMany(smaller) => lots.extend(smaller),
            }
        }
        Ok(())
    }

    /// Has each segment that holds one of these names written again, since its file keeps the rows that are deleted.
    async fn clear_from_files(&mut self, names: Vec<IndexKey>) -> Result<()> {
        if self.mode == Mode::Commit && !names.is_empty() {
            for at in find(&self.storage.files, &self.manifest, &ProbeSet::new(names)).await?.into_keys() {
                self.manifest.segment_mut(at).stale = true;
            }
        }
        Ok(())
    }

    /// Adds entries to the catalogue, and marks as due the groups that were derived without them.
    async fn learn(&mut self, entries: Vec<Entry>) -> Result<()> {
        let (mut keys, mut changed) = (Vec::new(), false);
        for entry in entries {
            self.arrived.extend(key_of(&entry));
            if self.catalog.holds(&entry) {
                continue;
            }
            keys.extend(match &entry {
                Entry::Definition(definition) => Some(IndexKey::awaited(definition.hash)),
                Entry::Toolset(toolset) => Some(IndexKey::awaited(toolset.hash)),
                Entry::TaskLabel(label) => label.task_id.as_deref().map(IndexKey::task),
                Entry::UsageRecord(_) | Entry::SchemaOf(..) => None,
            });
            Arc::make_mut(&mut self.catalog).add(entry);
            changed = true;
        }
        self.derive_again(&ProbeSet::new(keys)).await?;
        if changed { self.replace_catalog_file() } else { Ok(()) }
    }
}
