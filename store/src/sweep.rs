//! Finds the files that no manifest needs, and those that a manifest lacks.
//!
//! The folder of open segments stays small, and is listed often. The other folders grow with the store, and only the
//! rare full sweep lists them.

use std::time::Duration;

use callgauge_model::Time;
use foldhash::{HashMap, HashSet};

use crate::backend::Listed;
use crate::checksummed::ChecksummedFile;
use crate::layout::{PARTITIONS, SEALED, SEGMENTS, manifest_names, stem_of};
use crate::manifest::Manifest;
use crate::storage::Storage;
use crate::{Error, Result, lock};

/// The age at which an unfinished file counts as abandoned. No live write takes so long.
const ABANDONED: Duration = Duration::from_secs(3600);
/// The time between two full sweeps.
pub(crate) const SWEEP_PERIOD: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sweep {
    Open,
    Full,
}

impl Storage {
    async fn list_files(&self, sweep: Sweep) -> Result<Vec<Listed>> {
        let mut listing = self.backend().list(SEGMENTS).await?;
        for folder in [SEALED, PARTITIONS].into_iter().filter(|_| sweep == Sweep::Full) {
            listing.extend(self.backend().list(folder).await?);
        }
        Ok(listing)
    }

    /// Deletes the files that `manifest` does not need. It must have been the latest manifest at some time.
    ///
    /// A file can be published only by the manifest whose number is in its name. Files with a higher number are left
    /// alone, since a running compaction may yet commit them.
    pub async fn sweep(&self, manifest: &Manifest, now: Time, sweep: Sweep) -> Result<()> {
        let over = manifest.obsolete.iter().filter(|obsolete| obsolete.until(&self.settings) <= now);
        self.delete(over.flat_map(|obsolete| obsolete.names())).await?;
        let in_grace = manifest.obsolete.iter().filter(|obsolete| obsolete.until(&self.settings) > now);
        let kept: HashSet<&str> = manifest.stems().chain(in_grace.map(|obsolete| obsolete.stem.as_str())).collect();
        let useless = |name: &String| {
            stem_of(name).is_some_and(|(stem, number)| number <= manifest.number && !kept.contains(stem))
        };
        self.delete(self.list_files(sweep).await?.into_iter().map(|file| file.name).filter(useless)).await?;
        self.backend().clear_unfinished(ABANDONED).await
    }

    /// Compares `manifest` with the files that are there, and gives a copy in which each segment that has lost a derived
    /// table or its index is stale. Any other loss is an error. A file that is not listed counts as lost only once a read
    /// of it has failed.
    pub async fn check_files(&self, manifest: &Manifest, sweep: Sweep) -> Result<Manifest> {
        // A store that has lost its manifests may have only sealed files.
        let sweep = if manifest.number == 0 { Sweep::Full } else { sweep };
        let listing = self.list_files(sweep).await?;
        let newest = listing.iter().filter_map(|file| stem_of(&file.name)).map(|(_, number)| number).max();
        if let Some(number) = newest.filter(|number| *number > manifest.number + 1) {
            let file = self.backend().locate(&manifest_names(number - 1)[0]);
            return Err(Error::Manifest { file, state: "missing" });
        }
        let sizes: HashMap<_, _> = listing.iter().map(|file| (file.name.as_str(), file.size)).collect();
        let is_lost = |file: &ChecksummedFile| {
            (sweep == Sweep::Full || file.name.starts_with(SEGMENTS))
                && sizes.get(file.name.as_str()) != Some(&file.size)
        };
        if let Some(lost) = manifest.irreplaceable().find(|file| is_lost(file)) {
            return Err(match sizes.get(lost.name.as_str()) {
                Some(size) => self.backend().damaged(&lost.name, format!("it has {size} bytes, not {}", lost.size)),
                None => Error::Missing { file: self.backend().locate(&lost.name) },
            });
        }
        let (mut checked, broken) = (manifest.clone(), lock(&self.files.broken));
        let is_unusable = |file: &ChecksummedFile| is_lost(file) || broken.contains(&file.name);
        for (at, segment) in manifest.numbered() {
            if !segment.stale && segment.rebuildable().any(is_unusable) {
                checked.segment_mut(at).stale = true;
            }
            if segment.roll_up_files().any(is_unusable) {
                checked.segment_mut(at).roll_ups = None;
            }
        }
        Ok(checked)
    }
}
