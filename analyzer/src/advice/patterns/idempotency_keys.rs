use callgauge_model::Tier;

use super::prelude::*;
use callgauge_derive::purpose;
use callgauge_derive::signals::idempotency_keys::*;
use callgauge_derive::tiers::TierBasis;

const REPEATS: Threshold = Threshold::runs(2);
const IF_REVERSIBLE: Threshold = Threshold::runs(5);
const IF_REVERSIBLE_AFTER_TIMEOUTS: Threshold = Threshold::share(0.02);

pub static PATTERN: Pattern = Pattern {
    id: "idempotency-keys",
    problem: Some(Problem::RepeatedWrite),
    safety: true,
    finds: "A mutation repeated with the same arguments after a success or a timeout, with no key or a fresh one.",
    matters: "The customer is refunded twice. A call that timed out may have taken effect all the same.",
    silent_on: "Repeated reads, one key that is reused, a tool that only sets a state or is annotated as idempotent, and a shell.",
    change: "Have the orchestrator, never the model, make a key from the run and the operation.",
    metric: "Mutations repeated within a run",
    signals: &[REPEATED],
    thresholds: || {
        format!(
            "{REPEATS} have a repeat. A `reversible` tool needs {IF_REVERSIBLE}. If such a tool is repeated only \
             after timeouts, the repeats must also be {IF_REVERSIBLE_AFTER_TIMEOUTS} of its calls."
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    for_each_tool(survey, &Select::of(REPEATED), |tool, repeated| {
        let [after_success, after_timeout, fresh_key] =
            [AFTER_SUCCESS, AFTER_TIMEOUT, FRESH_KEY].map(|detail| survey.count(&repeated.details(&[detail])));
        let idempotent = survey.definition(tool).is_some_and(|known| known.annotations.idempotent == Some(true));
        let is_guessed =
            survey.tier(tool).is_none_or(|(tier, basis)| basis != TierBasis::Setting && tier == Tier::Reversible);
        let is_harmless = is_guessed && purpose::sets_a_state(tool) || survey.runs_code(tool);
        if fresh_key == 0 && (idempotent || is_harmless || !survey.mutates(tool)) {
            return None;
        }
        let reversible = survey.tier(tool).map_or(fresh_key == 0, |(tier, _)| tier == Tier::Reversible);
        let threshold = match reversible {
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
        let candidate = Candidate::new(survey, repeated, survey.calls(repeated), threshold)?;
        let candidate = candidate
            .unsafe_if(true)
            .says(format!("{tool} repeats a change that may already have been made"))
            .fact(format!("Of these, {how}."));
        Some(candidate.fact(survey.tier_in_words(tool)).change(change).schema((fresh_key == 0).then_some(key)))
    })
}
