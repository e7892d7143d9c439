//! The analyzer answers questions about a store: SQL, metrics, advice, regressions, comparisons and gates.

pub mod advice;
mod aliases;
pub mod changes;
pub mod check;
pub mod choices;
#[cfg(feature = "cluster")]
pub mod cluster;
pub mod compare;
mod condition;
pub mod definitions;
mod deriver;
pub mod doctor;
mod engine;
mod error;
mod filter;
pub mod labels;
pub mod metrics;
mod misses;
pub mod notify;
mod output;
pub mod prices;
pub mod regressions;
pub mod report;
mod roll_ups;
mod run_name;
pub mod runs;
pub mod sandbox;
pub mod services;
pub mod sql;
#[cfg(test)]
mod table_versions;
pub mod tables;
pub mod text;
mod threads;
pub mod timeline;

pub use aliases::Aliases;
pub use callgauge_model::nearest::{did_you_mean, nearest};
pub use callgauge_store::NO_TEAM;
pub use condition::parse_condition;
pub use deriver::deriver;
pub use engine::{Analyzer, Answer, Engine, Streamed};
pub use error::{Error, Result};
pub use filter::{Filter, exactly, parse_duration, parse_time};
pub use output::Encoding;
pub use run_name::RunName;
pub use threads::query_threads;
