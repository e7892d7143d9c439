//! Tickets let another process read the files of this one's snapshot, without a snapshot of its own.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use object_store::ObjectStore;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use crate::checksummed::ChecksummedFile;
use crate::layout::stem_of;
use crate::segment::Table;
use crate::view::View;
use crate::{Error, Result, Snapshot, Store, TableFile};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A table's file with its checksum and its deletion vector. It also has the content, if the file is only in memory.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    release: String,
    file: ChecksummedFile,
    rows: u64,
    deleted: Vec<Range<u64>>,
}

impl Ticket {
    /// Encodes the ticket as a line of JSON, followed by the content.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let line = serde_json::to_vec(self).map_err(Error::internal)?;
        Ok([&line[..], b"\n", self.file.held.as_deref().unwrap_or_default()].concat())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
        let mut ticket: Self = serde_json::from_slice(parts.next().unwrap_or_default()).map_err(Error::internal)?;
        ticket.file.held = parts.next().filter(|content| !content.is_empty()).map(Bytes::copy_from_slice);
        let Self { release, file, .. } = &ticket;
        let refuse = |reason: String| Err(Error::Io { action: "read", file: file.name.clone(), reason });
        if release != RELEASE {
            return refuse(format!(
                "callgauge {release} asks for it, and this is {RELEASE}; run one release throughout"
            ));
        }
        if stem_of(&file.name).is_none() || Path::parse(&file.name).is_err() {
            return refuse("it is not a file of a segment".into());
        }
        Ok(ticket)
    }

    pub fn file(&self) -> TableFile {
        let (location, size) = (self.file.name.as_str().into(), self.file.size);
        let (rows, deleted) = (self.rows, self.deleted.clone());
        TableFile { location, size, rows, deleted, run_times: None, team: None, roll_ups: Vec::new() }
    }
}

impl Snapshot {
    /// A ticket for each location that [`Self::files`] can give.
    pub fn tickets(&self) -> HashMap<Path, Ticket> {
        let ticket = |table: &Table| {
            let (file, deleted) = (table.file.clone()?, table.deleted.clone());
            Some((file.name.as_str().into(), Ticket { release: RELEASE.into(), file, rows: table.rows, deleted }))
        };
        self.manifest().segments.iter().flat_map(|segment| &segment.tables).filter_map(ticket).collect()
    }
}

impl Store {
    /// Serves these files as [`Snapshot::object_store`] does, and nothing else.
    pub fn object_store_for<'a>(&self, tickets: impl IntoIterator<Item = &'a Ticket>) -> Arc<dyn ObjectStore> {
        Arc::new(View::new(self.storage.files.clone(), tickets.into_iter().map(|ticket| &ticket.file)))
    }
}
