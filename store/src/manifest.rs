//! Manifests: numbered, create-only lists of what the store holds. The highest is the truth.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use callgauge_model::{Hash, Time};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::checksummed::ChecksummedFile;
use crate::inbox_file::InboxFile;
use crate::index_key::IndexKey;
use crate::layout::{FORMAT, check_format, checksum};
use crate::segment::Segment;
use crate::{Error, Result, Settings};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The manifest's number, which is 0 for a store that has none yet.
    pub number: u32,
    /// The hash keys so far, the current one last.
    pub keys: Vec<StoredKey>,
    pub segments: Vec<Segment>,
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
    /// The tombstones of the traces, records and run ids that were erased, and must not come back.
    pub forgotten: Arc<BTreeSet<IndexKey>>,
    #[serde(skip)]
    pub written: Option<SystemTime>,
}

/// The files of a segment that was replaced. An earlier snapshot may still be reading them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Obsolete {
    pub stem: String,
    pub since: i64,
}

impl Obsolete {
    pub fn until(&self, settings: &Settings) -> Time {
        Time(self.since).plus(settings.grace.0)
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
        self.segments.iter().flat_map(Segment::files).chain(&self.catalog)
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
        serde_json::from_str(text).ok().filter(whole).ok_or_else(damaged)
    }
}
