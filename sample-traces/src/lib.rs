//! A support agent for a small shop, and the traces of it that `callgauge demo` shows.
//!
//! The tools really run, against a shop in memory. The model is a seeded script that knows of the tools only what
//! their definitions and replies tell it. Version 1 has badly designed tools; version 2 took callgauge's advice.
//! The same [`Plan`] gives the same bytes.

mod agent;
pub mod bundle;
pub mod cli;
mod model;
mod shop;
mod task;
mod telemetry;
mod tools;
mod traffic;

pub use agent::Detail;
pub use task::Label;
pub use tools::Release;
pub use traffic::{Batch, Plan};

/// Its sequence is the same on every platform.
type Dice = rand_chacha::ChaCha8Rng;
