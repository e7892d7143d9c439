//! From one run's evidence to its calls, its run, its signals and its counts.
//!
//! Everything here is a pure function: it reads no file, no clock and no setting, and runs no query.

pub mod assemble;
pub mod ending;
pub mod frameworks;
pub mod purpose;
pub mod signals;
pub mod tables;
pub mod tally;
pub mod tiers;
pub mod tokens;
mod writer;

pub use writer::{TableWriter, declared_tables};
