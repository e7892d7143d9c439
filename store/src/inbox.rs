//! Reads what lies outside the segments: the inbox and the catalogue.

use std::sync::Arc;

use callgauge_model::Catalog;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::checksummed::Files;
use crate::layout::{INBOX, InboxFile, checksum};
use crate::manifest::Manifest;
use crate::records::Records;
use crate::storage::Storage;
use crate::{READS_AT_ONCE, Result, lock};

impl Storage {
    /// Lists the inbox, in the order of arrival, and then reads the latest manifest. Listing first means that no
    /// acknowledged span is missed: a file that the listing lacks was deleted after a commit that holds it.
    pub async fn look(&self) -> Result<(Vec<InboxFile>, Arc<Manifest>)> {
        let inbox = self.backend().list(INBOX).await?.iter().filter_map(InboxFile::parse).sorted().collect();
        Ok((inbox, self.latest_manifest().await?))
    }

    pub async fn read_inbox(&self, files: &[InboxFile]) -> Result<Records> {
        let read = async |file: &InboxFile| {
            let name = file.name();
            match self.backend().read(&name).await? {
                content if checksum(&content) == file.checksum => Ok((self.backend().locate(&name), content)),
                _ => Err(self.backend().damaged(&name, "its checksum does not match")),
            }
        };
        let mut contents = stream::iter(files).map(read).buffered(READS_AT_ONCE);
        let mut records = Records::default();
        // The extra room is for the few stored groups that these rows usually join.
        let rows = files.iter().map(|file| file.rows).sum::<usize>().min(2 * self.sizes.chunk_rows);
        records.rows.reserve_exact(rows + rows / 8);
        while let Some((file, content)) = contents.try_next().await? {
            records.add_file(file, content)?;
        }
        Ok(records)
    }

    /// What a compaction starts from: `manifest` as checked against its files, and its catalogue.
    pub async fn state_at(&self, manifest: &Manifest) -> Result<(Manifest, Arc<Catalog>)> {
        Ok((self.check_files(manifest).await?, self.stored_catalog(manifest).await?))
    }

    async fn stored_catalog(&self, manifest: &Manifest) -> Result<Arc<Catalog>> {
        let Some(file) = &manifest.catalog else { return Ok(Arc::default()) };
        let (name, mut catalog) = lock(&self.seen.stored_catalog).clone();
        if name != file.name {
            let mut records = Records::default();
            // This uses a new reader. The shared one would cache the bytes, and would mistake a file that was just
            // replaced for a lost one.
            let content = Files::new(self.files.backend.clone()).read(file, 0..file.size).await?;
            records.add_file(self.backend().locate(&file.name), content)?;
            let mut read = Catalog::default();
            records.entries.into_iter().for_each(|entry| read.add(entry));
            catalog = Arc::new(read);
            *lock(&self.seen.stored_catalog) = (file.name.clone(), catalog.clone());
        }
        Ok(catalog)
    }

    /// The stored catalogue with the entries in the inbox. Each inbox file that has any is read only once.
    pub async fn latest_catalog(&self) -> Result<Arc<Catalog>> {
        let (inbox, manifest) = self.look().await?;
        let name = manifest.catalog.as_ref().map(|file| file.name.clone());
        let mut inbox = manifest.unconsumed(inbox);
        inbox.retain(|file| file.entries > 0);
        let (last_name, mut catalog, mut read) = lock(&self.seen.latest_catalog).clone();
        if last_name != name {
            (catalog, read) = (self.stored_catalog(&manifest).await?, Vec::new());
        }
        let unread = inbox.iter().filter(|file| read.binary_search(file).is_err()).cloned().collect_vec();
        for chunk in self.sizes.chunks(&unread) {
            for entry in self.read_inbox(chunk).await?.entries {
                if !catalog.holds(&entry) {
                    Arc::make_mut(&mut catalog).add(entry);
                }
            }
        }
        *lock(&self.seen.latest_catalog) = (name, catalog.clone(), inbox);
        Ok(catalog)
    }
}
