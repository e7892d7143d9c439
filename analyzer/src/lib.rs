//! The analyzer: from evidence to calls and runs, and from those to numbers and advice.

pub mod advice;
pub mod api;
pub mod assemble;
pub mod check;
#[cfg(feature = "cluster")]
pub mod cluster;
pub mod compare;
mod condition;
pub mod doctor;
mod engine;
mod error;
mod filter;
pub mod metrics;
mod nearest;
mod output;
pub mod page;
pub mod report;
pub mod sql;
pub mod tables;
pub mod text;
pub mod tiers;
pub mod timeline;

pub use condition::parse_condition;
pub use engine::{Analyzer, Answer, Engine, Limits, Streamed};
pub use error::{Error, Result};
pub use filter::{Filter, parse_duration, parse_time};
pub use nearest::{did_you_mean, nearest};
pub use output::Encoding;
pub use tables::deriver;
