//! The signals of the pattern `trim-results`.

use super::prelude::*;

/// A result that is large in itself and for its run. Its amount is its bytes.
pub const LARGE: &str = "large_result";
pub const LARGE_BYTES: u32 = 8_000;
pub const OF_CONTEXT: f64 = 0.1;
pub const BYTES_PER_TOKEN: u64 = 4;

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let bytes = |call: &Call<'_>| call.returned().map_or(0, |returned| returned.bytes);
    let mut large = story.calls().iter().filter(|call| bytes(call) >= LARGE_BYTES).peekable();
    if large.peek().is_none() {
        return;
    }
    let context = match story.run.responses.iter().filter_map(|response| response.facts.input_tokens).max() {
        Some(tokens) => tokens.saturating_mul(BYTES_PER_TOKEN),
        None => story.calls().iter().map(|call| u64::from(bytes(call))).sum(),
    };
    for call in large.filter(|call| f64::from(bytes(call)) / context.max(1) as f64 >= OF_CONTEXT) {
        notes.on(call, LARGE).amount(bytes(call));
    }
}
