use super::prelude::*;
use callgauge_derive::signals::validate_results::*;

const OF_CALLS: Threshold = Threshold::share(0.03);

pub static PATTERN: Pattern = Pattern {
    id: "validate-results",
    problem: Some(Problem::Other),
    safety: false,
    finds: "Results that break the output schema or a plausibility rule, and partial results returned as plain successes.",
    matters: "The model takes any success at its word, and passes a wrong or incomplete answer on as fact.",
    silent_on: "A stale answer that is labelled as such and stands in for a source that failed.",
    change: "Check a result's shape, then its plausibility, and make partial a state of its own.",
    metric: "Results that are `partial` or break a check",
    signals: &[DOUBTFUL],
    thresholds: || format!("{OF_CALLS} of the tool's calls return such a result."),
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let elsewhere = survey.elsewhere(Select::of(DOUBTFUL));
    for_each_tool(survey, &Select::of(DOUBTFUL), |tool, doubtful| {
        let candidate = Candidate::new(survey, doubtful, survey.calls(doubtful), OF_CALLS.beside(elsewhere(doubtful)))?;
        let reasons = survey.details(doubtful);
        let in_words = reasons.iter().map(|&reason| match reason {
            MISSHAPEN => "breaks the output schema",
            IMPLAUSIBLE => "breaks a plausibility rule",
            _ => "is partial or stale",
        });
        let candidate = candidate
            .says(format!("{tool} reports success with a result that {}", in_words.format(" or ")))
            .depth(Depth::Source);
        let fields = survey.parameters(doubtful).into_iter().filter_map(|(field, _)| field).collect_vec();
        let candidate =
            candidate.fact((!fields.is_empty()).then(|| format!("At fault in the result: {}.", list(fields))));
        Some(if reasons.first() == Some(&PARTIAL) {
            let state = json!({"status": "partial", "missing": "<what is left out>", "next": "<how to get the rest>"});
            candidate
                .change("Make partial a state of its own, which the loop retries or reports to the user.")
                .schema(state)
        } else {
            candidate
                .change("Check each result's shape, then its plausibility, and return an error in place of a bad one.")
        })
    })
}
