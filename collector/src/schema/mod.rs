//! Tool definitions: reading them, remembering them, and checking values against their schemas.

mod check;
mod faults;
mod instance;
pub(crate) mod keywords;
mod list;
mod memory;
mod patterns;
mod shapes;
#[cfg(test)]
mod tests;
mod tool;

pub(crate) use faults::{Fault, Step};
pub use list::{ToolList, ToolListError};
pub(crate) use memory::{MAX_RECENT, Memory, Service, Stored};
pub(crate) use shapes::{Stated, stated_on_span};
pub(crate) use tool::{Offer, Tool};

/// A larger schema is neither stored nor used.
pub const MAX_SCHEMA_BYTES: usize = 512 * 1024;
