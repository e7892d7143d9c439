//! Makes the work of a step durable, and deletes the files that no reader can need any more.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::{StreamExt, stream};
use itertools::Itertools;

use super::state::{Compaction, Mode};
use crate::checksummed::ChecksummedFile;
use crate::inbox_file::InboxFile;
use crate::layout::{SEALED, SEGMENTS, new_stem};
use crate::manifest::{Manifest, Obsolete};
use crate::segment::{RollUps, Segment};
use crate::sweep::Sweep;
use crate::{Error, READS_AT_ONCE, Result, records};

impl Compaction<'_> {
    /// Moves on to the next manifest. Unless this runs in memory, the manifest is durable on return, and the inbox
    /// files `consumed` are deleted.
    pub async fn commit(&mut self, consumed: &[InboxFile]) -> Result<()> {
        let emptied =
            self.manifest.segments.extract_if(.., |segment| segment.evidence().live_rows() == 0).collect_vec();
        self.manifest.number += 1;
        if self.mode == Mode::InMemory {
            return Ok(());
        }
        let (storage, backend, expiry) = (self.storage, self.storage.backend(), self.expiry());
        // A deleted row still refers to its catalogue entries, so they may become unused only when its segment goes.
        self.manifest.catalog_pruned &=
            !emptied.iter().any(|segment| segment.pending_purge || expiry.takes_some_of(segment));
        self.manifest.consumed = consumed.iter().map(InboxFile::name).collect();

        let Manifest { segments, catalog, .. } = &mut self.manifest;
        let written = segments.iter().filter(|segment| segment.is_in_memory()).count() as u64;
        let files = segments.iter_mut().filter(|segment| segment.is_in_memory()).map(Arc::make_mut);
        let files = files.flat_map(Segment::files_mut).chain(catalog);
        let unpublished = files.filter_map(|file| Some((file.held.take()?, file.name.clone()))).collect_vec();
        let committed = async {
            // Files go before the manifest forgets them. A long compaction thus also frees room as it goes.
            let (now, settings) = (self.clock.now(), &storage.settings);
            if settings.grace.0.is_zero() || self.manifest.obsolete.iter().any(|old| old.until(settings) <= now) {
                let last = Manifest { obsolete: self.manifest.obsolete.clone(), ..Manifest::clone(&self.committed) };
                storage.sweep(&last, now, Sweep::Open).await?;
            }
            self.manifest.obsolete.retain(|obsolete| obsolete.until(settings) > now);
            let writes =
                stream::iter(&unpublished).map(|(content, name)| backend.publish_unique(name, content.clone()));
            writes.buffer_unordered(READS_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect::<Result<()>>()?;
            self.list_as_obsolete(&emptied);
            storage.commit(&self.manifest).await
        }
        .await;
        // The files of a failed commit are normally swept after the next one. On a full disk they might leave no room
        // for it.
        if matches!(committed, Err(Error::Full { .. }))
            && storage.latest_manifest().await?.number < self.manifest.number
        {
            storage.delete(unpublished.into_iter().map(|(_, name)| name)).await?;
        }
        self.committed = committed?;
        self.manifest = Manifest::clone(&self.committed);
        self.summary.segments_written += written;
        self.summary.files_compacted += consumed.len() as u64;
        self.summary.rows_compacted += consumed.iter().map(|file| file.rows as u64).sum::<u64>();
        // Inbox files need no grace period. A reader that misses one starts again, and finds its rows in this manifest.
        self.storage.delete(self.manifest.consumed.iter().cloned()).await
    }

    /// Starts the grace period of the replaced files. It counts from the commit, since a query may start on them until then.
    fn list_as_obsolete(&mut self, emptied: &[Arc<Segment>]) {
        let (settings, now, list) = (&self.storage.settings, self.clock.now().0, &mut self.manifest.obsolete);
        let mut add = |stem: &str, files: Vec<&ChecksummedFile>, is_erased: bool| {
            let since = if is_erased || settings.grace.0.is_zero() { Obsolete::AT_ONCE } else { now };
            let sealed = files.into_iter().filter(|_| stem.starts_with(SEALED));
            let endings = sealed.filter_map(|file| file.name.strip_prefix(stem)).map(String::from).collect_vec();
            if since == now || !endings.is_empty() {
                list.push(Obsolete { stem: stem.into(), since, endings });
            }
        };
        for segment in emptied {
            add(&segment.stem, segment.files().collect(), segment.pending_purge);
        }
        let of_emptied = emptied.iter().filter_map(|it| Some((it.roll_ups.clone()?, it.pending_purge)));
        for (roll_ups, is_erased) in of_emptied.chain(self.replaced_roll_ups.drain(..).map(|old| (old, false))) {
            add(&roll_ups.stem, RollUps::files(&roll_ups).collect(), is_erased);
        }
    }

    pub(super) fn replace_catalog_file(&mut self) -> Result<()> {
        self.manifest.catalog_pruned = false;
        if self.mode == Mode::Commit {
            let content = records::encode(&[], &self.catalog.entries().collect_vec().iter().collect_vec())?;
            let name = format!("{}.catalog.parquet", new_stem(SEGMENTS, self.manifest.number + 1)?);
            self.manifest.catalog = Some(ChecksummedFile::whole(name, content));
        }
        Ok(())
    }

    pub(super) async fn delete_obsolete_files(&mut self) -> Result<()> {
        if self.manifest.obsolete.iter().any(|obsolete| obsolete.until(&self.storage.settings) <= self.clock.start) {
            self.commit(&[]).await?;
        }
        self.storage.sweep(&self.manifest, self.clock.start, self.sweep).await?;
        self.storage.seen.left_files.fetch_and(self.sweep != Sweep::Full, Ordering::SeqCst);
        Ok(())
    }
}
