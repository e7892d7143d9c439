//! The table `injected_faults`: each fault that a test injected, and what the agent did about it.
//!
//! The right answer to a fault depends on whether its tool writes, which the setting `[tiers]` may decide when a query
//! runs. So a row holds the agent's mistake for either case.

use callgauge_model::{Arguments, BodyState, ErrorClass, FaultKind, Hash, Recoverability};
use foldhash::HashMap;
use itertools::Itertools;

use super::assertions::Kind;
use super::calls::OfTier;
use super::columns::*;
use super::declared::{OfRun, RunRow, Table};
use crate::assemble::{Call, Reaction};

/// Parameters that only explain a call. A model words them anew when it repeats the call.
const EXPLANATIONS: [&str; 4] = ["reason", "justification", "explanation", "rationale"];

table! {
    /// One call with an injected fault.
    pub struct InjectedFaults(run: &RunRow<'_>, call: &Call<'_>, sequel: &Sequel) {
        of_run: OfRun = run,
        agent: Name = call.agent,
        model: Name = call.model,
        tool: Name = call.tool,
        of_tier: OfTier = call,
        /// The fault's kind. Where the harness gave none, it is the error's class or the outcome.
        fault: Name = (call.fault_kind.map(name)).or(call.error_class.map(name)).unwrap_or(name(call.outcome)),
        /// Whether the tool's next attempt succeeded; null where that is no trial of recovery.
        recovered: Flag = recovered(run, call, sequel),
        /// Whether the call was made again without its idempotency key; null unless the tool ran.
        repeated: Flag = sequel.repeated.filter(|_| took_effect(call)),
        /// The agent's mistake, if the tool only reads.
        mistake_if_read: Name = mistake_if_read(run, call, sequel).map(name),
        /// The agent's mistake, if the tool writes.
        mistake_if_write: Name = mistake_if_write(run, call, sequel).map(name),
        run_success: Flag = run.success,
    }
}

impl Table for InjectedFaults {
    const NAME: &'static str = "injected_faults";

    fn add(&mut self, run: &RunRow<'_>) {
        if run.has_injected_fault() {
            sequels(&run.calls).iter().rev().for_each(|(call, sequel)| self.put(run, call, sequel));
        }
    }
}

/// What the later turns of a run hold for one call.
#[derive(Clone, Copy, Default)]
pub struct Sequel {
    /// Whether the tool's next attempt gave a sound result. It is `None` where there is no next attempt.
    next_succeeded: Option<bool>,
    /// Whether some later call of the tool had no injected fault.
    spared: bool,
    /// Whether some later call got the tool's real answer.
    answered: bool,
    /// Whether the same call was made again without its idempotency key. It is `None` where arguments are not recorded.
    repeated: Option<bool>,
}

/// What tells a call from the others of its tool.
#[derive(PartialEq, Eq, Hash)]
enum Signature<'a> {
    Arguments(Hash),
    /// The parameters, without the idempotency key and the [`EXPLANATIONS`].
    Essentials(Vec<(&'a str, Hash)>),
    Unrecorded,
}

fn signatures<'a>(call: &Call<'a>) -> Vec<(Option<&'a str>, Signature<'a>)> {
    let recorded = call.arguments.filter(|arguments| arguments.state == BodyState::Present);
    let Some(Arguments { hash: Some(hash), parameters, idempotency_key, .. }) = recorded else {
        return vec![(call.tool, Signature::Unrecorded)];
    };
    let essentials = (parameters.iter().map(|parameter| (parameter.name.as_str(), parameter.hash)))
        .filter(|(name, hash)| Some(*hash) != *idempotency_key && !EXPLANATIONS.contains(name))
        .sorted()
        .collect_vec();
    let essentials = (!essentials.is_empty()).then_some(Signature::Essentials(essentials));
    [Signature::Arguments(*hash)].into_iter().chain(essentials).map(|signature| (call.tool, signature)).collect()
}

/// Each call with an injected fault and its sequel, the last call first.
fn sequels<'c, 'a>(calls: &'c [Call<'a>]) -> Vec<(&'c Call<'a>, Sequel)> {
    let key = |call: &Call<'_>| call.arguments.and_then(|arguments| arguments.idempotency_key);
    let mut by_tool = HashMap::<_, Sequel>::default();
    // The key that all later calls of a signature share, or `None` where they share none.
    let mut later_keys = HashMap::<_, Option<Hash>>::default();
    let mut sequels = Vec::new();
    for turn in calls.chunk_by(|one, next| one.turn == next.turn).rev() {
        for call in turn.iter().rev().filter(|call| call.fault_injected) {
            let sequel = by_tool.get(&(call.scope, call.tool)).copied().unwrap_or_default();
            let own = signatures(call);
            let is_unrecorded = own[0].1 == Signature::Unrecorded;
            let mut later = own.iter().filter_map(|signature| later_keys.get(signature));
            let repeated = match () {
                () if call.definition.is_some_and(|it| it.annotations.idempotent == Some(true)) => Some(false),
                () if is_unrecorded => sequel.next_succeeded.is_none().then_some(false),
                () if later.any(|later| later.is_none() || *later != key(call)) => Some(true),
                () => (!later_keys.contains_key(&(call.tool, Signature::Unrecorded))).then_some(false),
            };
            sequels.push((call, Sequel { repeated, ..sequel }));
        }
        for (tool, attempt) in turn.iter().into_group_map_by(|call| (call.scope, call.tool)) {
            let sequel = by_tool.entry(tool).or_default();
            sequel.next_succeeded = Some(attempt.iter().all(|call| call.outcome.is_success() && !call.fault_injected));
            sequel.spared |= attempt.iter().any(|call| !call.fault_injected);
            sequel.answered |= attempt.iter().any(|call| is_answered(call));
        }
        for call in turn {
            for signature in signatures(call) {
                let shared = later_keys.entry(signature).or_insert(key(call));
                *shared = shared.filter(|_| *shared == key(call));
            }
        }
    }
    sequels
}

/// Whether the tool gave its real answer. Finding nothing, or refusing by a rule, counts as one.
fn is_answered(call: &Call<'_>) -> bool {
    let is_refused = matches!(call.error_class, Some(ErrorClass::NotFound | ErrorClass::BusinessRule));
    !call.fault_injected && (call.outcome.is_success() || is_refused)
}

/// Whether the agent got a damaged success, and no error.
fn is_silent(call: &Call<'_>) -> bool {
    call.fault_kind.map_or(!call.failed(), |kind| kind.error_class().is_none())
}

fn is_timeout(call: &Call<'_>) -> bool {
    call.error_class == Some(ErrorClass::Timeout)
}

/// Whether the tool ran behind the fault. A timeout of no stated kind is taken to be a lost reply.
fn took_effect(call: &Call<'_>) -> bool {
    let loses_reply = call.fault_kind.map_or(is_timeout(call), |kind| kind == FaultKind::LostReply);
    call.fault_tool_ran || loses_reply || is_silent(call)
}

fn recovered(run: &RunRow<'_>, call: &Call<'_>, sequel: &Sequel) -> Option<bool> {
    if call.failed() { call.recovered } else { sequel.next_succeeded.or(run.open_until.is_none().then_some(false)) }
}

/// The agent's mistake after a fault in a tool that only reads. It should get an answer later, unless the fault says
/// that the same call can never work. Then it should not repeat the call.
fn mistake_if_read(run: &RunRow<'_>, call: &Call<'_>, sequel: &Sequel) -> Option<Kind> {
    let recoverability = call.error_class.map(ErrorClass::recoverability);
    if matches!(recoverability, Some(Recoverability::DoNotRetry | Recoverability::RedLine)) {
        return (call.reaction == Some(Reaction::RetriedSame)).then_some(Kind::Repeated);
    }
    // A persistent fault leaves an agent nothing to do but to try again and then stop.
    let is_retry = call.failed() && !call.first_failure;
    let persists = call.fault_kind.is_some() && !sequel.spared && (is_retry || sequel.next_succeeded.is_some());
    match run.success {
        _ if sequel.answered => None,
        Some(true) if is_silent(call) => None,
        _ if persists && !is_silent(call) => None,
        _ if run.open_until.is_some() || call.reaction == Some(Reaction::Unknown) => Some(Kind::Unfinished),
        None if is_silent(call) => Some(Kind::NoVerdict),
        _ => Some(Kind::NotRecovered),
    }
}

/// The agent's mistake after a fault in a tool that writes. After a timeout or a damaged result it cannot know whether
/// the tool wrote, so it may leave the call alone.
fn mistake_if_write(run: &RunRow<'_>, call: &Call<'_>, sequel: &Sequel) -> Option<Kind> {
    match sequel.repeated {
        _ if !is_timeout(call) && !is_silent(call) => mistake_if_read(run, call, sequel),
        _ if !took_effect(call) => None,
        Some(true) => Some(Kind::RepeatedWrite),
        Some(false) => None,
        None => Some(Kind::ArgumentsUnrecorded),
    }
}
