//! What each call cost in tokens: the turn that asked for it, and its result in every later turn.
//!
//! Counts come from the telemetry where it has them for each turn, and are otherwise estimated from sizes.

use crate::assemble::{Call, Run};

pub const BYTES_PER_TOKEN: u64 = 4;
/// The tokens that a provider may add around the results of a turn.
const FRAMING: u64 = 64;

#[derive(Debug)]
pub struct Tokens {
    /// One for each of [`Run::calls`].
    pub calls: Vec<CallTokens>,
    /// The run's input and output together.
    pub total: u64,
    /// The telemetry gives no total.
    pub estimated: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CallTokens {
    /// What its result adds to the input of each later turn.
    pub result: u64,
    /// The later turns that read the result, up to the end of the run or until the context is compacted.
    pub later_turns: u64,
    pub result_estimated: bool,
    /// Its share of the turn that asked for it.
    pub turn: Spent,
}

/// Some tokens that were paid for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub input: u64,
    pub output: u64,
    pub estimated: bool,
}

impl Spent {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

/// One request to the model.
#[derive(Clone, Copy, Default)]
struct Turn {
    /// Its place in the run.
    place: usize,
    scope: usize,
    /// A request that failed is not paid for.
    failed: bool,
    input: Option<u64>,
    output: Option<u64>,
    calls: u64,
    argument_bytes: u64,
    result_bytes: u64,
    /// The tokens of all earlier calls and results, by their sizes.
    history: u64,
    /// The tokens of its calls' results, and whether the telemetry shows them.
    results: (u64, bool),
    later_turns: u64,
}

pub fn result_bytes(call: &Call<'_>) -> u64 {
    call.returned().map_or(0, |returned| returned.bytes.into())
}

impl Tokens {
    pub fn of(run: &Run<'_>) -> Self {
        let has_turns =
            run.calls.iter().all(|call| call.response.is_some() && call.turn as usize <= run.responses.len());
        let place =
            |call: &Call<'_>| call.response.filter(|_| has_turns).unwrap_or((call.turn as usize).saturating_sub(1));
        let mut turns = if has_turns { recorded_turns(run) } else { implied_turns(run) };
        for call in &run.calls {
            let turn = &mut turns[place(call)];
            turn.calls += 1;
            turn.scope = call.scope;
            turn.argument_bytes += call.arguments.map_or(0, |arguments| arguments.bytes.into());
            turn.result_bytes += result_bytes(call);
        }
        turns.sort_by_key(|turn| turn.scope);
        turns.chunk_by_mut(|one, next| one.scope == next.scope).for_each(follow_context);
        turns.sort_by_key(|turn| turn.place);

        // Where only the run has a count, the estimates are made to add up to it.
        let paid = || turns.iter().filter(|turn| !turn.failed);
        let by_sizes: u64 = paid().map(|turn| turn.history).sum();
        let stated = run.input_tokens.filter(|&tokens| tokens > 0 && turns.iter().all(|turn| turn.input.is_none()));
        let scale = stated.map_or(1.0, |stated| (stated as f64 / by_sizes.max(1) as f64).min(1.0));
        let prompt = stated.map_or(0, |stated| stated.saturating_sub(by_sizes) / paid().count().max(1) as u64);
        let scaled =
            |tokens: u64, part: u64, whole: u64| (tokens as f64 * scale * part as f64 / whole.max(1) as f64) as u64;

        let of_call = |call: &Call<'_>| {
            let turn = &turns[place(call)];
            let input = turn.input.unwrap_or_else(|| prompt.saturating_add(scaled(turn.history, 1, 1)));
            let output = turn.output.unwrap_or(turn.argument_bytes / BYTES_PER_TOKEN);
            CallTokens {
                result: scaled(turn.results.0, result_bytes(call), turn.result_bytes),
                later_turns: turn.later_turns,
                result_estimated: !turn.results.1,
                turn: Spent { input: input / turn.calls, output: output / turn.calls, estimated: turn.input.is_none() },
            }
        };
        let written = || turns.iter().map(|turn| turn.argument_bytes / BYTES_PER_TOKEN).sum();
        Self {
            calls: run.calls.iter().map(of_call).collect(),
            total: run.input_tokens.unwrap_or(by_sizes).saturating_add(run.output_tokens.unwrap_or_else(written)),
            estimated: run.input_tokens.is_none(),
        }
    }

    pub fn of_call(&self, call: &Call<'_>) -> CallTokens {
        self.calls[call.seq as usize - 1]
    }

    pub fn are_estimated(&self, call: &Call<'_>) -> bool {
        self.of_call(call).result_estimated || self.wasted_by(call).is_some_and(|spent| spent.estimated)
    }

    /// What a failed call wasted: its share of a turn that got nowhere.
    pub fn wasted_by(&self, call: &Call<'_>) -> Option<Spent> {
        call.failed().then(|| self.of_call(call).turn)
    }
}

fn recorded_turns(run: &Run<'_>) -> Vec<Turn> {
    let turns = run.responses.iter().enumerate().map(|(place, response)| Turn {
        place,
        scope: response.scope,
        failed: response.record.facts.failure.is_some(),
        input: response.facts.input_tokens,
        output: response.facts.output_tokens,
        ..Turn::default()
    });
    turns.collect()
}

/// Without the model's own records, each batch of calls took a turn, and the answer took one more.
fn implied_turns(run: &Run<'_>) -> Vec<Turn> {
    let batches = run.calls.iter().map(|call| call.turn as usize).max().unwrap_or_default();
    (0..=batches).map(|place| Turn { place, ..Turn::default() }).collect()
}

/// Works out what each of one agent's turns adds to the context, and how many later turns read it.
fn follow_context(turns: &mut [Turn]) {
    // Some providers leave cached input out of their counts, which then say nothing of the context.
    let counted = || turns.windows(2).filter_map(|pair| pair[0].input.zip(pair[1].input));
    let counts_grow = counted().filter(|(one, next)| next > one).count() * 4 >= counted().count() * 3;
    let input = |turns: &[Turn], at: usize| turns.get(at)?.input.filter(|_| counts_grow);

    let mut history = 0_u64;
    for at in 0..turns.len() {
        let by_size = turns[at].result_bytes.div_ceil(BYTES_PER_TOKEN);
        let before = input(turns, at).max(at.checked_sub(1).and_then(|earlier| input(turns, earlier)));
        let before = before.map(|tokens| tokens.saturating_add(turns[at].output.unwrap_or_default()));
        let growth = |later: Option<u64>| later?.checked_sub(before?).filter(|&tokens| tokens > 0);
        let next = input(turns, at + 1);
        turns[at].results = match growth(next) {
            Some(tokens) if (by_size / 2..=by_size * 2 + FRAMING).contains(&tokens) => (tokens, true),
            // A harness may clip a result before the model reads it, and a cache may count it one turn late.
            _ => (growth(next.max(input(turns, at + 2))).map_or(by_size, |tokens| tokens.min(by_size)), false),
        };
        turns[at].history = history;
        history += by_size + turns[at].argument_bytes / BYTES_PER_TOKEN;
    }

    // These are the paid turns that keep what came before them, from the next turn on and from the one after it.
    let (mut from_next, mut from_second) = (0, 0);
    for at in (0..turns.len()).rev() {
        turns[at].later_turns = turns.get(at + 1).map_or(0, |next| u64::from(!next.failed) + from_second);
        let now = input(turns, at).max(input(turns, at + 1));
        let before = at.checked_sub(1).and_then(|earlier| input(turns, earlier));
        let was_compacted = now.zip(before).is_some_and(|(now, before)| now < before / 4 * 3);
        (from_next, from_second) =
            (if was_compacted { 0 } else { from_next + u64::from(!turns[at].failed) }, from_next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For turns with these input counts, of which the first gets a result of 40,000 bytes.
    fn first_result(inputs: &[Option<u64>]) -> ((u64, bool), u64) {
        let mut turns: Vec<_> = inputs.iter().map(|&input| Turn { input, ..Turn::default() }).collect();
        turns[0].result_bytes = 40_000;
        follow_context(&mut turns);
        (turns[0].results, turns[0].later_turns)
    }

    #[test]
    fn a_result_costs_what_the_next_input_grew_by_in_every_later_turn() {
        assert_eq!(first_result(&[1_000, 13_000, 13_100, 13_200].map(Some)), ((12_000, true), 3));
    }

    #[test]
    fn without_counts_that_grow_a_result_is_estimated_from_its_size() {
        assert_eq!(first_result(&[None; 3]), ((10_000, false), 2));
        assert_eq!(first_result(&[3, 5, 3, 3].map(Some)), ((10_000, false), 3));
    }

    #[test]
    fn a_result_that_the_harness_clipped_costs_no_more_than_the_input_grew_by() {
        assert_eq!(first_result(&[1_000, 2_000, 2_100].map(Some)), ((1_100, false), 2));
    }

    #[test]
    fn a_result_costs_nothing_once_the_context_is_compacted() {
        assert_eq!(first_result(&[1_000, 11_000, 11_100, 2_000, 2_100, 2_200].map(Some)).1, 2);
    }
}
