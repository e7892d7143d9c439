use super::prelude::*;
use callgauge_derive::signals::budget_the_loop::*;

const LOOPS: Threshold = Threshold { runs: 3, ..Threshold::share(0.005) };
const RUNAWAYS: Threshold = Threshold::share(0.02);

pub static PATTERN: Pattern = Pattern {
    id: "budget-the-loop",
    safety: false,
    finds: "Runs stuck repeating failing calls, and runaway steps, time or tokens.",
    matters: "Nothing stops the loop but a timeout or the bill, and the user is never told that the task was not done.",
    silent_on: "Polling whose result changes, and long runs that mostly succeed.",
    change: "Cap attempts, steps, time and tokens, and end a run that reaches a cap with an explicit incomplete status.",
    metric: "Calls and tokens a run",
    signals: &[STUCK, SPINNING, STEPS.signal, TIME.signal, TOKENS.signal],
    thresholds: || {
        let budgets = [STEPS, TIME, TOKENS].map(|Budget { unit, floor, times, .. }| {
            format!("{times} times the typical run's {unit} ({floor} at least)")
        });
        format!(
            "{LOOPS} of runs, and {} at least, fail {STUCK_ATTEMPTS} times running on one tool or get one result \
             {SPINNING_CALLS} times running. Or {RUNAWAYS} of runs use {}, not counting runs known to have succeeded.",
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
                "Stop calling {} after three attempts that get nowhere, cap the steps of a run, and end a capped run \
                 with an explicit incomplete status.",
                tool.unwrap_or("a tool")
            );
            let depth = if attempts >= f64::from(LOOP_ATTEMPTS) { Depth::Loop } else { Depth::Aftermath };
            let length = format!("A loop lasts {attempts:.0} attempts on average.");
            Some(candidate.says(says).fact(length).change(change).depth(depth))
        })
    };
    let typical = &survey.runs;
    let budgets = [(STEPS, typical.typical_calls), (TOKENS, typical.typical_tokens), (TIME, typical.typical_seconds)];
    let mut candidates = loops(STUCK, "stuck", "get stuck on one failed attempt after another");
    candidates.extend(loops(SPINNING, "spinning", "repeat a call whose result never changes"));
    candidates.extend(budgets.iter().find_map(|(budget, typical)| runaway(survey, budget, (*typical)?)));
    candidates
}

fn runaway(survey: &Survey<'_>, budget: &Budget, typical: f64) -> Option<Candidate> {
    let limit = one_digit((typical * budget.times).max(budget.floor), f64::round);
    let all = Select::of(budget.signal);
    let over = survey.tallies(&all).into_iter().filter(|tally| tally.amount >= Some(limit * tally.count as f64));
    let select = all.and(format!("amount >= {limit}"));
    let candidate = Candidate::counted(over.map(|tally| tally.count).sum(), &select, survey.all_runs(), RUNAWAYS)?;
    let unit = budget.unit;
    let change = format!("Cap a run below {limit} {unit}, and end a capped run with an explicit incomplete status.");
    let candidate =
        candidate.kind(budget.kind).says(format!("use {limit} {unit} or more, and are not known to succeed"));
    Some(candidate.fact(format!("A typical run uses about {typical:.0}.")).change(change).depth(Depth::Run))
}
