use super::prelude::*;
use callgauge_derive::signals::trim_results::*;

const OF_CALLS: Threshold = Threshold::share(0.2);
const OF_RUNS: Threshold = Threshold::share(0.06);

pub static PATTERN: Pattern = Pattern {
    id: "trim-results",
    safety: false,
    finds: "A tool's results take a large share of the context.",
    matters: "A result is paid for again on every later turn, and it buries what the model needs.",
    silent_on: "A large result that is rare.",
    change: "Return the fields that are needed, and an id to drill down with.",
    metric: "The tool's `result_bytes`, and input tokens a run",
    signals: &[LARGE],
    thresholds: || {
        format!(
            "{OF_CALLS} of the tool's calls return at least {LARGE_BYTES} bytes and {} of the run's largest context, at \
             {BYTES_PER_TOKEN} bytes a token; and there are as many of them as {OF_RUNS} of runs.",
            percent(OF_CONTEXT)
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    for_each_tool(survey, &Select::of(LARGE), |tool, large| {
        let candidate = Candidate::new(survey, large, survey.all_calls(Some(tool)), OF_CALLS)?;
        let bytes = survey.mean_amount(large);
        let size = format!(
            "These average {:.0} KB, or about {:.0},000 tokens on every later turn.",
            bytes / 1e3,
            bytes / 1e3 / BYTES_PER_TOKEN as f64
        );
        let change =
            "Return only the fields that the model uses, with an id to fetch the rest by, and page long lists.";
        let limit = json!({"properties": {
            "limit": {"type": "integer", "default": 10, "maximum": 50},
            "cursor": {"type": "string", "description": "From the previous page."},
        }});
        OF_RUNS.admits(candidate.count, survey.runs.count).then(|| {
            candidate
                .says("return a result that takes a large share of the context")
                .fact(size)
                .change(change)
                .schema(limit)
        })
    })
}
