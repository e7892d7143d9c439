//! Manifests: numbered, create-only lists of what the store holds. The highest is the truth.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::keys::StoredKey;
use crate::layout::{FORMAT, MANIFESTS, SEGMENTS, check_format, checksum, manifest_names, manifest_number, stem_of};
use crate::sealed::Sealed;
use crate::segment::{Key, Segment};
use crate::{Error, Result, Settings, Store, lock};
use callgauge_model::Time;

/// How many manifests stay, so that a listing that races with commits and deletions still finds one.
const KEPT: u32 = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// 0 for a store that has none yet.
    pub number: u32,
    /// The hash keys so far, the current one last.
    pub keys: Vec<StoredKey>,
    pub segments: Vec<Segment>,
    /// It needs no grace period when it is replaced, because a snapshot reads it whole at the start.
    pub catalog: Option<Sealed>,
    /// Whether the catalogue is known to hold only entries that are in use.
    #[serde(default)]
    pub catalog_pruned: bool,
    /// Inbox files that are in the segments, and may not be deleted yet.
    pub consumed: BTreeSet<String>,
    pub retired: Vec<Retired>,
    /// The traces and run ids that must not come back.
    pub forgotten: Arc<BTreeSet<Key>>,
    #[serde(skip)]
    written: Option<SystemTime>,
}

/// Replaced files, which an earlier snapshot may still be reading.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Retired {
    pub stem: String,
    pub since: i64,
}

impl Retired {
    pub fn until(&self, settings: &Settings) -> Time {
        Time(self.since).plus(settings.grace.0)
    }
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u32,
    checksum: u64,
    #[serde(borrow)]
    manifest: &'a RawValue,
}

impl Manifest {
    /// The number alone would not tell it from that of a store that was deleted and made again.
    pub fn identity(&self) -> (u32, Option<SystemTime>) {
        (self.number, self.written)
    }

    pub fn needs_pruning(&self) -> bool {
        self.catalog.is_some() && !self.catalog_pruned
    }

    pub fn files(&self) -> impl Iterator<Item = &Sealed> {
        self.segments.iter().flat_map(Segment::files).chain(&self.catalog)
    }

    /// The files that nothing else can be rebuilt into.
    pub fn irreplaceable(&self) -> impl Iterator<Item = &Sealed> {
        self.segments.iter().filter_map(|segment| segment.evidence().file.as_ref()).chain(&self.catalog)
    }

    fn encode(&self) -> serde_json::Result<Vec<u8>> {
        let manifest = serde_json::value::to_raw_value(self)?;
        serde_json::to_vec(&Envelope {
            format: FORMAT,
            checksum: checksum(manifest.get().as_bytes()),
            manifest: &manifest,
        })
    }

    fn decode(file: String, number: u32, content: &[u8]) -> Result<Self> {
        let damaged = || Error::Manifest { file: file.clone(), state: "damaged" };
        check_format(file.clone(), serde_json::from_slice::<Versioned>(content).map_err(|_| damaged())?.format)?;
        let envelope: Envelope = serde_json::from_slice(content).map_err(|_| damaged())?;
        let text = envelope.manifest.get();
        let whole = |manifest: &Self| checksum(text.as_bytes()) == envelope.checksum && manifest.number == number;
        serde_json::from_str(text).ok().filter(whole).ok_or_else(damaged)
    }
}

impl Store {
    pub(crate) fn last_seen_manifest(&self) -> Arc<Manifest> {
        lock(&self.0.manifest).clone()
    }

    /// When each was written.
    async fn manifest_numbers(&self) -> Result<BTreeMap<u32, SystemTime>> {
        let mut listing = self.backend().list(MANIFESTS).await?;
        listing.sort_by_key(|file| Reverse(file.modified));
        Ok(listing.iter().filter_map(|file| Some((manifest_number(&file.name)?, file.modified))).collect())
    }

    pub(crate) async fn latest_manifest(&self) -> Result<Arc<Manifest>> {
        let (number, written) = self.manifest_numbers().await?.pop_last().unzip();
        let mut manifest = self.last_seen_manifest();
        if manifest.identity() != (number.unwrap_or(0), written) {
            let read = match number {
                Some(number) => self.read_manifest(number).await?,
                None => Manifest::default(),
            };
            manifest = Arc::new(Manifest { written, ..read });
            *lock(&self.0.manifest) = manifest.clone();
        }
        Ok(manifest)
    }

    async fn read_manifest(&self, number: u32) -> Result<Manifest> {
        let read =
            async |name: &str| Manifest::decode(self.backend().locate(name), number, &self.backend().read(name).await?);
        let [name, copy] = manifest_names(number);
        match read(&name).await {
            Err(error @ (Error::Missing { .. } | Error::Manifest { .. })) => read(&copy).await.map_err(|_| error),
            result => result,
        }
    }

    /// Publishes `manifest`, whose number the caller has raised by one. On success it was the highest just now.
    ///
    /// Creating the file does not show that: a writer that slept through several commits finds its number free again.
    pub(crate) async fn commit(&self, manifest: &Manifest) -> Result<()> {
        let content = Bytes::from(manifest.encode().map_err(Error::internal)?);
        let [name, copy] = manifest_names(manifest.number);
        if !self.making_room(manifest.number, || self.backend().publish(&name, content.clone())).await? {
            return Err(Error::Superseded);
        }
        let mut numbers = self.manifest_numbers().await?;
        let (_, written) = numbers.pop_last().filter(|(last, _)| *last == manifest.number).ok_or(Error::Superseded)?;
        self.making_room(manifest.number, || self.backend().create(&copy, content.clone())).await?;
        *lock(&self.0.manifest) = Arc::new(Manifest { written: Some(written), ..manifest.clone() });
        self.delete(numbers.into_keys().filter(|number| manifest.number - number >= KEPT).flat_map(manifest_names))
            .await
    }

    /// Runs a write of the manifest `number`. On a full disk the oldest manifests give up their room to it, so that
    /// retention can always commit what it has expired.
    async fn making_room<Write>(&self, number: u32, write: impl Fn() -> Write) -> Result<bool>
    where
        Write: Future<Output = Result<bool>>,
    {
        loop {
            let written = write().await;
            let Err(Error::Full { .. }) = written else { return written };
            let oldest = self.manifest_numbers().await?.into_keys().next();
            let Some(oldest) = oldest.filter(|oldest| oldest + 1 < number) else { return written };
            self.delete(manifest_names(oldest).into_iter()).await?;
        }
    }

    /// Compares `manifest` with the files that are there. Segments that have lost a file that can be rebuilt are
    /// marked stale, and any other loss is an error.
    pub(crate) async fn survey(&self, manifest: &mut Manifest) -> Result<()> {
        let listing = self.backend().list(SEGMENTS).await?;
        let newest = listing.iter().filter_map(|file| stem_of(&file.name)).map(|(_, number)| number).max();
        if let Some(number) = newest.filter(|number| *number > manifest.number + 1) {
            return Err(Error::Manifest {
                file: self.backend().locate(&manifest_names(number - 1)[0]),
                state: "missing",
            });
        }
        let sizes: HashMap<_, _> = listing.iter().map(|file| (file.name.as_str(), file.size)).collect();
        let present = |file: &Sealed| sizes.get(file.name.as_str()) == Some(&file.size);
        if let Some(lost) = manifest.irreplaceable().find(|file| !present(file)) {
            return Err(match sizes.get(lost.name.as_str()) {
                Some(size) => self.backend().damaged(&lost.name, format!("it has {size} bytes, not {}", lost.size)),
                None => Error::Missing { file: self.backend().locate(&lost.name) },
            });
        }
        let broken = lock(&self.0.files.broken);
        for segment in &mut manifest.segments {
            let lacks = segment.rebuildable().any(|file| !present(file) || broken.contains(&file.name));
            segment.stale |= lacks;
        }
        Ok(())
    }
}
