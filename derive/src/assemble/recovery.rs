//! What followed each failure. An *attempt* is all of one agent's calls to one tool in one turn.

use callgauge_model::{BodyState, ErrorClass};
use itertools::Itertools;

use super::{Call, Outcome, Reaction, Response};

/// `may_go_on` says that the end of the evidence need not be the end of the run.
pub fn follow(calls: &mut [Call], responses: &[Response], may_go_on: bool) {
    if !calls.iter().any(Call::failed) {
        return;
    }
    // Agents that hand over within one span differ only by name.
    let mut order: Vec<usize> = (0..calls.len()).collect();
    order.sort_by_key(|&at| (calls[at].scope, calls[at].agent));
    let agents: Vec<_> =
        order.chunk_by(|&a, &b| (calls[a].scope, calls[a].agent) == (calls[b].scope, calls[b].agent)).collect();
    for own in agents {
        let scope = calls[own[0]].scope;
        let last_response =
            responses.iter().rposition(|response| response.scope == scope && response.record.facts.failure.is_none());
        follow_agent(calls, own, last_response, may_go_on);
    }
}

/// `own` holds the places of one agent's calls, in order.
fn follow_agent(calls: &mut [Call], own: &[usize], last_response: Option<usize>, may_go_on: bool) {
    let mut by_tool = own.to_vec();
    by_tool.sort_by_key(|&at| calls[at].tool);
    let attempts: Vec<_> =
        by_tool.chunk_by(|&a, &b| (calls[a].tool, calls[a].turn) == (calls[b].tool, calls[b].turn)).collect();
    let last_success = |among: &mut dyn Iterator<Item = &usize>| {
        among.filter(|&&at| calls[at].outcome.is_success()).map(|&at| calls[at].turn).max()
    };
    let last_success_of_any = last_success(&mut own.iter());
    let tools: Vec<_> = attempts
        .chunk_by(|a, b| calls[a[0]].tool == calls[b[0]].tool)
        .map(|tries| (tries, last_success(&mut tries.iter().copied().flatten())))
        .collect();

    for (tries, last_success) in tools {
        for (place, attempt) in tries.iter().enumerate() {
            let turn = calls[attempt[0]].turn;
            let later = &own[own.partition_point(|&at| calls[at].turn <= turn)..];
            let next_turn = &later[..later.partition_point(|&at| calls[at].turn == calls[later[0]].turn)];
            let retry = tries.get(place + 1).copied().unwrap_or_default();
            let failed_before = place > 0 && tries[place - 1].iter().any(|&at| calls[at].failed());

            for &at in attempt.iter().filter(|&&at| calls[at].failed()).collect_vec() {
                let call = &calls[at];
                let has_no_tool = call.error_class == Some(ErrorClass::UnknownTool) || call.tool.is_none();
                let (next, last_success) =
                    if has_no_tool { (next_turn, last_success_of_any) } else { (retry, last_success) };
                let reaction = match () {
                    () if !retry.is_empty() => retried(call, retry.iter().map(|&at| &calls[at])),
                    () if !later.is_empty() => Reaction::Switched,
                    () if may_go_on => Reaction::Unknown,
                    () if call.reply.is_none() && call.response.is_some() && last_response <= call.response => {
                        Reaction::Aborted
                    }
                    () => Reaction::GaveUp,
                };
                let outcomes = || next.iter().map(|&at| calls[at].outcome);
                let recovered = match () {
                    () if failed_before || reaction == Reaction::Unknown => None,
                    () if next.is_empty() || outcomes().contains(&Outcome::Error) => Some(false),
                    () => outcomes().any(Outcome::is_success).then_some(true),
                };
                let call = &mut calls[at];
                (call.first_failure, call.reaction, call.recovered) = (!failed_before, Some(reaction), recovered);
                call.eventually_recovered = recovered.map(|_| last_success > Some(turn));
                call.next_attempt = next.first().copied();
            }
        }
    }
}

fn retried<'a>(call: &Call, retry: impl Iterator<Item = &'a Call<'a>>) -> Reaction {
    let state_and_hash = |call: &Call| call.arguments.map(|arguments| (arguments.state, arguments.hash));
    let was_malformed =
        |call: &Call| call.rejections.iter().any(|rejection| rejection.rule == callgauge_model::Rule::MalformedJson);
    let compared = retry.map(|next| match (state_and_hash(call), state_and_hash(next)) {
        (Some((BodyState::Present, Some(old))), Some((BodyState::Present, Some(new)))) => Some(old == new),
        (Some((_, Some(old))), Some((_, Some(new)))) if old != new || was_malformed(call) => Some(old == new),
        (_, Some((BodyState::Present, _))) if was_malformed(call) => Some(false),
        _ => None,
    });
    // One call repeated among several is a repeat; one that cannot be compared leaves it open.
    compared.fold(Reaction::RetriedChanged, |so_far, same| match (so_far, same) {
        (Reaction::RetriedSame, _) | (_, Some(true)) => Reaction::RetriedSame,
        (Reaction::Retried, _) | (_, None) => Reaction::Retried,
        _ => Reaction::RetriedChanged,
    })
}
