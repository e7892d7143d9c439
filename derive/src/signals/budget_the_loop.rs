//! The signals of the pattern `budget-the-loop`.

use super::prelude::*;

/// Something that a run can use too much of. Its signal's amount is rounded down to one digit, and is also the detail.
pub struct Budget {
    pub signal: &'static str,
    pub kind: &'static str,
    pub unit: &'static str,
    /// Less is never a runaway.
    pub floor: f64,
    /// How many times the typical run's use is one.
    pub times: f64,
}

pub const STEPS: Budget = Budget { signal: "many_steps", kind: "steps", unit: "turns", floor: 20.0, times: 5.0 };
pub const TIME: Budget = Budget { signal: "long_time", kind: "time", unit: "seconds", floor: 200.0, times: 10.0 };
pub const TOKENS: Budget =
    Budget { signal: "many_tokens", kind: "tokens", unit: "input tokens", floor: 50_000.0, times: 10.0 };

/// A first failure that began a long streak of them. Its amount is the attempts.
pub const STUCK: &str = "stuck";
/// Many calls in a row with the same arguments and the same result. Its amount is the calls.
pub const SPINNING: &str = "spinning";
pub const STUCK_ATTEMPTS: u32 = 5;
/// A streak this long is a loop, even if it ends well.
pub const LOOP_ATTEMPTS: u32 = 7;
pub const SPINNING_CALLS: usize = 8;

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    // Failures side by side in one turn lead into the same streak.
    for (call, streak) in story.first_failures().dedup_by(|one, next| one.1.last == next.1.last) {
        let gave_way = call.eventually_recovered == Some(true);
        // An agent that tried something new each time, and then did its task, was not stuck.
        let found_its_way = streak.repeats == 0 && story.run.success == Some(true);
        if !found_its_way && streak.attempts >= if gave_way { LOOP_ATTEMPTS } else { STUCK_ATTEMPTS } {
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

pub fn one_digit(amount: f64, round: fn(f64) -> f64) -> f64 {
    let unit = 10_f64.powf(amount.log10().floor());
    round(amount / unit) * unit
}
