//! The tables that are not derived from runs, and the reference of all that analysts see.

mod reference;
pub(crate) mod spans;
mod tools;

pub use reference::{public_tables, reference, type_name};
pub use spans::known as known_attributes;
pub(crate) use spans::{HEX, TEAM, spans};
pub(crate) use tools::tools;
