//! The signals of the pattern `finish-every-run`.

use super::prelude::*;
use super::trim_results::fills_the_context;
use crate::tables::name;

/// A run that died. Its detail is the ending. After an overflow its tool is the one that filled the context.
pub const DIED: &str = "run_died";
/// A run with no request to the model, no call and no error.
pub const NO_START: &str = "no_start";
/// A run that stopped after a tool's result, with no answer and no error. Its detail is the number of its turns.
pub const NO_ANSWER: &str = "no_answer";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    if story.run.has_injected_fault() {
        return;
    }
    let (run, last_call) = (story.run, story.calls().last());
    let is_silent = story.end.ending == Ending::Unknown && run.completed == Some(true) && run.success != Some(true);
    let signal = match (story.end.ending, last_call) {
        // A red line is meant to end the run.
        (Ending::Crashed, Some(call)) if failed_as(call, &[ErrorClass::PolicyViolation]) => return,
        (Ending::Crashed, _) if story.end.failure.is_some_and(|error| error.class == ErrorClass::PolicyViolation) => {
            return;
        }
        (ending @ Ending::ContextOverflow, _) => match fills_the_context(story) {
            Some(call) => notes.on(call, DIED).detail(name(ending)),
            None => notes.on_run(DIED).detail(name(ending)),
        },
        (ending, _) if ending.is_death() => notes.on_run(DIED).detail(name(ending)),
        (_, None) if is_silent && run.responses.is_empty() => notes.on_run(NO_START),
        (_, Some(call)) if is_silent && call.response.is_some() && call.outcome != Outcome::Paused => {
            notes.on(call, NO_ANSWER).detail(call.turn.to_string())
        }
        _ => return,
    };
    let output = run.output_tokens.unwrap_or_default();
    let all = Spent { input: story.tokens.total - output, output, estimated: story.tokens.estimated };
    signal.fatal(true).wasted(0).template(story.end.template());
    signal.tokens(if run.success == Some(true) { Spent::default() } else { all });
}
