use super::prelude::*;
use crate::text::duration;
use callgauge_derive::signals::speed_up_the_tool::*;

const OF_RUNS: Threshold = Threshold { sure: 0.02, ..Threshold::share(0.05) };

pub static PATTERN: Pattern = Pattern {
    id: "speed-up-the-tool",
    problem: Some(Problem::Slow),
    safety: false,
    finds: "Successes that are slow enough to take much of a run, or to end it.",
    matters: "The user waits, and a run with a time limit has less of it left for the task.",
    silent_on: "A tool that is merely slower than the others, a sub-agent, and a wait for a person.",
    change: "Return as soon as the work is done, and run long work in the background.",
    metric: "The tool's `duration_ms`",
    signals: &[SLOW],
    thresholds: || {
        format!(
            "In {OF_RUNS} of runs, the tool's successes of {SLOW_SECONDS} seconds or more take {} of the run, or {} of one \
             that reaches its time limit.",
            percent(OF_RUN),
            percent(OF_LATE_RUN)
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    for_each_tool(survey, &Select::of(SLOW), |tool, slow| {
        let candidate = Candidate::new(survey, slow, survey.all_runs(), OF_RUNS)?;
        let [each, all] = [survey.mean_amount(slow), survey.amount(slow)].map(|seconds| duration(seconds * 1e3));
        let change = match survey.runs_code(tool) {
            true => format!(
                "Have {tool} return as soon as a command ends or asks for input, and not after a fixed wait. Let the model \
                 run long commands in the background."
            ),
            false => format!(
                "Find where {tool} spends its time, and cache or narrow that work. If it must take long, have it return a \
                 job's id at once, so that the model can go on."
            ),
        };
        let candidate = candidate.depth(Depth::Unexplained);
        let size = format!("{} slow calls take {each} each on average, and {all} in all.", survey.count(slow));
        Some(candidate.says(format!("Slow calls to {tool} take much of the run's time")).fact(size).change(change))
    })
}
