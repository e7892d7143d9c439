//! Tool definitions: reading them, remembering them, and checking values against their schemas.

mod cache;
mod check;
mod faults;
mod file;
mod instance;
pub(crate) mod keywords;
mod patterns;
mod shapes;
#[cfg(test)]
mod tests;
mod tool;
mod validator;

pub(crate) use cache::{MAX_RECENT, Marks, SchemaCache, Service};
pub(crate) use faults::{Fault, Step};
pub use file::{ToolListError, ToolListFile};
pub use shapes::tool_names;
pub(crate) use shapes::{RawDefinition, definition_on_span};
pub(crate) use tool::{Tool, ToolList};
pub use validator::Validator;

/// A larger schema is neither stored nor used.
pub const MAX_SCHEMA_BYTES: usize = 512 * 1024;
