//! Decides which tool calls are made to fail, and what the agent then gets.

mod draw;
mod effect;
mod profile;
mod rule;

pub use draw::{Faults, OnlyReads, Plan, RunFaults};
pub use effect::Effect;
pub use profile::{ProfileError, read_profile};
pub use rule::{Fault, Rule, RuleError};
