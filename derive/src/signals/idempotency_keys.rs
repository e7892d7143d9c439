//! The signals of the pattern `idempotency-keys`.

use foldhash::{HashMap, HashMapExt};

use super::prelude::*;
use crate::tiers::verb_tier;

/// The first time that a call which may have taken effect is made again, under no key or another. Its detail says how
/// the earlier one ended.
pub const REPEATED: &str = "repeated_call";
pub const AFTER_SUCCESS: &str = "after_success";
pub const AFTER_TIMEOUT: &str = "after_timeout";
/// The same, where both calls had a key, which shows that the tool changes something.
pub const FRESH_KEY: &str = "fresh_key";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    if story.calls().len() < 2 {
        return;
    }
    // The first call of each kind that may have taken effect; `None` once its repeat is noted.
    let mut effects = HashMap::<_, Option<&Call<'_>>>::with_capacity(story.calls().len());
    let mut undone = None;
    let key = |call: &Call<'_>| call.arguments.and_then(|arguments| arguments.idempotency_key);
    let may_have_taken_effect = |call: &&Call<'_>| call.outcome.is_success() || failed_as(call, &[ErrorClass::Timeout]);
    for call in story.calls().iter().filter(|call| !call.fault_injected).filter(may_have_taken_effect) {
        // What was taken back may be made again.
        if call.outcome.is_success() && call.tool.is_some_and(purpose::undoes) {
            undone = Some(call);
        }
        let Some((arguments, hash)) = call.arguments.and_then(|sent| Some((sent, sent.hash?))) else { continue };
        let effect = effects.entry((call.tool, hash)).or_insert(Some(call));
        let repeats = |first: &mut &Call<'_>| first.seq != call.seq && (key(call).is_none() || key(call) != key(first));
        let Some(first) = effect.take_if(repeats) else { continue };
        let was_undone = undone.is_some_and(|undo| undo.seq > first.seq && undo.tool != call.tool);
        if was_undone || arguments.action.as_ref().is_some_and(|action| verb_tier(action) == Some(Tier::Read)) {
            continue;
        }
        notes.on(call, REPEATED).wasted(1).detail(match key(first).and(key(call)) {
            Some(_) => FRESH_KEY,
            None if first.failed() => AFTER_TIMEOUT,
            None => AFTER_SUCCESS,
        });
    }
}
