//! What got worse, since when, and with which change. `docs/regressions.md` has the method and its sources.
//!
//! 1. A few scans `read` the `counts` of each tool and `measure`, in `steps` of time.
//! 2. Each `series` is cut where its level changed, and its rises are set beside the `causes` that could explain them.
//! 3. `detect` keeps the rises that stand out among so many tests.
//! 4. Of the last week's rises, those that the `mix` of tasks explains are left out.
//!
//! [`Recent`] asks this of the last week, and [`Slice`] of two sets of runs. Everything that reports a regression goes
//! through one of the two.

mod alerts;
mod causes;
mod counts;
mod detect;
mod measure;
mod mix;
mod read;
mod recent;
mod renames;
mod row;
mod series;
mod slice;
mod steps;
#[cfg(test)]
mod tests;
mod totals;

pub use alerts::Alerts;
pub use counts::{Place, Subject};
pub use measure::Measure;
pub use recent::Recent;
pub use renames::Rename;
pub use row::Regression;
pub use slice::Slice;
