//! Reads what lies outside the segments: the inbox and the catalogue.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use callgauge_model::Catalog;
use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::checksummed::Files;
use crate::frames::{Extent, Frame, HEADER_BYTES};
use crate::inbox_file::{InboxFile, Kind};
use crate::layout::{INBOX, check_format, checksum};
use crate::manifest::Manifest;
use crate::records::Records;
use crate::storage::Storage;
use crate::sweep::Sweep;
use crate::{Error, READS_AT_ONCE, Result, lock};

impl Storage {
    /// Lists the inbox, in the order of arrival, and then reads the latest manifest. Listing first means that no
    /// acknowledged span is missed: a file that the listing lacks was deleted after a commit that holds it.
    pub async fn look(&self) -> Result<(Vec<InboxFile>, Arc<Manifest>)> {
        Ok((self.list_inbox().await?, self.latest_manifest().await?))
    }

    async fn list_inbox(&self) -> Result<Vec<InboxFile>> {
        // Only a file that was known before the listing has gone if the listing lacks it.
        let known = lock(&self.seen.inbox).names();
        let listing = self.backend().list(INBOX).await?;
        let listed: HashSet<&String> = listing.iter().map(|file| &file.name).collect();
        known.iter().filter(|name| !listed.contains(name)).for_each(|name| lock(&self.seen.inbox).remove(name));

        let mut inbox = Vec::new();
        for file in listing.iter().filter_map(InboxFile::parse) {
            match file.kind {
                Kind::Log => match self.stretches(file).await {
                    Err(Error::Missing { .. }) => {}
                    stretches => inbox.extend(stretches?),
                },
                _ => inbox.push(file),
            }
        }
        inbox.sort_unstable();
        Ok(inbox)
    }

    /// The stretches of a listed log. One that cannot be measured is given as it is, and reading it names the damage.
    async fn stretches(&self, log: InboxFile) -> Result<Vec<InboxFile>> {
        let known = lock(&self.seen.inbox).extents(&log.name(), log.size);
        let extents = match known {
            Some(extents) => extents,
            None => match self.measure(&log).await {
                Ok(extent) => lock(&self.seen.inbox).note(&log.name(), log.size, extent),
                Err(Error::Damaged { .. }) => return Ok(vec![log]),
                Err(error) => return Err(error),
            },
        };
        Ok([Extent::EMPTY].into_iter().chain(extents).tuple_windows().map(|(from, to)| log.between(from, to)).collect())
    }

    /// The extent of a log: that in its header, with the whole frames that follow.
    async fn measure(&self, log: &InboxFile) -> Result<Extent> {
        let header = async || self.header_of(log, &self.read_range(log, 0..HEADER_BYTES as u64).await?);
        let mut extent = match header().await {
            // The writer may have been changing the header just then.
            Err(Error::Damaged { .. }) => header().await?,
            result => result?,
        };
        if log.size > extent.end {
            let mut tail = self.read_range(log, extent.end..log.size).await?;
            while let Some(frame) = Frame::take(&mut tail) {
                extent = extent.with(&frame);
            }
        }
        Ok(extent)
    }

    fn header_of(&self, file: &InboxFile, content: &[u8]) -> Result<Extent> {
        let damaged = || self.backend().damaged(&file.name(), "its header's checksum does not match");
        let (format, extent) = Extent::from_header(content).ok_or_else(damaged)?;
        check_format(self.backend().locate(&file.name()), format).map(|()| extent)
    }

    async fn read_range(&self, file: &InboxFile, range: Range<u64>) -> Result<Bytes> {
        Ok(self.backend().read_ranges(&file.name(), vec![range]).await?.pop().unwrap_or_default())
    }

    /// Closes the logs among `files`, and gives each file whole. Nothing more will be acknowledged in them.
    pub async fn close_inbox(&self, files: &[InboxFile]) -> Result<Vec<InboxFile>> {
        let names: HashSet<String> = files.iter().map(InboxFile::name).collect();
        let logs = files.iter().filter(|file| file.kind == Kind::Log).map(InboxFile::name).dedup().collect_vec();
        let Some(backend) = self.backend().logs().filter(|_| !logs.is_empty()) else {
            return Ok(InboxFile::joined(files).collect());
        };
        backend.close(logs).await?;
        let inbox = self.list_inbox().await?;
        let closed = InboxFile::joined(&inbox).filter(|file| names.contains(&file.name())).collect_vec();
        if closed.len() == names.len() { Ok(closed) } else { Err(Error::Superseded) }
    }

    pub async fn read_inbox(&self, files: &[InboxFile]) -> Result<Records> {
        let read = async |file: &InboxFile| -> Result<_> {
            let mut range = file.range();
            let mut parts = lock(&self.seen.inbox).kept(&file.name(), &mut range);
            if parts.is_empty() && file.kind != Kind::Log {
                parts.push(self.backend().read(&file.name()).await?);
            } else if parts.is_empty() || !range.is_empty() {
                parts.push(self.read_range(file, range).await?);
            }
            Ok((file.clone(), parts))
        };
        let mut contents = stream::iter(files).map(read).buffered(READS_AT_ONCE);
        let mut records = Records::default();
        // The extra room is for the few stored groups that these rows usually join.
        let rows = files.iter().map(|file| file.rows).sum::<usize>().min(2 * self.sizes.chunk_rows);
        records.rows.reserve_exact(rows + rows / 8);
        while let Some((file, parts)) = contents.try_next().await? {
            for part in parts {
                self.add_inbox_bytes(&file, file.range().start == 0, part, &mut records)?;
            }
        }
        Ok(records)
    }

    /// Checks and decodes `content`, which is a whole file or some frames of a log.
    pub fn add_inbox_bytes(
        &self,
        file: &InboxFile,
        is_whole: bool,
        mut content: Bytes,
        records: &mut Records,
    ) -> Result<()> {
        let damaged = |reason: &dyn ToString| self.backend().damaged(&file.name(), reason.to_string());
        match file.kind {
            Kind::Frames(sum) | Kind::Parquet(sum) if checksum(&content) != sum => {
                return Err(damaged(&"its checksum does not match"));
            }
            Kind::Parquet(_) => return records.add_file(self.backend().locate(&file.name()), content),
            _ if is_whole => {
                self.header_of(file, &content)?;
                content.advance(HEADER_BYTES);
            }
            _ => {}
        }
        while !content.is_empty() {
            let frame = Frame::take(&mut content).ok_or_else(|| damaged(&"a frame's checksum does not match"))?;
            let page = frame.page().map_err(|error| damaged(&error))?;
            records.add_page(page, &mut Vec::new()).map_err(|error| damaged(&error))?;
        }
        Ok(())
    }

    /// What a compaction starts from: `manifest` as checked against its files, and its catalogue.
    pub async fn state_at(&self, manifest: &Manifest, sweep: Sweep) -> Result<(Manifest, Arc<Catalog>)> {
        Ok((self.check_files(manifest, sweep).await?, self.stored_catalog(manifest).await?))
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

    /// The stored catalogue with the entries in the inbox. Each stretch of the inbox that has any is read only once.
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
