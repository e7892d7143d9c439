use super::prelude::*;
use callgauge_derive::signals::page_results::*;

const OF_RUNS: Threshold = Threshold { sure: 0.02, ..Threshold::share(0.05) };

pub static PATTERN: Pattern = Pattern {
    id: "page-results",
    problem: Some(Problem::TruncatedResults),
    safety: false,
    finds: "Results that are truncated, with no way to get the rest.",
    matters: "The model answers from the first part as if it were the whole, or spends turns on getting at the rest.",
    silent_on: "A result that says how to get the rest.",
    change: "Let the model ask for less or for the next part, and say how in the note that marks the cut.",
    metric: "Results that are `partial`",
    signals: &[CUT],
    thresholds: || format!("{OF_RUNS} of runs get such a result. Cuts in several tools are one finding."),
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let all = Select::of(CUT);
    let cut = all.tools(&survey.tools_with(&all));
    let candidate = Candidate::new(survey, &cut, survey.all_runs(), OF_RUNS).map(|candidate| {
        let paging = cut.tools.iter().find_map(|tool| Some((tool, survey.paging(tool)?)));
        let change = match (cut.only_tool(), paging) {
            (Some(tool), Some((_, parameters))) => {
                format!("Have the note that marks the cut say how to get the rest of {tool}'s result with {parameters}.")
            }
            (Some(tool), None) => format!(
                "Give {tool} a way to ask for less or for the next part, such as a range or a cursor, and name it in the \
                 note that marks the cut."
            ),
            (None, _) => "Where results are cut, keep the whole, offer a way to read or search the rest in parts, and name \
                it in the note that marks the cut. Start with the tools that are cut most."
                .to_owned(),
        };
        let size = format!("{} results are cut, at about {}.", survey.count(&cut), in_kilobytes(survey.mean_amount(&cut)));
        candidate.says(format!("Results of {} are cut off with no way to go on", named(&cut))).fact(size).change(change)
    });
    Vec::from_iter(candidate)
}
