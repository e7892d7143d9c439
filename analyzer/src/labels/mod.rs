//! What labelling asks of the store: which runs to label, and which stored runs and tools some labels name.

mod index;
mod sample;

pub use sample::{RunToLabel, runs_to_label};
