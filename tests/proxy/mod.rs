//! `run` and `proxy model`. The test itself plays both the agent and the model.

mod agent;
mod command;
mod conversations;
mod faults;
mod relay;
mod rig;
mod telemetry;
