//! Tells webhooks of each new regression and safety finding once, and of its end once.
//!
//! Each webhook has a `ledger` in the store, with what it has been told and what waits to be sent. Looking at the runs
//! only adds to ledgers, and each webhook's own task empties its ledger. So a slow webhook holds up nothing else, and
//! any number of servers, now or after a restart, work from the same record.

mod ledger;
mod notice;
mod notifier;
mod settings;
mod webhook;

pub use notifier::Notifier;
pub use settings::{Pace, Target};
