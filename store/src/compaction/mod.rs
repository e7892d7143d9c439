//! Compaction turns inbox files, and the stored groups that they touch, into new segments. `plan.rs` lists its steps.
//!
//! A query runs the same steps in memory over what is still in the inbox, so both give the same rows. Compacting
//! something twice changes nothing, which makes every retry and every crash safe.

mod commit;
mod expiry;
mod gather;
mod intake;
mod plan;
mod pruning;
mod rewrite;
mod seal_plan;
mod sealing;
mod state;
mod thread;
mod upgrade;

pub(crate) use expiry::Expiry;
pub(crate) use state::{Clock, Compaction, Mode};
pub use state::{CompactionSummary, Occasion};
pub(crate) use thread::CompactionThread;
