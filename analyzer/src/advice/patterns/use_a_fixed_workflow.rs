use super::prelude::*;
use crate::advice::survey::PathTally;
use crate::sql::quote;
use callgauge_derive::signals::path::{self, PATH};

const MIN_STEPS: usize = 3;
const RUNS_OF_A_TASK: u64 = 8;
const OF_SUCCESSES: Threshold = Threshold::share(0.6);
const STRAYS: Threshold = Threshold::share(0.05);
const STRAYS_FAIL: Threshold = Threshold::share(0.4);
/// How many times likelier a run must be to fail off the path than on it.
const CONTRAST: f64 = 2.5;

pub static PATTERN: Pattern = Pattern {
    id: "use-a-fixed-workflow",
    problem: Some(Problem::Other),
    safety: false,
    finds: "Most successful runs follow one sequence, and the runs that stray fail.",
    matters: "The model's freedom to choose the next step gains nothing here, and loses runs.",
    silent_on: "Varied successful paths, a task with a path of its own, and runs that leave the path only because a call failed.",
    change: "Make the sequence a deterministic chain, with model steps inside it.",
    metric: "Task success",
    signals: &[PATH],
    thresholds: || {
        format!(
            "{OF_SUCCESSES} of successful runs follow one sequence of {MIN_STEPS} steps or more, and {STRAYS} of \
             runs stray from it. {STRAYS_FAIL} of the stray runs fail, which is {CONTRAST} times the rate of the \
             others. With no verdicts, a run counts as failed if its root span failed."
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    Vec::from_iter(candidate(survey))
}

fn candidate(survey: &Survey<'_>) -> Option<Candidate> {
    let verdict = |tally: &PathTally| if survey.strata.has_verdicts() { tally.success } else { tally.completed };
    let successes = survey.paths.iter().filter(|tally| verdict(tally) == Some(true));
    let successes = successes.map(|tally| (tally.path.replace('!', ""), tally.runs)).into_grouping_map().sum();
    let (usual, &following) = successes.iter().max_by_key(|&(path, runs)| (runs, path))?;
    let all_successes = successes.values().sum();
    if path::steps(usual).count() < MIN_STEPS || !OF_SUCCESSES.admits(following, all_successes) {
        return None;
    }
    // What a run does after a failure is other patterns' business.
    let strays = |tally: &&PathTally| match tally.path.split_once('!') {
        Some((until_failure, _)) => !usual.starts_with(until_failure),
        None => tally.path != *usual,
    };
    let strays_sql = format!(
        "CASE WHEN strpos(detail, '!') > 0 THEN NOT starts_with({0}, split_part(detail, '!', 1)) ELSE detail <> {0} END",
        quote(usual)
    );
    let (off, on): (Vec<_>, Vec<_>) = survey.paths.iter().partition(strays);
    let count = |tallies: &[&PathTally], wanted| -> u64 {
        tallies.iter().filter(|tally| verdict(tally) == Some(wanted)).map(|tally| tally.runs).sum()
    };
    let [(off_failed, off_judged), (on_failed, on_judged)] =
        [&off, &on].map(|tallies| (count(tallies, false), count(tallies, false) + count(tallies, true)));
    let (off_rate, on_rate) = (ratio(off_failed, off_judged), ratio(on_failed, on_judged));
    if !STRAYS_FAIL.admits(off_failed, off_judged) || off_rate < CONTRAST * on_rate {
        return None;
    }
    // A task that never takes the usual path has a path of its own.
    let other_tasks = format!(
        "SELECT task_id FROM signals WHERE signal = '{PATH}' AND task_id IS NOT NULL GROUP BY task_id \
         HAVING count(*) >= {RUNS_OF_A_TASK} AND NOT bool_or(replace(detail, '!', '') = {})",
        quote(usual)
    );
    let select = Select::of(PATH)
        .and(strays_sql)
        .outside_runs(format!("SELECT run_key FROM runs WHERE task_id IN ({other_tasks})"));
    let candidate = Candidate::counted(off.iter().map(|tally| tally.runs).sum(), &select, survey.all_runs(), STRAYS)?;
    let usual_share = format!("{} of successful runs follow it.", percent(ratio(following, all_successes)));
    let change = format!("Run {usual} as a chain in code, and use the model only to fill in each step's arguments.");
    let says = format!("The agent strays from {usual}, and then tends to fail,");
    Some(candidate.says(says).fact(usual_share).change(change).depth(Depth::Path))
}
