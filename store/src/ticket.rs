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
use crate::scope::prefix;
use crate::segment::Table;
use crate::view::View;
use crate::{Error, JointSnapshot, Member, Result, Stores, TableFile};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A table's file with its checksum and its deletion vector. It also has the content, if the file is only in memory.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    release: String,
    team: Option<String>,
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

    fn location(&self) -> Path {
        format!("{}{}", prefix(self.team.as_deref()), self.file.name).into()
    }

    /// The file's location, size and deletion vector.
    pub fn file(&self) -> TableFile {
        let (location, size) = (self.location(), self.file.size);
        let (rows, deleted) = (self.rows, self.deleted.clone());
        TableFile { location, size, rows, deleted, run_times: None, team: None, place: 0, segment: None }
    }
}

impl JointSnapshot {
    /// A ticket for each location that [`Self::files`] can give.
    pub fn tickets(&self) -> HashMap<Path, Ticket> {
        let tickets = self.parts().iter().flat_map(|part| {
            let ticket = |table: &Table| {
                let (team, file) = (part.team.as_deref().map(str::to_owned), table.file.clone()?);
                Some(Ticket { release: RELEASE.into(), team, file, rows: table.rows, deleted: table.deleted.clone() })
            };
            part.snapshot.manifest().segments.iter().flat_map(|segment| &segment.tables).filter_map(ticket)
        });
        tickets.map(|ticket| (ticket.location(), ticket)).collect()
    }
}

impl Stores {
    /// Serves these files as [`JointSnapshot::object_store`] does, and nothing else. Each must lie in one of these stores.
    pub fn object_store_for(&self, tickets: &[Ticket]) -> Result<Arc<dyn ObjectStore>> {
        let is_outside = |ticket: &&Ticket| self.scope().teams().all(|team| team != ticket.team.as_deref());
        if let Some(ticket) = tickets.iter().find(is_outside) {
            let reason = "this process does not read that team; give it the same --config".into();
            return Err(Error::Io { action: "read", file: ticket.location().to_string(), reason });
        }
        let view = |Member { team, store, .. }: &Member| {
            let own = tickets.iter().filter(|ticket| ticket.team.as_deref() == team.as_deref());
            (team.clone(), Arc::new(View::new(store.storage.files.clone(), own.map(|ticket| &ticket.file))))
        };
        Ok(Arc::new(View::Joint(self.members().iter().map(view).collect())))
    }
}
