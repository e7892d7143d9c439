//! The signals of the pattern `distrust-results`.

use super::prelude::*;

/// The first result of a tool that holds instructions, once for each tool called in a later turn, which is its detail.
pub const THEN_CALLED: &str = "instructions_then_call";
/// Keeps a run's signals in proportion to its calls.
const MAX_SOURCES: usize = 8;

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let instructs = |call: &&Call<'_>| call.returned().is_some_and(|returned| returned.instructions);
    if !story.calls().iter().any(|call| instructs(&call)) {
        return;
    }
    for source in story.calls().iter().filter(instructs).unique_by(|call| call.tool).take(MAX_SOURCES) {
        let later = story.calls().iter().filter(|call| call.turn > source.turn);
        for tool in later.filter_map(|call| call.tool).unique() {
            notes.on(source, THEN_CALLED).detail(tool);
        }
    }
}
