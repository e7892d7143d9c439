use super::prelude::*;
use crate::advice::resolved::WEEK;
use callgauge_derive::signals::design_fallback::*;

const OF_OUTAGES: Threshold = Threshold::share(0.3);
const OF_CALLS: Threshold = Threshold::share(0.02);
const TYPICAL: f64 = 0.55;

pub static PATTERN: Pattern = Pattern {
    id: "design-fallback",
    problem: Some(Problem::TransientFailure),
    safety: false,
    finds: "The model answers after an outage that it did not recover from, with no other source tried.",
    matters: "With no data and no way out, a model tends to answer all the same. Traces cannot show whether it was right.",
    silent_on: "Escalation, or another source.",
    change: "Offer another source, a stale answer that is labelled as such, or escalation.",
    metric: "Task success in runs with an unrecovered failure",
    signals: &[ANSWERED, FIRST_FAILURE],
    thresholds: || {
        format!(
            "{OF_OUTAGES} of the tool's timeouts and outages end so, and those are {OF_CALLS} of its calls. It is \
             resolved only after a week without one."
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    for_each_tool(survey, &Select::of(ANSWERED), |tool, answered| {
        let base = survey.among(&Select::of(FIRST_FAILURE).tool(Some(tool)).classes(OUTAGES), "outages");
        // The end of an outage is no sign that the next will be handled better.
        let candidate = Candidate { lull: WEEK, ..Candidate::new(survey, answered, base, OF_OUTAGES)? };
        let change = format!(
            "Decide what happens when {tool} is down: another source, the last good answer labelled with its age, or \
             a hand-off to a person. Name that path in the error."
        );
        let error = json!({"error": {"message": "<as now>", "retryable": false, "instead": "<the tool to turn to>"}});
        let depth = Depth::of_handling(candidate.share(), TYPICAL);
        OF_CALLS.admits(candidate.count, survey.totals(Some(tool)).calls).then(|| {
            candidate
                .says(format!("The agent answers without {tool} when it is down, and tries nothing else,"))
                .change(change)
                .schema(error)
                .depth(depth)
        })
    })
}
