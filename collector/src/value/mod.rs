//! One tree type for OTLP's values and for the JSON inside them, borrowed from the request or from its arena.

mod parse;
mod tree;

pub use parse::{MAX_DEPTH, SyntaxError, parse_json, parse_json_prefix, parse_literal, parse_standard_prefix};
pub use tree::{Entries, Value};
