//! Roll-ups: a table's rows in groups, each with the count and the sums of its rows.
//!
//! A query names the `columns` that it needs, and a [`Fold`] groups the table's rows by those that are keys. The usual
//! choices of columns are `declared`, and the store keeps what they fold to with each sealed segment.

mod classes;
mod columns;
mod declared;
mod fold;
mod measures;

pub mod shapes;
mod tables;
pub mod traits;

pub use columns::{FIRST, LAST, RUN_TIME, integers};
pub use declared::{DAY, HOUR, Stored, for_the_store, stored};
pub use fold::{Fold, PERIOD, WholeRuns, conform};
pub use tables::{Table, tables};

/// The SQL schema in which the analyzer's own queries find the roll-ups. No SQL that a user writes may reach it, since
/// `count(*)` counts groups there.
pub const SCHEMA: &str = "rolled";
