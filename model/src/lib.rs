//! The words of the domain: evidence, outcomes, classes and redacted text.
//!
//! Every other crate speaks in these types. This one does no input or output.

mod catalog;
mod cbor;
pub mod counts;
mod evidence;
mod ids;
pub mod nearest;
mod record;
mod redacted;
mod run_index;
pub mod spellings;
mod vocabulary;
pub mod words;

pub use catalog::*;
pub use evidence::*;
pub use ids::*;
pub use redacted::{Redacted, Screened};
pub use run_index::*;
pub use vocabulary::*;
