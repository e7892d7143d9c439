//! The signals of the pattern `design-fallback`.

use super::prelude::*;

/// An outage that the tool never came back from, after which the model tried nothing else and answered.
pub const ANSWERED: &str = "answered_after_outage";
pub const OUTAGES: &[ErrorClass] = &[ErrorClass::Timeout, ErrorClass::Unavailable];

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let answered = match story.run.responses.last() {
        Some(last) => !last.made_calls && last.facts.answered != Some(false),
        None => story.run.completed == Some(true),
    };
    let outages = story.first_failures().filter(|(call, _)| answered && failed_as(call, OUTAGES));
    for (call, streak) in outages.filter(|(call, _)| call.eventually_recovered == Some(false)) {
        let mut later = story.calls().iter().skip(call.seq as usize);
        if later.all(|other| other.turn == call.turn || other.tool == call.tool) {
            notes.on(call, ANSWERED).wasted(streak.attempts);
        }
    }
}
