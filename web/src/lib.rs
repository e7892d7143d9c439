//! The HTTP API and the page: two thin views of the analyzer's answers.

pub mod api;
pub mod page;
