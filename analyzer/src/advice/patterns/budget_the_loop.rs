use super::prelude::*;

/// A first failure that began a long streak of them. Its amount is the attempts.
const STUCK: &str = "stuck";
/// Many calls in a row with the same arguments and the same result. Its amount is the calls.
const SPINNING: &str = "spinning";
const STUCK_ATTEMPTS: u32 = 5;
/// A streak this long is a loop, even if it ends well.
const LOOP_ATTEMPTS: u32 = 7;
const SPINNING_CALLS: usize = 8;
const LOOPS: Bar = Bar { runs: 3, ..Bar::share(0.005) };
const RUNAWAYS: Bar = Bar::share(0.02);

/// Something that a run can use too much of. Its signal's amount is rounded down to one digit, and is also the detail.
struct Budget {
    signal: &'static str,
    kind: &'static str,
    unit: &'static str,
    /// Less is never a runaway.
    floor: f64,
    /// How many times the typical run's use is one.
    times: f64,
}

const STEPS: Budget = Budget { signal: "many_steps", kind: "steps", unit: "turns", floor: 20.0, times: 5.0 };
const TIME: Budget = Budget { signal: "long_time", kind: "time", unit: "seconds", floor: 200.0, times: 10.0 };
const TOKENS: Budget =
    Budget { signal: "many_tokens", kind: "tokens", unit: "input tokens", floor: 50_000.0, times: 10.0 };
pub const LARGE_RUNS: [&str; 3] = [STEPS.signal, TIME.signal, TOKENS.signal];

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
    note: Some(note),
    find,
};

fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    // Failures side by side in one turn lead into the same streak.
    for (call, streak) in story.first_failures().dedup_by(|one, next| one.1.last == next.1.last) {
        let gave_way = call.eventually_recovered == Some(true);
        if streak.attempts >= if gave_way { LOOP_ATTEMPTS } else { STUCK_ATTEMPTS } {
            notes.on(call, STUCK).amount(streak.attempts).wasted(streak.attempts);
        }
    }
    let sent = |call: &Call<'a>| (call.tool, call.arguments.and_then(|arguments| arguments.hash));
    let result = |call: &Call<'_>| call.returned().and_then(|returned| returned.hash);
    let mut polls = 0;
    for same in story.calls().chunk_by(|one, next| sent(one) == sent(next) && !one.failed() && !next.failed()) {
        let [first, _, _, ..] = same else { continue };
        if result(first).is_none() || !same.iter().map(result).all_equal() {
            polls += same.len() as u32 - 1;
        } else if same.len() >= SPINNING_CALLS && sent(first).1.is_some() {
            notes.on(first, SPINNING).amount(same.len() as u32).wasted(same.len() as u32 - 1);
        }
    }
    let run = story.run;
    if run.success == Some(true) {
        return;
    }
    let turns = story.calls().last().map_or(0, |call| call.turn).saturating_sub(polls);
    // Polling takes time and tokens by design.
    let seconds = run.start.millis_until(run.end).filter(|_| polls == 0).unwrap_or_default() / 1e3;
    let tokens = run.input_tokens.filter(|_| polls == 0).unwrap_or_default() as f64;
    for (budget, used) in [(STEPS, f64::from(turns)), (TIME, seconds), (TOKENS, tokens)] {
        if used >= budget.floor {
            let used = one_digit(used, f64::floor);
            notes.on_run(budget.signal).amount(used).detail(used.to_string()).wasted(turns / 2);
        }
    }
}

fn one_digit(amount: f64, round: fn(f64) -> f64) -> f64 {
    let unit = 10_f64.powf(amount.log10().floor());
    round(amount / unit) * unit
}

fn find(survey: &Survey<'_>) -> Vec<Draft> {
    let loops = |signal, kind, says: &'static str| {
        for_tools_or_agent(survey, &Select::of(signal), |tool, select| {
            let draft = Draft::new(survey, select, survey.all_runs(), LOOPS)?.kind(kind);
            let attempts = survey.mean_amount(select);
            let change = format!(
                "Stop calling {} after three attempts that get nowhere, cap the steps of a run, and end a capped run \
                 with an explicit incomplete status.",
                tool.unwrap_or("a tool")
            );
            let depth = if attempts >= f64::from(LOOP_ATTEMPTS) { Depth::Loop } else { Depth::Aftermath };
            let length = format!("A loop lasts {attempts:.0} attempts on average.");
            Some(draft.says(says).fact(length).change(change).depth(depth))
        })
    };
    let typical = &survey.runs;
    let budgets = [(STEPS, typical.typical_calls), (TOKENS, typical.typical_tokens), (TIME, typical.typical_seconds)];
    let mut drafts = loops(STUCK, "stuck", "get stuck on one failed attempt after another");
    drafts.extend(loops(SPINNING, "spinning", "repeat a call whose result never changes"));
    drafts.extend(budgets.iter().find_map(|(budget, typical)| runaway(survey, budget, (*typical)?)));
    drafts
}

fn runaway(survey: &Survey<'_>, budget: &Budget, typical: f64) -> Option<Draft> {
    let limit = one_digit((typical * budget.times).max(budget.floor), f64::round);
    let all = Select::of(budget.signal);
    let over = survey.tallies(&all).into_iter().filter(|tally| tally.amount >= Some(limit * tally.count as f64));
    let select = all.and(format!("amount >= {limit}"));
    let draft = Draft::counted(over.map(|tally| tally.count).sum(), &select, survey.all_runs(), RUNAWAYS)?;
    let unit = budget.unit;
    let change = format!("Cap a run below {limit} {unit}, and end a capped run with an explicit incomplete status.");
    let draft = draft.kind(budget.kind).says(format!("use {limit} {unit} or more, and are not known to succeed"));
    Some(draft.fact(format!("A typical run uses about {typical:.0}.")).change(change).depth(Depth::Run))
}
