//! The store: what is kept of traces, and the files that keep it.

mod catalog;
mod derive;
mod evidence;
mod ids;
mod kept;
mod record;
mod settings;
mod vocabulary;

pub use catalog::*;
pub use derive::*;
pub use evidence::*;
pub use ids::*;
pub use kept::Kept;
pub use settings::Settings;
pub use vocabulary::*;

/// What one request or one part of a file adds to the store. It is written whole or not at all.
#[derive(Debug, Default)]
pub struct Batch {
    pub evidence: Vec<Evidence>,
    pub entries: Vec<Entry>,
}
