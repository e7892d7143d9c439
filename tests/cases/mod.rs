//! The right calls from what frameworks emit.

mod assembly;
mod coding_agents;
mod copies;
mod dialects;
mod frameworks;
mod lone_spans;
mod own_output;
mod plumbing;
mod recorded;
mod runs;
