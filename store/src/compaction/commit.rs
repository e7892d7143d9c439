//! Makes the work of a step durable, and deletes the files that no reader can need any more.

use std::time::Duration;

use callgauge_model::Time;
use foldhash::HashSet;
use futures::future::join_all;
use itertools::Itertools;

use super::state::{Compaction, Mode};
use crate::checksummed::ChecksummedFile;
use crate::inbox_file::InboxFile;
use crate::layout::{SEGMENTS, new_stem, stem_of};
use crate::manifest::{Manifest, Obsolete};
use crate::segment::Segment;
use crate::storage::Storage;
use crate::{Error, Result, records};

/// The age at which an unfinished file counts as abandoned. No live write takes so long.
const ABANDONED: Duration = Duration::from_secs(3600);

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
        let (storage, expiry) = (self.storage, self.expiry());
        // A deleted row still refers to its catalogue entries, so they may become unused only when its segment goes.
        self.manifest.catalog_pruned &=
            !emptied.iter().any(|segment| segment.pending_purge || expiry.takes_some_of(segment));
        self.manifest.consumed = consumed.iter().map(InboxFile::name).collect();

        let Manifest { segments, catalog, .. } = &mut self.manifest;
        let written = segments.iter().filter(|segment| segment.is_in_memory()).count() as u64;
        let files = segments.iter_mut().flat_map(Segment::files_mut).chain(catalog);
        let unpublished = files.filter_map(|file| Some((file.held.take()?, file.name.clone()))).collect_vec();
        let committed = async {
            let writes =
                unpublished.iter().map(|(content, name)| storage.backend().publish_unique(name, content.clone()));
            join_all(writes).await.into_iter().collect::<Result<()>>()?;
            // A query may start on the replaced files up to the commit, so their grace period counts from here.
            let (settings, since) = (&storage.settings, self.clock.now().0);
            let replaced = emptied.into_iter().filter(|segment| !segment.pending_purge && !settings.grace.0.is_zero());
            self.manifest.obsolete.retain(|obsolete| obsolete.until(settings) > self.clock.start);
            self.manifest.obsolete.extend(replaced.map(|segment| Obsolete { stem: segment.stem, since }));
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
        committed?;
        self.summary.segments_written += written;
        self.summary.files_compacted += consumed.len() as u64;
        self.summary.rows_compacted += consumed.iter().map(|file| file.rows as u64).sum::<u64>();
        // Inbox files need no grace period. A reader that misses one starts again, and finds its rows in this manifest.
        self.storage.delete(self.manifest.consumed.iter().cloned()).await
    }

    pub(super) fn replace_catalog_file(&mut self) -> Result<()> {
        self.manifest.catalog_pruned = false;
        if self.mode == Mode::Commit {
            let content = records::encode(&[], &self.catalog.entries().collect_vec().iter().collect_vec())?;
            let name = format!("{}.catalog.parquet", new_stem(self.manifest.number + 1)?);
            self.manifest.catalog = Some(ChecksummedFile::whole(name, content));
        }
        Ok(())
    }

    pub(super) async fn delete_obsolete_files(&mut self) -> Result<()> {
        if self.manifest.obsolete.iter().any(|obsolete| obsolete.until(&self.storage.settings) <= self.clock.start) {
            self.commit(&[]).await?;
        }
        self.storage.sweep(&self.manifest, self.clock.start).await
    }
}

impl Storage {
    /// Deletes the segment files that `manifest` does not need. It must have been the latest manifest at some time.
    ///
    /// A file can be published only by the manifest whose number is in its name. Files with a higher number are left
    /// alone, since a running compaction may yet commit them.
    pub async fn sweep(&self, manifest: &Manifest, now: Time) -> Result<()> {
        let live = manifest.files().filter_map(|file| stem_of(&file.name)).map(|(stem, _)| stem);
        let in_grace = manifest.obsolete.iter().filter(|obsolete| obsolete.until(&self.settings) > now);
        let kept: HashSet<&str> = live.chain(in_grace.map(|obsolete| obsolete.stem.as_str())).collect();
        let useless = |name: &String| {
            stem_of(name).is_some_and(|(stem, number)| number <= manifest.number && !kept.contains(stem))
        };
        self.delete(self.backend().list(SEGMENTS).await?.into_iter().map(|file| file.name).filter(useless)).await?;
        self.backend().clear_unfinished(ABANDONED).await
    }
}
