//! The signals of the pattern `trim-results`.

use super::prelude::*;
use crate::tokens::{BYTES_PER_TOKEN, result_bytes};

/// A result that is large in itself and for its run. Its amount is its bytes.
pub const LARGE: &str = "large_result";
pub const LARGE_BYTES: u64 = 8_000;
pub const OF_CONTEXT: f64 = 0.1;
/// The share of a run's results that one tool must have to be what filled the context.
const FILLS: f64 = 0.33;

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let mut large = story.calls().iter().filter(|call| result_bytes(call) >= LARGE_BYTES).peekable();
    if large.peek().is_none() {
        return;
    }
    let context = match story.run.responses.iter().filter_map(|response| response.facts.input_tokens).max() {
        Some(tokens) => tokens.saturating_mul(BYTES_PER_TOKEN),
        None => story.calls().iter().map(result_bytes).sum(),
    };
    let filler = (story.end.ending == Ending::ContextOverflow).then(|| fills_the_context(story)).flatten();
    for call in large.filter(|call| result_bytes(call) as f64 / context.max(1) as f64 >= OF_CONTEXT) {
        let tokens = story.tokens.of_call(call);
        // A result of a fair size would have cost something too.
        let input = tokens.result.saturating_sub(LARGE_BYTES / BYTES_PER_TOKEN).saturating_mul(tokens.later_turns);
        let signal = notes.on(call, LARGE).amount(result_bytes(call) as f64);
        signal.tokens(Spent { input, output: 0, estimated: tokens.result_estimated });
        signal.fatal(filler.is_some_and(|filler| filler.tool == call.tool));
    }
}

/// The first call to the tool that returned the most bytes, if it returned much.
pub fn fills_the_context<'a>(story: &Story<'a>) -> Option<&'a Call<'a>> {
    let calls = story.calls().iter().sorted_by_key(|call| call.tool);
    let tools = calls.as_slice().chunk_by(|one, next| one.tool == next.tool);
    let (bytes, first) = tools
        .map(|calls| (calls.iter().copied().map(result_bytes).sum::<u64>(), calls[0]))
        .max_by_key(|tool| tool.0)?;
    let all: u64 = story.calls().iter().map(result_bytes).sum();
    (bytes >= LARGE_BYTES && bytes as f64 >= FILLS * all as f64).then_some(first)
}
