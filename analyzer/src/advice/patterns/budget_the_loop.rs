use super::finish_every_run::{DEATHS, deaths};
use super::prelude::*;
use callgauge_derive::ending::Ending;
use callgauge_derive::signals::budget_the_loop::*;
use callgauge_derive::signals::finish_every_run::DIED;

const LOOPS: Threshold = Threshold { runs: 3, ..Threshold::share(0.005) };
const RUNAWAYS: Threshold = Threshold::share(0.02);

pub static PATTERN: Pattern = Pattern {
    id: "budget-the-loop",
    problem: Some(Problem::Loop),
    safety: false,
    finds: "Runs stuck repeating failing calls, runaway steps, time or tokens, and runs that die at a limit.",
    matters: "Nothing stops the loop but a timeout or the bill, and the user is never told that the task was not done.",
    silent_on: "Polling whose result changes, and long runs that mostly succeed.",
    change: "Cap attempts, steps, time and tokens, and end a run that reaches a cap with an explicit incomplete status.",
    metric: "Calls and tokens a run",
    signals: &[STUCK, SPINNING, STEPS.signal, TIME.signal, TOKENS.signal, DIED],
    thresholds: || {
        let budgets = [STEPS, TIME, TOKENS].map(|Budget { unit, floor, times, .. }| {
            format!("{times} times the typical run's {unit} ({floor} at least)")
        });
        format!(
            "{LOOPS} of runs, and {} at least, fail {STUCK_ATTEMPTS} times running on one tool or get one result \
             {SPINNING_CALLS} times running. Or {RUNAWAYS} of runs use {}, not counting runs known to have succeeded. \
             Or {DEATHS} of runs end at a limit on steps, or at one on time.",
            LOOPS.runs,
            budgets.join(", or ")
        )
    },
    find,
};

fn find(survey: &Survey<'_>) -> Vec<Candidate> {
    let loops = |signal, kind, says: &'static str| {
        for_tools_or_agent(survey, &Select::of(signal), |tool, select| {
            let candidate = Candidate::new(survey, select, survey.all_runs(), LOOPS)?.kind(kind);
            let attempts = survey.mean_amount(select);
            let change = format!(
                "Have the harness break off after three calls to {} that get nowhere, and tell the model what is \
                 wrong with them. Cap the steps of a run, and end a capped run with an explicit incomplete status.",
                tool.unwrap_or("a tool")
            );
            let depth = if attempts >= f64::from(LOOP_ATTEMPTS) { Depth::Loop } else { Depth::Aftermath };
            let length = format!("A loop lasts {attempts:.0} attempts on average.");
            Some(
                candidate
                    .says(format!("The agent {says} {}", tool.unwrap_or("a tool")))
                    .fact(length)
                    .change(change)
                    .depth(depth),
            )
        })
    };
    let typical = &survey.runs;
    let budgets = [(STEPS, typical.typical_calls), (TOKENS, typical.typical_tokens), (TIME, typical.typical_seconds)];
    let mut candidates = loops(STUCK, "stuck", "gets stuck on one failed call after another to");
    candidates.extend(loops(SPINNING, "spinning", "gets the same result again and again from"));
    candidates.extend(budgets.iter().find_map(|(budget, typical)| runaway(survey, budget, (*typical)?)));
    candidates.extend(
        LIMITS.iter().filter_map(|&(ending, says, change)| Some(deaths(survey, ending)?.says(says).change(change))),
    );
    candidates
}

/// An ending, what the headline says of it, and its remedy.
const LIMITS: [(Ending, &str, &str); 2] = [
    (
        Ending::StepLimit,
        "The run reaches its limit on steps",
        "Tell the model how many steps are left, and at the limit ask it for its best answer. Raise the limit if the \
         example runs were making progress, and break off repeated calls if they were not.",
    ),
    (
        Ending::TimeLimit,
        "The run reaches its time limit",
        "Tell the model how much time is left, give each call a timeout well under the limit, and ask for its best answer \
         before the time is up. Raise the limit if the example runs were making progress.",
    ),
];

fn runaway(survey: &Survey<'_>, budget: &Budget, typical: f64) -> Option<Candidate> {
    let limit = one_digit((typical * budget.times).max(budget.floor), f64::round);
    let all = Select::of(budget.signal);
    let over = survey.tallies(&all).into_iter().filter(|tally| tally.amount >= Some(limit * tally.count as f64));
    let select = all.and(format!("amount >= {limit}"));
    let candidate = Candidate::counted(over.map(|tally| tally.count).sum(), &select, survey.all_runs(), RUNAWAYS)?;
    let unit = budget.unit;
    let change = format!("Cap a run below {limit} {unit}, and end a capped run with an explicit incomplete status.");
    let candidate = candidate
        .kind(budget.kind)
        .says(format!("The agent uses {} {unit} or more with no known success", crate::text::count(limit as u64)));
    Some(candidate.fact(format!("A typical run uses about {typical:.0}.")).change(change).depth(Depth::Run))
}
