//! The derived tables, each declared once with its columns' names, kinds, descriptions and values.
//!
//! Every row carries what its run is filtered by, so that a query is a plain scan of one table.

pub mod assertions;
mod calls;
mod columns;
mod declared;
mod faults;
mod injected;
mod runs;

pub use calls::{Calls, OfTier, TierColumns};
pub use columns::*;
pub use declared::*;
pub use faults::{Failures, Rejections};
pub use injected::InjectedFaults;
pub use runs::{RunTools, Runs};
