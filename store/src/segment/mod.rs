//! A segment holds some whole groups of evidence, the tables derived from them, and an index. Its files never change.
//! When a group moves to a later segment, the manifest adds its rows to this segment's deletion vectors.

mod build;
mod deletion_vector;
mod evidence;
mod index;
mod metadata;

pub(crate) use build::build;
pub use evidence::{decode_evidence, evidence_schema};
pub(crate) use index::RowRange;
pub use metadata::EVIDENCE;
pub(crate) use metadata::{Segment, Table};
