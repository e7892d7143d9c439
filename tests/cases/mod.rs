//! The right calls from what frameworks emit.

mod assembly;
mod dialects;
mod recorded;
mod runs;
