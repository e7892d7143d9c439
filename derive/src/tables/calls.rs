//! The table `calls`.

use callgauge_model::{Annotations, BodyState, Hash};

use super::columns::*;
use super::faults::OfFailure;
use super::{OfRun, RunRow, Table};
use crate::assemble::Call;
use crate::tiers::{self, TierWithBasis};
use crate::tokens::Spent;

table! {
    /// One attempt by the model to use a tool, whether or not anything was executed.
    pub struct Calls(run: &RunRow<'_>, call: &Call<'_>) {
        of_run: OfRun = run,
        /// The call's place in its run, from 1.
        seq: Int = call.seq,
        /// The model response that asked for it, from 1, counting only responses that hold calls.
        turn: Int = call.turn,
        /// When the call started.
        time: Instant = call.start,
        /// How long the tool ran; null if it never did.
        duration_ms: Millis = call.duration_ms,
        /// The nearest named agent around the call.
        agent: Name = call.agent,
        /// The model that asked for the call.
        model: Name = call.model,
        /// The hash of that turn's system prompt.
        prompt_hash: Name = call.prompt_hash,
        /// The MCP server.
        server: Name = call.server,
        /// The MCP server's version.
        server_version: Name = call.server_version,
        /// The tool; null for a malformed call whose name was lost.
        tool: Name = call.tool,
        /// The value of the parameter that selects the tool's action, where the schema lists it.
        action: Name = call.arguments.and_then(|arguments| arguments.action.as_ref()),
        /// `ok`, `empty`, `partial`, `error`, `paused` or `unknown`.
        outcome: Name = name(call.outcome),
        of_failure: OfFailure = call,
        /// Of the arguments: `valid`, `invalid` or `unknown`.
        validity: Name = name(call.validity),
        /// What decided the validity: the `schema`, or the `outcome`.
        validity_basis: Name = call.validity_basis.map(name),
        /// The call failed, and the tool's previous attempt in the run held no failure.
        first_failure: Flag = call.first_failure,
        /// Whether the next attempt fixed it; null except on a first failure that counts.
        recovered: Flag = call.recovered,
        /// Whether the tool succeeded at any later turn; null where `recovered` is.
        eventually_recovered: Flag = call.eventually_recovered,
        /// A tool span or event shows that the tool ran.
        executed: Flag = call.executed,
        /// A later input of the model holds the reply to this call.
        replied: Flag = call.reply.is_some(),
        /// Whether the tool was offered in that turn; null where that is not recorded.
        offered: Flag = call.offered,
        /// A test injected a fault into the call, so it counts towards no production rate.
        fault_injected: Flag = call.fault_injected,
        /// The fault's kind, such as `timeout` or `lost_reply`, where the test gave it.
        fault_kind: Name = call.fault_kind.map(name),
        /// The keyed hash of the arguments as canonical JSON, without an idempotency key.
        arguments_hash: Unique = call.arguments.and_then(|arguments| arguments.hash),
        /// The size of the arguments.
        arguments_bytes: Int = call.arguments.and_then(|arguments| size(arguments.state, arguments.hash, arguments.bytes)),
        /// The keyed hash of what the model was told, else of the tool's result.
        result_hash: Unique = call.returned().and_then(|returned| returned.hash),
        /// Its size.
        result_bytes: Int = call.returned().and_then(|returned| size(returned.state, returned.hash, returned.bytes)),
        /// On a success whose result was recorded: whether it holds nothing, as a search with no hits does.
        no_data: Flag = call.has_no_data(),
        /// The tokens that its result adds to the input of each later turn.
        result_tokens: Int = call.returned().map(|_| run.tokens.of_call(call).result),
        /// The later turns that read its result, until the run ends or its context is compacted.
        later_turns: Int = run.tokens.of_call(call).later_turns,
        /// On a failed call, its share of the tokens of the turn that asked for it.
        wasted_tokens: Int = run.tokens.wasted_by(call).map(Spent::total),
        /// Those tokens are estimated from sizes, as the telemetry does not show them.
        tokens_estimated: Flag = run.tokens.are_estimated(call),
        /// The values that `keep_parameters` keeps, by parameter.
        kept_values: Pairs = call.kept_values(),
        of_tier: OfTier = call,
        /// The keyed hash of the user on whose behalf the call was made.
        principal: Name = call.principal,
        /// `allowed`, `denied`, `modified` or `pending`, where a decision was recorded.
        policy_decision: Name = call.policy.map(|policy| name(policy.decision)),
        /// Whether a person made that decision.
        policy_by_human: Flag = call.policy.and_then(|policy| policy.by_human),
        /// The version of the tool's definition; joins `tools`.
        definition_hash: Name = call.definition.map(|definition| definition.hash),
        /// The run's verdict.
        run_success: Flag = run.success,
        /// The trace that holds the call.
        trace_id: Id = (!call.record.facts.untraced).then_some(call.record.trace_id),
        /// The tool span, else the span or log record of the request.
        span_id: Unique = call.record.span_id,
        /// That span's other attributes: known metadata in clear, any other value as a keyed hash.
        attributes: Attributes = &[&call.record.facts.attributes],
    }
}

fn size(state: BodyState, hash: Option<Hash>, bytes: u32) -> Option<u32> {
    (hash.is_some() || state == BodyState::Present || bytes > 0).then_some(bytes)
}

impl Table for Calls {
    const NAME: &'static str = "calls";
    const PUBLIC: bool = true;

    fn add(&mut self, run: &RunRow<'_>) {
        run.calls.iter().for_each(|call| self.put(run, call));
    }
}

table! {
    /// A tool's tier. In a table that also has `tool`, the setting `[tiers]` overrides it at query time.
    pub struct TierColumns(judged: Option<TierWithBasis>) {
        /// How much harm the tool can do: `read`, `reversible`, `irreversible` or `admin`; null if nothing tells.
        tier: Name = judged.map(|(tier, _)| name(tier)),
        /// Where the tier comes from: a `setting`, an MCP `annotation`, or a `guess` from the tool's verb.
        tier_basis: Name = judged.map(|(_, basis)| name(basis)),
    }
}

table! {
    /// The tier of a call's tool.
    pub struct OfTier(call: &Call<'_>) {
        tier: TierColumns = call.tool.and_then(|tool| match call.definition {
            Some(definition) => tiers::judge(tool, &definition.annotations),
            None => tiers::judge(tool, &Annotations::default()),
        }),
    }
}
