//! The analyzer: from evidence to calls and runs, and from those to numbers and advice.

pub mod advice;
pub mod api;
pub mod assemble;
