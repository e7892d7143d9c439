//! A run's path: its tools in order, such as `get_order > refund_order! > notify`.
//!
//! Calls in a row to one tool are one step. `!` marks a step whose first call failed or gave nothing.

use itertools::Itertools;

use super::story::{Notes, Story};
use crate::assemble::Outcome;

/// Every run that holds a call. Its detail is the path.
pub const PATH: &str = "path";
const SEPARATOR: &str = " > ";
const MAX_STEPS: usize = 24;

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    if story.calls().is_empty() {
        return;
    }
    let mut path = String::with_capacity(128);
    for call in story.calls().iter().dedup_by(|one, next| one.tool == next.tool).take(MAX_STEPS) {
        path.push_str(if path.is_empty() { "" } else { SEPARATOR });
        path.push_str(call.tool.filter(|tool| !tool.contains(['!', '>'])).unwrap_or("?"));
        path.push_str(if matches!(call.outcome, Outcome::Error | Outcome::Empty) { "!" } else { "" });
    }
    notes.on_run(PATH).detail(path);
}

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub tool: &'a str,
    pub failed: bool,
}

pub fn steps(path: &str) -> impl Iterator<Item = Step<'_>> {
    path.split(SEPARATOR).map(|step| Step { tool: step.trim_end_matches('!'), failed: step.ends_with('!') })
}

pub fn joined<'a>(tools: impl IntoIterator<Item = &'a str>) -> String {
    tools.into_iter().join(SEPARATOR)
}
