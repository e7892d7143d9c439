//! The signals of the pattern `distinguish-tools`.

use super::prelude::*;

/// The first call to a tool that its run's label did not expect. Its detail is an expected tool that was not called.
pub const CONFUSED: &str = "confused";
/// A run with more mistakes than this shows no particular pair.
const MAX_PAIRS: usize = 4;

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let Some(selection) = &story.run.selection else { return };
    if selection.wrong.len() * selection.missed.len() > MAX_PAIRS {
        return;
    }
    for (&wrong, &missed) in selection.wrong.iter().cartesian_product(&selection.missed) {
        let Some(at) = story.calls().iter().position(|call| call.tool == Some(wrong)) else { continue };
        // Turning to another tool after a failure is no mix-up.
        if story.calls()[..at].iter().all(|call| call.eventually_recovered != Some(false)) {
            notes.on(&story.calls()[at], CONFUSED).detail(missed).wasted(1);
        }
    }
}
