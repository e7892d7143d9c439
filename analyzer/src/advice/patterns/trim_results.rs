use super::prelude::*;
use callgauge_derive::signals::trim_results::*;

/// A tool's large results must hold this share of the bytes of all results, and be this large on average.
const OF_BYTES: f64 = 0.1;
const HUGE_BYTES: f64 = 20_000.0;
/// With this share, they need not be huge.
const MOST_BYTES: f64 = 0.5;
/// What is less than this for each run of the slice costs next to nothing.
const BYTES_A_RUN: f64 = 2_000.0;
const SEEN: Threshold = Threshold::runs(5);

pub static PATTERN: Pattern = Pattern {
    id: "trim-results",
    problem: Some(Problem::OversizedResults),
    safety: false,
    finds: "A tool whose large results make up much of what the model reads.",
    matters: "A result is paid for again on every later turn, and it buries what the model needs.",
    silent_on: "A large result that is rare, and one of some size that costs little.",
    change: "Return the fields that are needed, and an id to drill down with.",
    metric: "The tool's `result_bytes`, and input tokens a run",
    signals: &[LARGE],
    thresholds: || {
        format!(
            "A result is large if it has at least {}, and fills {} of its run's largest context. A tool must return \
             large results in {SEEN} or more. They must hold {} of the bytes of all results, or {} if they average \
             {}. They must also come to {} for each run. Several such tools are one finding.",
            in_kilobytes(LARGE_BYTES as f64),
            percent(OF_CONTEXT),
            percent(MOST_BYTES),
            percent(OF_BYTES),
            in_kilobytes(HUGE_BYTES),
            in_kilobytes(BYTES_A_RUN),
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    for_each_cause(
        survey,
        &Select::of(LARGE),
        |_| Some(()),
        |large| {
            let by_bytes = |tool: &&str| std::cmp::Reverse(survey.amount(&large.tool(Some(tool))) as u64);
            let large = &large.tools(&large.tools.iter().map(String::as_str).sorted_by_key(by_bytes).collect_vec());
            let candidate = Candidate::new(survey, large, survey.calls(large), SEEN)?;
            let (bytes, mean) = (survey.amount(large), survey.mean_amount(large));
            let share = bytes / survey.runs.result_bytes.max(1.0);
            let is_heavy = share >= if mean >= HUGE_BYTES { OF_BYTES } else { MOST_BYTES };
            if !is_heavy || bytes < BYTES_A_RUN * survey.runs.count as f64 {
                return None;
            }
            let needs_paging = |tool: &str| !survey.runs_code(tool) && survey.paging(tool).is_none();
            let paging =
                large.only_tool().filter(|tool| needs_paging(tool) && survey.definition(tool).is_some()).map(|_| {
                    json!({"properties": {
                        "limit": {"type": "integer", "default": 10, "maximum": 50},
                        "cursor": {"type": "string", "description": "From the previous page."},
                    }})
                });
            let sizes = large.tools.iter().map(|tool| {
                let own = large.tool(Some(tool));
                let share = percent(survey.amount(&own) / survey.runs.result_bytes.max(1.0));
                format!(
                    "The large results of {tool} average {}, and hold {share} of the bytes of all results.",
                    in_kilobytes(survey.mean_amount(&own))
                )
            });
            let candidate = sizes.fold(candidate, Candidate::fact).schema(paging).depth(Depth::Unexplained);
            let candidate = candidate
                .says(clause(large, &format!("returns oversized results, {} on average,", in_kilobytes(mean))));
            Some(candidate.change(large.tools.iter().map(|tool| remedy(survey, tool)).join(" ")))
        },
    )
}

fn remedy(survey: &Survey<'_>, tool: &str) -> String {
    match survey.paging(tool) {
        _ if survey.runs_code(tool) => {
            format!(
                "Cap the output of {tool}, and have the note on a cut say how much is left and how to ask for less."
            )
        }
        Some(parameters) => {
            format!("Have {tool} return only the fields that the model uses, and less by default for {parameters}.")
        }
        None => format!(
            "Have {tool} return only the fields that the model uses, a few items at a time unless it asks for more."
        ),
    }
}
