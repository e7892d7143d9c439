//! A segment holds some whole groups of evidence, the tables derived from them, and an index. Its files never change.
//! When a group moves to a later segment, the manifest adds its rows to this segment's deletion vectors.
//!
//! A segment is built small and *open*. Later it is *sealed*: copied into one large segment with the others of its day.

mod bloom;
mod build;
mod concatenate;
mod deletion_vector;
mod encoder;
mod evidence;
mod index;
mod index_writer;
mod metadata;
mod reader;
mod roll_up;

pub(crate) use build::{Placement, build, sent_times_of};
pub(crate) use concatenate::concatenate;
pub use evidence::{decode_evidence, evidence_schema};
pub(crate) use index::RowRange;
pub use metadata::EVIDENCE;
pub(crate) use metadata::{Bounds, Day, RollUps, Segment, Table};
pub(crate) use roll_up::roll_up;
