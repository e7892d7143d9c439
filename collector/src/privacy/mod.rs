//! Decides which text may be stored. Everything else leaves as a keyed hash, or not at all.
//!
//! This is the only module that makes a [`Redacted`](callgauge_model::Redacted) from a trace's text.

mod attributes;
mod definitions;
mod distinct;
mod fields;
mod hash;
mod liveness;
mod names;
mod secrets;
mod shape;
mod step;
mod template;
#[cfg(test)]
mod tests;
mod words;

pub use attributes::identifies_a_person;
pub(crate) use attributes::{AttributeKey, MASTRA_USER};
pub(crate) use names::{holds_a_value, is_one_term};
pub(crate) use secrets::credentials_in;
pub use secrets::{SECRET, masked_credentials, names_a_credential};
pub(crate) use shape::{is_opaque, is_sentence};
pub use step::{Privacy, Settings};
use step::{clear_value, keep};
pub(crate) use words::{Words, is_ordinary};
