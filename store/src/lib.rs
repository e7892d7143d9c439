//! The store: what is kept of traces, and the files that keep it.
//!
//! - A batch is acknowledged only once the inbox file that holds it is durable.
//! - No file is ever changed or overwritten, except that the inbox's logs grow. The highest manifest says which count.
//! - Each record lies in exactly one live group, and a group in exactly one segment.
//! - No byte is used before its checksum has been compared.
//!
//! `docs/format.md` has the layout and the protocol.

mod backend;
mod batch;
mod checksummed;
mod compact;
mod compaction;
mod derive;
mod documents;
mod error;
mod filing;
mod forget;
mod frames;
mod groups;
mod inbox;
mod inbox_cache;
mod inbox_file;
mod inbox_writer;
mod index_key;
mod joint_snapshot;
mod keys;
mod layout;
mod lookup;
mod manifest;
mod records;
mod references;
mod row;
mod runs;
mod salvage;
mod scope;
mod segment;
mod settings;
mod sizes;
mod snapshot;
mod snapshot_cache;
mod storage;
mod store;
mod stored_ids;
mod stores;
mod streamed;
mod submanifest;
mod sweep;
#[cfg(test)]
mod tests;
mod ticket;
mod tombstones;
mod verify;
mod versions;
mod view;
mod writer;

pub use backend::Requests;
pub use batch::{Batch, EncodedEvidence};
pub use compact::Backlog;
pub use compaction::{CompactionSummary, Occasion};
pub use derive::*;
pub use error::{Error, Result};
pub use forget::{Forget, Matches};
pub use joint_snapshot::{JointSnapshot, Part};
pub use keys::{HashKey, Rotation};
pub use layout::FORMAT;
pub use row::{decode_facts, decode_origin};
pub use scope::{NO_TEAM, Scope, location_of};
pub use segment::{EVIDENCE, decode_evidence, evidence_schema};
pub use settings::{Period, Settings, retention};
pub use snapshot::{Snapshot, TableFile};
pub use snapshot_cache::Moment;
pub use store::Store;
pub use stored_ids::StoredIds;
pub use stores::{Member, Stores};
pub use ticket::Ticket;
pub use verify::Damage;
pub use writer::{Announced, Writer};

/// How long a writer may rely on a catalogue entry that it has stored. After that it sends the entry again, since a
/// compaction may have pruned it.
pub const ENTRY_LEASE: std::time::Duration = std::time::Duration::from_secs(1);

/// How many files are read at a time, which hides a bucket's latency.
const READS_AT_ONCE: usize = 16;

/// Locks a mutex even if it is poisoned. What the store's locks guard is consistent at every moment, so a panic cannot
/// spoil it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
