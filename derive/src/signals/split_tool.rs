//! The signals of the pattern `split-tool`.

use super::prelude::*;
use crate::tiers::verb_tier;
use callgauge_model::words::names_an_action;

/// A call with an action that was refused, or that turned out to be the wrong one. Its detail says which.
pub const WRONG_ACTION: &str = "wrong_action";
pub const MIXED_UP: &str = "mixed_up";
/// A look-up that finds nothing, or a refused permission, would fail in a tool of its own too.
pub const MISUSES: &[ErrorClass] =
    &[ErrorClass::InvalidArguments, ErrorClass::BusinessRule, ErrorClass::Internal, ErrorClass::Other];

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let expected = story.run.label.as_ref().map_or(&[][..], |label| &label.expected_calls);
    let key_ids = || story.run.evidence.iter().map(|row| row.origin.key_id);
    let expected = Vec::from_iter(expected.iter().filter(|expected| expected.is_comparable(key_ids())));
    for (at, call) in story.calls().iter().enumerate() {
        let Some(action) = parameters(call).iter().find(|parameter| names_an_action(&parameter.name)) else { continue };
        let reads = || call.arguments.and_then(|sent| verb_tier(sent.action.as_ref()?)) == Some(Tier::Read);
        let redone = story.calls().get(at + 1).is_some_and(|next| {
            let differs = |parameter: &&Parameter| {
                !parameters(call).iter().any(|sent| sent.name == parameter.name && sent.hash == parameter.hash)
            };
            let same_target = next.tool == call.tool && next.turn > call.turn && parameters(next).len() > 1;
            let changed = || parameters(next).iter().filter(differs).map(|parameter| &parameter.name);
            let next_reads = || next.arguments.and_then(|sent| verb_tier(sent.action.as_ref()?)) == Some(Tier::Read);
            same_target && changed().eq([&action.name]) && !next_reads()
        });
        let of_tool = expected.iter().filter(|expected| Some(expected.tool.as_str()) == call.tool);
        let wanted =
            || of_tool.clone().flat_map(|expected| &expected.arguments).filter(|(name, _)| *name == action.name);
        let unexpected = wanted().next().is_some() && wanted().all(|(_, hash)| *hash != action.hash);
        if call.first_failure && failed_as(call, MISUSES) {
            notes.on(call, WRONG_ACTION).parameter(Some(&action.name)).detail("refused");
        } else if call.outcome.is_success() && (redone || unexpected) && !reads() {
            notes.on(call, WRONG_ACTION).parameter(Some(&action.name)).detail(MIXED_UP).wasted(1);
        }
    }
}
