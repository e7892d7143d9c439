//! Manifests: numbered, create-only lists of what the store holds. The highest is the truth.
//!
//! The numbered file is the *root*, and lists the open segments itself. Each day's sealed segments are a *partition*,
//! which has a submanifest, as the tombstones do. So a commit writes little more than what it changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use callgauge_model::{Hash, Time};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::backend::Backend;
use crate::checksummed::ChecksummedFile;
use crate::inbox_file::InboxFile;
use crate::index_key::IndexKey;
use crate::layout::{FORMAT, check_format, checksum, stem_of};
use crate::segment::{Day, Segment};
use crate::submanifest::Submanifest;
use crate::{Error, READS_AT_ONCE, Result, Settings};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The manifest's number, which is 0 for a store that has none yet.
    pub number: u32,
    /// The hash keys so far, the current one last.
    pub keys: Vec<StoredKey>,
    /// Every segment, sealed or open. Manifests share those that have not changed.
    #[serde(serialize_with = "open_segments")]
    pub segments: Vec<Arc<Segment>>,
    /// The sealed segments of each day, as they were last stored.
    #[serde(default)]
    pub partitions: BTreeMap<Day, Submanifest<Vec<Arc<Segment>>>>,
    /// How many segments have been built so far.
    #[serde(default)]
    pub built: u32,
    /// When the last full sweep began.
    #[serde(default)]
    pub swept: i64,
    /// The catalogue's file. It gets no grace period when it is replaced, because a snapshot reads it whole at the
    /// start.
    pub catalog: Option<ChecksummedFile>,
    /// Whether the catalogue is known to hold only entries that are in use.
    #[serde(default)]
    pub catalog_pruned: bool,
    /// The inbox files whose records are in the segments, and which may still be there.
    pub consumed: BTreeSet<String>,
    #[serde(rename = "retired")]
    pub obsolete: Vec<Obsolete>,
    /// The tombstones of the traces, records and run ids that were erased, and must not come back. Format 1 has them
    /// in the root.
    #[serde(default, skip_serializing)]
    pub forgotten: Arc<BTreeSet<IndexKey>>,
    /// The tombstones, as they were last stored.
    #[serde(default)]
    pub tombstones: Option<Submanifest<BTreeSet<IndexKey>>>,
    #[serde(skip)]
    pub is_of_format_1: bool,
    #[serde(skip)]
    pub written: Option<SystemTime>,
}

fn open_segments<S: Serializer>(segments: &[Arc<Segment>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(segments.iter().filter(|segment| segment.partition.is_none()))
}

/// The files of a segment that was replaced. An earlier snapshot may still be reading them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Obsolete {
    pub stem: String,
    pub since: i64,
    /// What follows the stem in each name, for sealed files. The others are found by listing their folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub endings: Vec<String>,
}

impl Obsolete {
    /// The value of `since` for files that get no grace period.
    pub const AT_ONCE: i64 = i64::MIN;

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.endings.iter().map(|ending| format!("{}{ending}", self.stem))
    }

    pub fn until(&self, settings: &Settings) -> Time {
        if self.since == Self::AT_ONCE { Time(self.since) } else { Time(self.since).plus(settings.grace.0) }
    }
}

/// A hash key that the store has or had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredKey {
    #[serde(with = "hex")]
    pub id: Hash,
    /// The secret, encrypted under the next key. It is `None` for the current key, and for a key that was not available
    /// when it was replaced.
    pub wrapped: Option<[u8; 32]>,
}

mod hex {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use callgauge_model::Hash;

    pub fn serialize<S: Serializer>(id: &Hash, serializer: S) -> Result<S::Ok, S::Error> {
        id.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Hash, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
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
    /// What tells this manifest from any other. The number alone would not, if the store was deleted and made again.
    pub fn identity(&self) -> (u32, Option<SystemTime>) {
        (self.number, self.written)
    }

    /// The files of `inbox` whose records are not in the segments yet.
    pub fn unconsumed(&self, mut inbox: Vec<InboxFile>) -> Vec<InboxFile> {
        inbox.retain(|file| !self.consumed.contains(&file.name()));
        inbox
    }

    pub fn needs_pruning(&self) -> bool {
        self.catalog.is_some() && !self.catalog_pruned
    }

    pub fn files(&self) -> impl Iterator<Item = &ChecksummedFile> {
        self.segments.iter().flat_map(|segment| segment.files()).chain(&self.catalog)
    }

    /// Each segment with its position.
    pub fn numbered(&self) -> impl Iterator<Item = (usize, &Segment)> {
        self.segments.iter().map(Arc::as_ref).enumerate()
    }

    /// Gives a segment to change. If it is sealed, the next commit writes its partition again.
    pub fn segment_mut(&mut self, at: usize) -> &mut Segment {
        Arc::make_mut(&mut self.segments[at])
    }

    /// The stems of all the files that it needs.
    pub fn stems(&self) -> impl Iterator<Item = &str> {
        let segments = self.segments.iter().map(|segment| segment.stem.as_str());
        let roll_ups = self.segments.iter().filter_map(|segment| Some(segment.roll_ups.as_ref()?.stem.as_str()));
        let catalog = self.catalog.iter().filter_map(|file| Some(stem_of(&file.name)?.0));
        segments.chain(roll_ups).chain(catalog).chain(self.submanifest_stems())
    }

    pub fn submanifest_stems(&self) -> impl Iterator<Item = &str> {
        let tombstones = self.tombstones.iter().map(|stored| stored.stem.as_str());
        self.partitions.values().map(|stored| stored.stem.as_str()).chain(tombstones)
    }

    /// Makes a new submanifest of each part that has changed, and gives their files.
    pub fn update_submanifests(&mut self) -> Result<Vec<(String, Bytes)>> {
        let (mut before, mut files) = (std::mem::take(&mut self.partitions), Vec::new());
        let sealed = self.segments.iter().filter_map(|segment| Some((segment.partition?, segment.clone())));
        for (day, segments) in sealed.into_group_map() {
            let is_same = |old: &Vec<_>| old.iter().map(Arc::as_ptr).eq(segments.iter().map(Arc::as_ptr));
            let partition = match before.remove(&day).filter(|old| is_same(&old.content)) {
                Some(unchanged) => unchanged,
                None => Submanifest::new(self.number, Arc::new(segments), &mut files)?,
            };
            self.partitions.insert(day, partition);
        }
        // Tombstones are only ever added.
        if self.tombstones.as_ref().map_or(0, |old| old.content.len()) < self.forgotten.len() {
            self.tombstones = Some(Submanifest::new(self.number, self.forgotten.clone(), &mut files)?);
        }
        self.is_of_format_1 = false;
        Ok(files)
    }

    /// Completes a root that was just decoded. Only the submanifests that `known` lacks are read.
    pub async fn load_submanifests(&mut self, backend: &dyn Backend, known: &Self) -> Result<()> {
        let loads =
            self.partitions.iter_mut().map(|(day, partition)| partition.load(backend, known.partitions.get(day)));
        stream::iter(loads).buffer_unordered(READS_AT_ONCE).try_collect::<()>().await?;
        self.segments.splice(..0, self.partitions.values().flat_map(|partition| partition.content.iter().cloned()));
        if let Some(tombstones) = &mut self.tombstones {
            tombstones.load(backend, known.tombstones.as_ref()).await?;
            self.forgotten = tombstones.content.clone();
        }
        Ok(())
    }

    /// The files that cannot be rebuilt from others.
    pub fn irreplaceable(&self) -> impl Iterator<Item = &ChecksummedFile> {
        self.segments.iter().filter_map(|segment| segment.evidence().file.as_ref()).chain(&self.catalog)
    }

    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        let manifest = serde_json::value::to_raw_value(self)?;
        serde_json::to_vec(&Envelope {
            format: FORMAT,
            checksum: checksum(manifest.get().as_bytes()),
            manifest: &manifest,
        })
    }

    pub fn decode(file: String, number: u32, content: &[u8]) -> Result<Self> {
        let damaged = || Error::Manifest { file: file.clone(), state: "damaged" };
        check_format(file.clone(), serde_json::from_slice::<Versioned>(content).map_err(|_| damaged())?.format)?;
        let envelope: Envelope = serde_json::from_slice(content).map_err(|_| damaged())?;
        let text = envelope.manifest.get();
        let whole = |manifest: &Self| checksum(text.as_bytes()) == envelope.checksum && manifest.number == number;
        let manifest = serde_json::from_str(text).ok().filter(whole).ok_or_else(damaged)?;
        Ok(Self { is_of_format_1: envelope.format == 1, ..manifest })
    }
}
