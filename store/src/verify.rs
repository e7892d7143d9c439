//! Reads every byte of a store to find damage, and gives up what is lost.

use std::sync::Arc;

use foldhash::HashSet;
use futures::{StreamExt, stream};
use itertools::Itertools;
use tokio::runtime::Handle;

use crate::checksummed::{ChecksummedFile, Files};
use crate::error::off_thread;
use crate::inbox_file::InboxFile;
use crate::manifest::Manifest;
use crate::segment::Segment;
use crate::{Error, Result, Store, lock};

const BYTES_AT_ONCE: u64 = 1 << 20;
const FILES_AT_ONCE: usize = 16;

/// A file that is missing, or is not what was written.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Damage {
    /// Its path or URL.
    pub file: String,
    pub reason: String,
    /// Whether `compact --repair` can rebuild it. If not, it must be restored, or given up with `compact
    /// --discard-damaged`.
    pub rebuildable: bool,
    /// How many spans, log records and labels are lost with it.
    pub rows: u64,
    #[serde(skip)]
    name: String,
}

impl Damage {
    /// Whether it is a file of the inbox. Only its damaged writes are lost, and their rows may not all be counted.
    pub fn is_in_inbox(&self) -> bool {
        self.name.starts_with(crate::layout::INBOX)
    }
}

impl Store {
    /// Checks every file against its checksums. The next compaction through this handle rebuilds what can be.
    pub async fn verify(&self) -> Result<Vec<Damage>> {
        self.storage
            .retry_off_thread(async |storage| {
                let (inbox, manifest) = storage.look().await?;
                let mut found = Vec::new();
                let mut note = |name: &str, rebuildable: bool, rows: u64, result: Result<()>| {
                    let (file, reason) = match result {
                        Err(Error::Missing { file }) => (file, "it is missing".into()),
                        Err(Error::Damaged { file, reason }) => (file, reason),
                        result => return result,
                    };
                    found.push(Damage { file, reason, rebuildable, rows, name: name.into() });
                    Ok(())
                };
                for file in InboxFile::joined(&manifest.unconsumed(inbox)) {
                    let (rows, result) = storage.verify_inbox(&file).await;
                    note(&file.name(), false, rows, result)?;
                }
                // A new reader has an empty cache, so it sees the files as they are now.
                let files = Arc::new(Files::new(storage.files.backend.clone()).for_one_pass());
                let all = manifest.segments.iter().flat_map(|it| it.files().map(move |file| (it, file)));
                let mut checks = stream::iter(all)
                    .map(async |(segment, file)| {
                        let (files, own) = (files.clone(), file.clone());
                        (segment, file, off_thread(move || Handle::current().block_on(read_whole(&files, &own))).await)
                    })
                    .buffered(FILES_AT_ONCE);
                while let Some((segment, file, result)) = checks.next().await {
                    let is_evidence = segment.evidence().file.as_ref().is_some_and(|own| own.name == file.name);
                    let mut rows = 0;
                    if is_evidence && result.is_err() {
                        rows = segment.evidence().live_rows() - salvaged(&files, segment).await?.evidence().live_rows();
                    }
                    note(&file.name, !is_evidence, rows, result)?;
                }
                if let Some(file) = &manifest.catalog {
                    note(&file.name, false, 0, read_whole(&files, file).await)?;
                }
                let latest = storage.latest_manifest().await?;
                let replaced = |name: &str| {
                    manifest.files().any(|file| file.name == name) && latest.files().all(|file| file.name != name)
                };
                found.retain(|damage| !replaced(&damage.name));
                lock(&storage.files.broken).extend(found.iter().map(|damage| damage.name.clone()));
                Ok(found)
            })
            .await
    }

    /// Gives up what cannot be rebuilt, and all that was derived from it. The next compaction writes the rest of a damaged
    /// segment again.
    pub async fn discard(&self, damage: &[Damage]) -> Result<()> {
        let lost: HashSet<_> =
            damage.iter().filter(|damage| !damage.rebuildable).map(|damage| damage.name.clone()).collect();
        self.storage
            .retry_off_thread(async move |storage| {
                storage.salvage_inbox(|name| lost.contains(name)).await?;
                let mut manifest = Manifest::clone(&*storage.latest_manifest().await?);
                let is_lost = |file: &ChecksummedFile| lost.contains(&file.name);
                let files = Arc::new(Files::new(storage.files.backend.clone()));
                for segment in manifest.segments.iter_mut().filter(|it| it.evidence().file.iter().any(is_lost)) {
                    *segment = Arc::new(salvaged(&files, segment).await?);
                }
                manifest.segments.retain(|segment| segment.evidence().live_rows() > 0);
                manifest.catalog.take_if(|file| is_lost(file));
                manifest.catalog_pruned = false;
                manifest.number += 1;
                storage.commit(&manifest).await?;
                let is_kept = |name: &&String| manifest.files().any(|file| file.name == **name);
                storage.delete(lost.iter().filter(|name| !is_kept(name)).cloned().sorted()).await
            })
            .await
    }
}

/// The segment without the pieces of its evidence that cannot be read. One changed byte thus costs a piece of a sealed
/// day, and not all of it.
async fn salvaged(files: &Arc<Files>, segment: &Segment) -> Result<Segment> {
    let (mut rest, mut start) = (Segment { stale: true, ..segment.clone() }, segment.start());
    for (live, end) in segment.pieces() {
        match segment.read_evidence(files, live, &mut Vec::new()).await {
            Err(Error::Missing { .. } | Error::Damaged { .. }) => rest.delete_between(&start, &end),
            result => result?,
        }
        start = end;
    }
    Ok(rest)
}

async fn read_whole(files: &Files, file: &ChecksummedFile) -> Result<()> {
    for start in (0..file.size).step_by(BYTES_AT_ONCE as usize) {
        files.read(file, start..file.size.min(start + BYTES_AT_ONCE)).await?;
    }
    Ok(())
}
