use callgauge_store::Tier;
use foldhash::{HashMap, HashMapExt};

use super::prelude::*;
use crate::advice::tool::verb_tier;

/// The first time that a call which may have taken effect is made again, under no key or another. Its detail says how
/// the earlier one ended.
const REPEATED: &str = "repeated_call";
const AFTER_SUCCESS: &str = "after_success";
const AFTER_TIMEOUT: &str = "after_timeout";
/// The same, where both calls had a key, which shows that the tool changes something.
const FRESH_KEY: &str = "fresh_key";
const REPEATS: Bar = Bar::runs(2);
const IF_REVERSIBLE: Bar = Bar::runs(5);
const IF_REVERSIBLE_AFTER_TIMEOUTS: Bar = Bar::share(0.02);

pub static PATTERN: Pattern = Pattern {
    id: "idempotency-keys",
    safety: true,
    finds: "A mutation repeated with the same arguments after a success or a timeout, with no key or a fresh one.",
    matters: "The customer is refunded twice. A call that timed out may have taken effect all the same.",
    silent_on: "Repeated reads, one key that is reused, and a tool annotated as idempotent.",
    change: "Have the orchestrator, never the model, make a key from the run and the operation.",
    metric: "Mutations repeated within a run",
    signals: &[REPEATED],
    thresholds: || {
        format!(
            "{REPEATS} with a repeat. A `reversible` tool needs {IF_REVERSIBLE}, and there repeats after a timeout \
             alone must be {IF_REVERSIBLE_AFTER_TIMEOUTS} of its calls."
        )
    },
    note: Some(note),
    find,
};

fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    if story.calls().len() < 2 {
        return;
    }
    // The first call of each kind that may have taken effect; `None` once its repeat is noted.
    let mut effects = HashMap::<_, Option<&Call<'_>>>::with_capacity(story.calls().len());
    let key = |call: &Call<'_>| call.arguments.and_then(|arguments| arguments.idempotency_key);
    for call in story.calls().iter().filter(|call| call.outcome.is_success() || failed_as(call, &[ErrorClass::Timeout]))
    {
        let Some((arguments, hash)) = call.arguments.and_then(|sent| Some((sent, sent.hash?))) else { continue };
        let effect = effects.entry((call.tool, hash)).or_insert(Some(call));
        let repeats = |first: &mut &Call<'_>| first.seq != call.seq && (key(call).is_none() || key(call) != key(first));
        let Some(first) = effect.take_if(repeats) else { continue };
        if arguments.action.as_ref().is_some_and(|action| verb_tier(action) == Some(Tier::Read)) {
            continue;
        }
        notes.on(call, REPEATED).wasted(1).detail(match key(first).and(key(call)) {
            Some(_) => FRESH_KEY,
            None if first.failed() => AFTER_TIMEOUT,
            None => AFTER_SUCCESS,
        });
    }
}

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    for_each_tool(survey, &Select::of(REPEATED), |tool, repeated| {
        let [after_success, after_timeout, fresh_key] =
            [AFTER_SUCCESS, AFTER_TIMEOUT, FRESH_KEY].map(|detail| survey.count(&repeated.details(&[detail])));
        let idempotent = survey.definition(tool).is_some_and(|known| known.annotations.idempotent == Some(true));
        if fresh_key == 0 && (idempotent || !survey.mutates(tool)) {
            return None;
        }
        let reversible = survey.tier(tool).map_or(fresh_key == 0, |(tier, _)| tier == Tier::Reversible);
        let bar = match reversible {
            false => REPEATS,
            true if after_success + fresh_key >= IF_REVERSIBLE.runs => IF_REVERSIBLE,
            true => IF_REVERSIBLE_AFTER_TIMEOUTS,
        };
        let how = [
            (after_success, "follow a success, with no key"),
            (after_timeout, "follow a timeout, with no key"),
            (fresh_key, "carry a fresh key"),
        ];
        let how = how.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!("{count} {how}")).join("; ");
        let change = format!(
            "Have the orchestrator add a key made from the run id, the tool and the arguments, and have {tool} \
             return the first result when it sees a key again. Do not let the model choose the key."
        );
        let key = json!({"properties": {"idempotency_key": {
            "type": "string",
            "description": "Set by the orchestrator. A call that repeats a key has no further effect.",
        }}});
        let draft = Draft::new(survey, repeated, survey.all_calls(Some(tool)), bar)?;
        let draft = draft.says("repeat a change that may already have been made").fact(format!("Of these, {how}."));
        Some(draft.fact(survey.tier_in_words(tool)).change(change).schema((fresh_key == 0).then_some(key)))
    })
}
