//! The analyzer: from evidence to calls and runs, and from those to numbers and advice.

pub mod assemble;
