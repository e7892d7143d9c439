//! What followed each failure. An *attempt* is all of one agent's calls to one tool in one turn.

use callgauge_model::{BodyState, ErrorClass, Rule};
use foldhash::HashMap;
use itertools::Itertools;

use super::model::{Call, Reaction, Response};
use super::requests::LOOK_BACK;

/// Sets each failed call's reaction and recovery. `may_go_on` says that the run may go on past the end of the evidence.
pub fn follow(calls: &mut [Call], responses: &[Response], may_go_on: bool) {
    if !calls.iter().any(Call::failed) {
        return;
    }
    let answered = responses.iter().enumerate().filter(|(_, response)| response.record.facts.failure.is_none());
    let last_responses: HashMap<_, _> = answered.map(|(at, response)| (response.scope, at)).collect();
    // Agents that hand over within one span differ only by name.
    let mut order: Vec<usize> = (0..calls.len()).collect();
    order.sort_by_key(|&at| (calls[at].scope, calls[at].agent));
    let agents: Vec<_> =
        order.chunk_by(|&a, &b| (calls[a].scope, calls[a].agent) == (calls[b].scope, calls[b].agent)).collect();
    for own in agents {
        let last_response = last_responses.get(&calls[own[0]].scope).copied();
        follow_agent(calls, own, last_response, may_go_on);
        // Real failures are followed again, as if no fault had been injected among them.
        if own.iter().any(|&at| calls[at].fault_injected) {
            let real = own.iter().copied().filter(|&at| !calls[at].fault_injected).collect_vec();
            follow_agent(calls, &real, last_response, may_go_on);
        }
    }
}

/// Calls of one turn that are judged together.
struct Attempt<'p> {
    /// Their places in the run.
    places: &'p [usize],
    turn: u32,
    has_failure: bool,
    has_success: bool,
}

impl<'p> Attempt<'p> {
    fn new(calls: &[Call], places: &'p [usize]) -> Self {
        let has_failure = places.iter().any(|&at| calls[at].failed());
        let has_success = places.iter().any(|&at| calls[at].outcome.is_success());
        Self { places, turn: calls[places[0]].turn, has_failure, has_success }
    }
}

/// Follows the failures of one agent. `own` holds the places of its calls, in order.
fn follow_agent(calls: &mut [Call], own: &[usize], last_response: Option<usize>, may_go_on: bool) {
    let by_tool = own.iter().copied().sorted_by_key(|&at| calls[at].tool).collect_vec();
    let by_turn = |places| {
        let turns = <[usize]>::chunk_by(places, |&a, &b| calls[a].turn == calls[b].turn);
        turns.map(|places| Attempt::new(calls, places)).collect_vec()
    };
    let turns = by_turn(own);
    let tools = by_tool.chunk_by(|&a, &b| calls[a].tool == calls[b].tool).map(by_turn).collect_vec();
    let last_success = |attempts: &[Attempt]| attempts.iter().rfind(|it| it.has_success).map(|attempt| attempt.turn);
    let last_success_of_any = last_success(&turns);

    for attempts in &tools {
        let last_success = last_success(attempts);
        for (place, attempt) in attempts.iter().enumerate().filter(|(_, attempt)| attempt.has_failure) {
            let next_turn = turns.get(turns.partition_point(|turn| turn.turn <= attempt.turn));
            let retry = attempts.get(place + 1);
            let failed_before = place > 0 && attempts[place - 1].has_failure;

            for &at in attempt.places.iter().filter(|&&at| calls[at].failed()).collect_vec() {
                let call = &calls[at];
                let has_no_tool = call.error_class == Some(ErrorClass::UnknownTool) || call.tool.is_none();
                let (next, last_success) =
                    if has_no_tool { (next_turn, last_success_of_any) } else { (retry, last_success) };
                let reaction = match retry {
                    Some(retry) => retried(call, retry.places.iter().take(LOOK_BACK).map(|&at| &calls[at])),
                    None if next_turn.is_some() => Reaction::Switched,
                    None if may_go_on => Reaction::Unknown,
                    None if call.reply.is_none() && call.response.is_some() && last_response <= call.response => {
                        Reaction::Aborted
                    }
                    None => Reaction::GaveUp,
                };
                let recovered = match next {
                    _ if failed_before || reaction == Reaction::Unknown => None,
                    Some(next) if !next.has_failure => next.has_success.then_some(true),
                    _ => Some(false),
                };
                let call = &mut calls[at];
                (call.first_failure, call.reaction, call.recovered) = (!failed_before, Some(reaction), recovered);
                call.eventually_recovered = recovered.map(|_| last_success > Some(attempt.turn));
                call.next_attempt = next.map(|next| next.places[0]);
            }
        }
    }
}

fn retried<'a>(call: &Call, retry: impl Iterator<Item = &'a Call<'a>>) -> Reaction {
    let state_and_hash = |call: &Call| call.arguments.map(|arguments| (arguments.state, arguments.hash));
    let was_malformed = call.rejections.iter().any(|rejection| rejection.rule == Rule::MalformedJson);
    let compared = retry.map(|next| match (state_and_hash(call), state_and_hash(next)) {
        (Some((BodyState::Present, Some(old))), Some((BodyState::Present, Some(new)))) => Some(old == new),
        (Some((_, Some(old))), Some((_, Some(new)))) if old != new || was_malformed => Some(old == new),
        (_, Some((BodyState::Present, _))) if was_malformed => Some(false),
        _ => None,
    });
    // If any of the calls was repeated, the retry is a repeat. Otherwise a call that cannot be compared leaves the
    // question open.
    compared.fold(Reaction::RetriedChanged, |so_far, same| match (so_far, same) {
        (Reaction::RetriedSame, _) | (_, Some(true)) => Reaction::RetriedSame,
        (Reaction::Retried, _) | (_, None) => Reaction::Retried,
        _ => Reaction::RetriedChanged,
    })
}
