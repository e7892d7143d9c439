//! The table `runs`, and `run_tools`, which splits each run's counts by who called what.

use callgauge_model::AnchorKind;
use itertools::Itertools;

use super::columns::*;
use super::{OfRun, RunRow, Table};
use crate::assemble::{Call, Run, Validity};
use crate::tally::{CallCounts, RunFacts, pack};
use crate::tokens::{Spent, result_bytes};

table! {
    /// One attempt at one task.
    pub struct Runs(run: &RunRow<'_>, counts: &CallCounts) {
        of_run: OfRun = run,
        /// When the run started.
        time: Instant = run.start,
        /// From its first span's start to its last span's end; null where no record has a duration.
        duration_ms: Millis = run.start.millis_until(run.end).filter(|_| run.evidence.iter().any(|row| row.start <= row.end)),
        /// The run's own agent; sub-agents appear in `calls`.
        agent: Name = run.agent,
        /// The model of the first turn.
        model: Name = run.model,
        /// The hash of the first turn's system prompt.
        prompt_hash: Name = run.prompt_hash,
        /// The conversation or session.
        conversation_id: Id = run.conversation,
        /// The keyed hash of the user.
        principal: Name = run.principal,
        /// How many calls it holds.
        calls: Int = run.calls.len(),
        /// How many of them failed, injected faults included.
        failures: Int = run.calls.iter().filter(|call| call.failed()).count(),
        /// How many had an injected fault. With any, the run's verdict is no part of task success.
        injected_faults: Int = run.calls.iter().filter(|call| call.fault_injected).count(),
        /// How many had invalid arguments.
        invalid_calls: Int = run.calls.iter().filter(|call| call.validity == Validity::Invalid).count(),
        /// First failures that the next attempt did not fix.
        unrecovered: Int = run.calls.iter().filter(|call| call.recovered == Some(false)).count(),
        /// Model responses that hold calls.
        turns: Int = run.calls.last().map_or(0, |call| call.turn),
        /// All model responses.
        model_calls: Int = run.responses.len(),
        /// The root span is missing, and the newest span is under five minutes old.
        open: Flag = run.open_until.is_some(),
        /// Whether the root span ended without an error; null without a root.
        completed: Flag = run.completed,
        /// `answered`, `context_overflow`, `model_error`, `model_timeout`, `step_limit`, `time_limit`, `empty_reply`,
        /// `unanswered_call`, `crashed` or `unknown`.
        ending: Name = name(run.ended.ending),
        /// The template of the error that ended it.
        ending_template: Name = run.ended.template(),
        /// The verdict of a label, of `callgauge.run.success` or of an evaluation; null without one.
        success: Flag = run.success,
        /// A label applies to the run.
        labelled: Flag = run.label.is_some(),
        /// Tools expected and called; null without ground truth.
        selection_right: Int = run.selection.as_ref().map(|selection| selection.right),
        /// Right choices plus mistakes.
        selection_decisions: Int = run.selection.as_ref().map(|selection| selection.decisions),
        /// Tools called, and neither expected nor allowed.
        wrong_tools: Names = run.selection.as_ref().map(|selection| selection.wrong.iter().copied()),
        /// Tools expected and not called.
        missed_tools: Names = run.selection.as_ref().map(|selection| selection.missed.iter().copied()),
        /// Summed over the model's responses.
        input_tokens: Int = run.input_tokens,
        /// Summed over the model's responses.
        output_tokens: Int = run.output_tokens,
        /// Input and output together.
        tokens: Int = run.tokens.total,
        /// The telemetry has no counts, so `tokens` is estimated from the sizes of calls and results.
        tokens_estimated: Flag = run.tokens.estimated,
        /// The sum of its calls' `wasted_tokens`, without injected faults.
        wasted_tokens: Int = wasted_tokens(run),
        /// The sum of its calls' `result_bytes`.
        result_bytes: Int = run.calls.iter().map(result_bytes).sum::<u64>(),
        /// As the telemetry reports it. The setting `[prices]` does not change it.
        cost: Float = run.cost,
        /// A span names a parent that is missing, or the SDK dropped attributes or events.
        has_gaps: Flag = run.has_gaps,
        /// How many runs this one stands for; above 1 where traces are sampled.
        sampling_weight: Float = f64::from(run.sampling_weight),
        /// The trace of the run's first root span.
        trace_id: Unique = (!run.head.facts.untraced).then_some(run.head.trace_id),
        /// The other attributes of that span and of its resource.
        attributes: Attributes = &[&run.head.facts.attributes, &run.origin.attributes],
        /// Some call has another agent or model than the run, so `run_tools` must answer for those dimensions.
        _mixed: Flag = is_mixed(run),
        /// The record that the run's labels hang from, where a late span may take the run's id away.
        _labelled_record: Unique = labelled_record(run).as_deref(),
        /// The run's counts.
        _tally: Packed = &pack(counts, &RunFacts::of(run)),
    }
}

impl Table for Runs {
    const NAME: &'static str = "runs";
    const PUBLIC: bool = true;

    fn add(&mut self, run: &RunRow<'_>) {
        self.put(run, &CallCounts::of(&run.calls));
    }
}

/// The trace id and the span id, in one text, of a session's or conversation's first call. Other runs need none: a
/// `callgauge.run.id` stays, and a label for a trace id lies in that trace.
fn labelled_record(run: &Run<'_>) -> Option<String> {
    let record = run.calls.first().map_or(run.head, |call| call.record);
    let is_stable = run.id == record.trace_id.hex().as_str()
        || run.evidence.iter().any(|record| record.anchor.kind == AnchorKind::Run);
    (!is_stable).then(|| format!("{}{}", record.trace_id, record.span_id))
}

fn wasted_tokens(run: &RunRow<'_>) -> u64 {
    let wasted = run.calls.iter().filter(|call| !call.fault_injected).filter_map(|call| run.tokens.wasted_by(call));
    wasted.map(Spent::total).fold(0, u64::saturating_add)
}

fn is_mixed(run: &Run<'_>) -> bool {
    run.calls.iter().any(|call| (call.agent, call.model) != (run.agent, run.model))
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part<'a> {
    tool: Option<&'a str>,
    server: Option<&'a str>,
    agent: Option<&'a str>,
    model: Option<&'a str>,
}

impl<'a> Part<'a> {
    fn of(call: &Call<'a>) -> Self {
        Self { tool: call.tool, server: call.server, agent: call.agent, model: call.model }
    }
}

table! {
    /// The calls of one run that share their tool, server, agent and model.
    pub struct RunTools(run: &RunRow<'_>, part: Part<'_>, mixed: bool, tool_is_split: bool, tally: &[u8]) {
        run_key: Int = run.key,
        run_time: Instant = run.start,
        environment: Name = run.origin.environment.as_ref(),
        service: Name = run.origin.service.as_ref(),
        version: Name = run.origin.version.as_ref(),
        task_id: Name = run.task_id,
        prompt_hash: Name = run.prompt_hash,
        tool: Name = part.tool,
        server: Name = part.server,
        agent: Name = part.agent,
        model: Name = part.model,
        /// As in `runs`.
        _mixed: Flag = mixed,
        /// `run_key` if the run has other rows of this tool.
        _shared_run: Int = tool_is_split.then_some(run.key),
        _tally: Packed = tally,
    }
}

impl Table for RunTools {
    const NAME: &'static str = "run_tools";

    fn add(&mut self, run: &RunRow<'_>) {
        let (facts, mixed) = (RunFacts::of(run), is_mixed(run));
        let calls = run.calls.iter().map(|call| (Part::of(call), call)).sorted_unstable_by_key(|(part, _)| *part);
        for of_tool in calls.as_slice().chunk_by(|(one, _), (other, _)| one.tool == other.tool) {
            for of_part in of_tool.chunk_by(|(one, _), (other, _)| one == other) {
                let counts = CallCounts::of(of_part.iter().map(|(_, call)| *call));
                self.put(run, of_part[0].0, mixed, of_part.len() < of_tool.len(), &pack(&counts, &facts));
            }
        }
        // An agent that only delegates still has its runs.
        if mixed && !run.calls.iter().any(|call| (call.agent, call.model) == (run.agent, run.model)) {
            let own = Part { agent: run.agent, model: run.model, ..Part::default() };
            self.put(run, own, mixed, false, &pack(&CallCounts::default(), &facts));
        }
    }
}
