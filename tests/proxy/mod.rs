//! `run` and `proxy model`. The test itself plays both the agent and the model.

pub mod agent;
mod command;
mod conversations;
mod faults;
mod relay;
pub mod rig;
mod telemetry;
