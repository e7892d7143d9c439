use super::prelude::*;

/// A result that is large in itself and for its run. Its amount is its bytes.
const LARGE: &str = "large_result";
const LARGE_BYTES: u32 = 8_000;
const OF_CONTEXT: f64 = 0.1;
const BYTES_PER_TOKEN: u64 = 4;
const OF_CALLS: Bar = Bar::share(0.2);
const OF_RUNS: Bar = Bar::share(0.06);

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
    note: Some(note),
    find,
};

fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let bytes = |call: &Call<'_>| call.returned().map_or(0, |returned| returned.bytes);
    let mut large = story.calls().iter().filter(|call| bytes(call) >= LARGE_BYTES).peekable();
    if large.peek().is_none() {
        return;
    }
    let context = match story.run.responses.iter().filter_map(|response| response.facts.input_tokens).max() {
        Some(tokens) => tokens.saturating_mul(BYTES_PER_TOKEN),
        None => story.calls().iter().map(|call| u64::from(bytes(call))).sum(),
    };
    for call in large.filter(|call| ratio(bytes(call).into(), context) >= OF_CONTEXT) {
        notes.on(call, LARGE).amount(bytes(call));
    }
}

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    for_each_tool(survey, &Select::of(LARGE), |tool, large| {
        let draft = Draft::new(survey, large, survey.all_calls(Some(tool)), OF_CALLS)?;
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
        OF_RUNS.admits(draft.count, survey.runs.count).then(|| {
            draft
                .says("return a result that takes a large share of the context")
                .fact(size)
                .change(change)
                .schema(limit)
        })
    })
}
