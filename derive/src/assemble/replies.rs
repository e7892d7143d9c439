//! Gives each call the reply that the model read in a later input.

use callgauge_model::{BodyState, Reply};
use foldhash::HashSet;

use super::order::Order;
use super::parts::{IdIndex, Parts};
use super::requests::{Asked, LOOK_BACK};
use super::responses::Input;

/// Attaches the replies in `inputs` to their calls. `calls` are sorted by their batch, and stay so.
pub fn add<'a>(order: &Order<'_, 'a>, calls: &mut Vec<Parts<'a>>, inputs: &[Input<'a>]) {
    if inputs.is_empty() {
        return;
    }
    let index = IdIndex::new(calls);
    // This holds the number of the last input that answered each call.
    let mut answered_in = vec![usize::MAX; calls.len()];
    let (mut found_in_history, mut seen) = (Vec::new(), HashSet::default());
    for (number, input) in inputs.iter().enumerate() {
        let earlier = calls.partition_point(|call| call.batch.0 < input.node);
        let sharing = |reply: &Reply| {
            let sharing = index.of(reply.call_id);
            &sharing[..sharing.partition_point(|&(_, at)| at < earlier)]
        };
        let asking = order.turns_before(input.node).next().filter(|&turn| order.turns[turn].node < input.node);
        let (mut unanswered, mut answers_that_turn) = (Vec::new(), false);
        // Replies with a known id choose first. The last of those that share an id answers the latest request.
        for has_known_id in [true, false] {
            for &reply in input.replies.iter().rev().filter(|reply| sharing(reply).is_empty() != has_known_id) {
                let is_open = |at: usize| answered_in[at] != number;
                let found = match sharing(reply) {
                    [] if reply.stale => continue,
                    [] => latest_turn(order, calls, input, (0..earlier).rev())
                        .find(|&at| is_open(at) && may_answer(reply, &calls[at])),
                    [(_, only)] => Some(*only).filter(|&only| is_open(only)),
                    several => latest_turn(order, calls, input, several.iter().rev().map(|&(_, at)| at))
                        .find(|&at| is_open(at)),
                };
                match found {
                    Some(at) => {
                        hear(&mut calls[at], reply);
                        answered_in[at] = number;
                        answers_that_turn |= has_known_id && !reply.stale && calls[at].turn == asking;
                    }
                    None if !has_known_id && reply.tool.is_some() => unanswered.push(reply),
                    None => {}
                }
            }
        }
        // A history may hold calls that the model never made, so one counts only where a turn has visibly lost some.
        let Some(place) = asking.filter(|_| !unanswered.is_empty()) else { continue };
        let turn = &order.turns[place];
        let is_glued = || turn.requests.iter().take(LOOK_BACK).any(Asked::is_unparsable);
        for reply in unanswered.into_iter().rev() {
            let is_lost_sibling =
                reply.call_id.is_some() && reply.arguments.is_some() && (answers_that_turn || is_glued());
            let is_lost = !turn.shows_requests() || is_lost_sibling;
            if is_lost && seen.insert((place, reply.call_id, &reply.tool, reply.result.hash)) {
                let call = Parts::new(turn.node, Some(place), reply.call_id, reply.tool.as_deref());
                found_in_history.push(Parts { reply: Some(reply), ..call });
            }
        }
    }
    if !found_in_history.is_empty() {
        calls.append(&mut found_in_history);
        calls.sort_by_key(|call| call.batch);
    }
}

/// Takes `candidates` with the latest first, and keeps those of the latest turn in which the input's agent has any.
fn latest_turn(
    order: &Order,
    calls: &[Parts],
    input: &Input,
    candidates: impl Iterator<Item = usize>,
) -> impl Iterator<Item = usize> {
    let mut batch = None;
    let own = candidates.take(LOOK_BACK).filter(|&at| order.owner(calls[at].node) == order.owner(input.node));
    own.filter(|&at| !calls[at].is_nested())
        .take_while(move |&at| *batch.get_or_insert(calls[at].batch) == calls[at].batch)
}

/// Whether a reply that shares no call's id may be this call's. One that names no tool is matched by order alone.
fn may_answer(reply: &Reply, call: &Parts) -> bool {
    let lacks_an_id = call.call_id.is_none() || reply.call_id.is_none();
    match reply.tool.as_deref() {
        Some(tool) => call.tool == Some(tool) && (lacks_an_id || call.told().is_none()),
        None => lacks_an_id && call.told().is_none(),
    }
}

/// Attaches a reply to its call. The first copy stands, since later inputs may shorten it, unless it lacks what a later
/// copy has.
fn hear<'a>(call: &mut Parts<'a>, reply: &'a Reply) {
    let detail = |reply: &Reply| (!reply.result.paused, reply.result.state == BodyState::Present);
    if call.reply.is_none_or(|known| detail(reply) > detail(known)) {
        call.reply = Some(reply);
    }
}
