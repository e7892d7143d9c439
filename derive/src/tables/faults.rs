//! The sparse tables `rejections` and `failures`, from which breakdowns come without a scan of all calls.

use super::columns::*;
use super::{OfRun, OfWaste, RunRow, Table};
use crate::assemble::{Call, Rejection};

table! {
    /// What both tables say of the call.
    pub struct OfCall(call: &Call<'_>) {
        /// The call's place in its run.
        seq: Int = call.seq,
        /// The call's agent.
        agent: Name = call.agent,
        /// The call's model.
        model: Name = call.model,
        /// The call's MCP server.
        server: Name = call.server,
        /// The tool.
        tool: Name = call.tool,
        /// The version of its definition; joins `tools`.
        definition_hash: Name = call.definition.map(|definition| definition.hash),
        /// As in `calls`.
        first_failure: Flag = call.first_failure,
        /// As in `calls`.
        recovered: Flag = call.recovered,
        /// As in `calls`.
        fault_injected: Flag = call.fault_injected,
    }
}

/// Whether the run is a cluster of several trials of recovery. Where the task is known, that is the cluster.
fn is_cluster(run: &RunRow<'_>) -> bool {
    run.task_id.is_none() && run.calls.iter().filter(|call| call.recovered.is_some()).nth(1).is_some()
}

table! {
    /// One thing wrong with a call's arguments.
    pub struct Rejections(run: &RunRow<'_>, call: &Call<'_>, rejection: &Rejection<'_>, is_cluster: bool) {
        of_run: OfRun = run,
        of_call: OfCall = call,
        /// When the call started.
        time: Instant = call.start,
        /// The call's outcome: a tool may accept what its schema forbids.
        outcome: Name = name(call.outcome),
        /// `schema` (found by checking), `tool` (only the tool's message shows it) or `business` (a refusal).
        layer: Name = name(rejection.layer),
        /// A path such as `flights[].date`; null where none is known.
        parameter: Name = rejection.parameter,
        /// `malformed_json`, `required`, `unknown_parameter`, `type`, `enum`, `format`, `pattern`, `range`, `length`,
        /// `business_rule` or `other`.
        rule: Name = name(rejection.rule),
        /// What the schema asks for.
        expected: Name = rejection.expected,
        /// The JSON type that was sent.
        got: Name = rejection.got.map(name),
        /// The value that was sent, if `keep_parameters` keeps it.
        value: Name = call.kept_value(rejection.parameter),
        /// `run_key` where the row is not an independent trial of recovery.
        _shared_run: Int = (call.first_failure && (is_cluster || call.rejections.len() > 1)).then_some(run.key),
    }
}

impl Table for Rejections {
    const NAME: &'static str = "rejections";
    const PUBLIC: bool = true;

    fn add(&mut self, run: &RunRow<'_>) {
        let is_cluster = is_cluster(run);
        for call in &run.calls {
            call.rejections.iter().for_each(|rejection| self.put(run, call, rejection, is_cluster));
        }
    }
}

table! {
    /// Why a call failed, and what followed.
    pub struct OfFailure(call: &Call<'_>) {
        /// Why a failed call failed, such as `invalid_arguments` or `timeout`.
        error_class: Name = call.error_class.map(name),
        /// `change_and_retry`, `retry`, `do_not_retry`, `red_line` or `unknown`, by the class.
        recoverability: Name = call.error_class.map(|class| name(class.recoverability())),
        /// The exception's or error's type.
        error_type: Name = call.failure.and_then(|failure| failure.kind.as_ref()),
        /// The error's code.
        error_code: Name = call.failure.and_then(|failure| failure.code.as_ref()),
        /// The error's message, with all but ordinary words masked.
        error_template: Name = call.failure.and_then(|failure| failure.template.as_ref()),
        /// The rule that recognised the error.
        error_rule: Name = call.failure.map(|failure| &failure.rule).filter(|rule| !rule.is_empty()),
        /// What followed a failure: `retried_same`, `retried_changed`, `retried`, `switched`, `gave_up`, `aborted` or
        /// `unknown`.
        reaction: Name = call.reaction.map(name),
    }
}

table! {
    /// One failed call.
    pub struct Failures(run: &RunRow<'_>, call: &Call<'_>, is_cluster: bool) {
        of_run: OfRun = run,
        of_call: OfCall = call,
        of_failure: OfFailure = call,
        of_waste: OfWaste = (run, run.tokens.wasted_by(call)),
        /// As in `rejections`.
        _shared_run: Int = (call.first_failure && is_cluster).then_some(run.key),
    }
}

impl Table for Failures {
    const NAME: &'static str = "failures";

    fn add(&mut self, run: &RunRow<'_>) {
        let is_cluster = is_cluster(run);
        run.calls.iter().filter(|call| call.failed()).for_each(|call| self.put(run, call, is_cluster));
    }
}
