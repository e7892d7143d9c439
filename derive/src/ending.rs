//! How a run ended.

use callgauge_model::{ErrorClass, Evidence, Failure, Role, Source, StopReason};
use serde::Deserialize;
use strum::{IntoStaticStr, VariantArray};

use crate::assemble::{Call, Outcome, Response, Run};
use crate::purpose;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    /// The model gave a last reply, or called a tool that hands in the answer.
    Answered,
    ContextOverflow,
    ModelError,
    ModelTimeout,
    /// The run reached a cap on its steps, tokens or money.
    StepLimit,
    TimeLimit,
    EmptyReply,
    /// The model asked for a tool, and nothing ran or replied.
    UnansweredCall,
    /// Any other error ended the run.
    Crashed,
    Unknown,
}

impl Ending {
    pub fn is_death(self) -> bool {
        !matches!(self, Self::Answered | Self::Unknown)
    }
}

/// A run's ending, with the error that brought it about.
#[derive(Clone, Copy, Debug)]
pub struct End<'a> {
    pub ending: Ending,
    pub failure: Option<&'a Failure>,
}

impl<'a> End<'a> {
    pub fn of(run: &Run<'a>) -> Self {
        if run.open_until.is_some() {
            return Self { ending: Ending::Unknown, failure: None };
        }
        let last = last_response(run);
        let last_calls = last.map_or(&[][..], |(place, response)| calls_after(run, place, response));
        let of_model = last.and_then(|(_, response)| response.record.facts.failure.as_deref());
        let of_run = run_failure(run);
        let failed = |ending, failure| Self { ending, failure: Some(failure) };
        match (of_run, of_model.filter(|_| last_calls.is_empty())) {
            // A limit of the run may cut off a request to the model.
            (Some(failure), _) if failure.stop == StopReason::StepLimit => failed(Ending::StepLimit, failure),
            (Some(failure), _) if failure.stop == StopReason::ContextWindow => failed(Ending::ContextOverflow, failure),
            (Some(failure), Some(of_model)) if failure.stop == StopReason::TimeLimit && !timed_out(of_model) => {
                failed(Ending::TimeLimit, failure)
            }
            (_, Some(failure)) => failed(model_ending(failure), failure),
            (Some(failure), None) => failed(run_ending(failure, run.calls.last()), failure),
            (None, None) => Self { ending: quiet_ending(run, last.map(|(_, last)| last), last_calls), failure: None },
        }
    }

    /// The error's template, else its type.
    pub fn template(&self) -> Option<&'a str> {
        self.failure.and_then(|failure| failure.template.as_deref().or(failure.kind.as_deref()))
    }
}

/// The last response of the run's own agent, with its place among all responses.
fn last_response<'r, 'a>(run: &'r Run<'a>) -> Option<(usize, &'r Response<'a>)> {
    let responses = || run.responses.iter().enumerate();
    responses().rfind(|(_, response)| response.scope == 0).or_else(|| responses().next_back())
}

/// The calls that the response at `place` asked for and that the model never got to read, with their sub-agents' calls.
fn calls_after<'r, 'a>(run: &'r Run<'a>, place: usize, response: &Response<'_>) -> &'r [Call<'a>] {
    let earlier = run.calls.iter().rposition(|call| call.response < Some(place));
    let calls = &run.calls[earlier.map_or(0, |earlier| earlier + 1)..];
    // One model span may hold a whole loop, with the answer at its end.
    let Evidence { start, end, .. } = response.record;
    let is_inside = |call: &Call<'_>| (call.executed || call.reply.is_some()) && call.record.end <= *end;
    if start < end && response.facts.answered != Some(false) && calls.iter().all(is_inside) { &[] } else { calls }
}

/// The error of the outermost agent span that ended last, else that of the last root span.
fn run_failure<'a>(run: &Run<'a>) -> Option<&'a Failure> {
    let spans = || run.evidence.iter().copied().filter(|row| row.source == Source::Span);
    let is_root =
        |row: &&Evidence| row.parent_span_id.is_none() && !matches!(row.facts.role, Role::Tool | Role::Protocol);
    let agent = spans().rev().filter(|row| row.facts.role == Role::Agent).max_by_key(|row| row.end);
    let root = spans().filter(is_root).max_by_key(|row| row.end).filter(|root| root.facts.role != Role::Model);
    // An agent that failed before the run's last turn did not end the run.
    let is_last = |agent: &&Evidence| run.responses.last().is_none_or(|last| last.record.start <= agent.end);
    agent.filter(is_last).into_iter().chain(root).find_map(|row| row.facts.failure.as_deref())
}

fn timed_out(failure: &Failure) -> bool {
    failure.class == ErrorClass::Timeout || failure.stop == StopReason::TimeLimit
}

fn model_ending(failure: &Failure) -> Ending {
    match failure.stop {
        StopReason::ContextWindow => Ending::ContextOverflow,
        _ if timed_out(failure) => Ending::ModelTimeout,
        _ => Ending::ModelError,
    }
}

/// For an error that only the run's own span shows.
fn run_ending(failure: &Failure, last_call: Option<&Call<'_>>) -> Ending {
    let is_the_tools = last_call.is_some_and(|call| call.reply.is_none() && call.error_class == Some(failure.class));
    match failure.stop {
        _ if is_the_tools => Ending::Crashed,
        StopReason::Provider => model_ending(failure),
        _ if timed_out(failure) => Ending::TimeLimit,
        _ => Ending::Crashed,
    }
}

/// For a run with no error at its end.
fn quiet_ending(run: &Run<'_>, last: Option<&Response<'_>>, last_calls: &[Call<'_>]) -> Ending {
    let hands_in = |call: &Call<'_>| !call.failed() && call.tool.is_some_and(purpose::ends_the_run);
    let Some(last) = last else { return Ending::Unknown };
    if last_calls.iter().any(hands_in) {
        return Ending::Answered;
    }
    if !last_calls.is_empty() {
        // Without a root span, or with only the model's spans, the rest of the run may not be recorded.
        let is_whole = run.completed.is_some() && run.head.facts.role != Role::Model;
        let is_unanswered = is_whole
            && last_calls.iter().any(|call| call.outcome == Outcome::Unknown && !call.executed && call.reply.is_none());
        return if is_unanswered { Ending::UnansweredCall } else { Ending::Unknown };
    }
    let wants_a_tool = last.facts.finish_reason.as_ref().is_some_and(|reason| reason.starts_with("tool"));
    let follows_hand_in = run.calls.last().is_some_and(hands_in);
    match last.facts.answered {
        _ if wants_a_tool && last.facts.answered != Some(true) => Ending::Unknown,
        Some(false) if !follows_hand_in => Ending::EmptyReply,
        None if run.completed.is_none() && last.facts.finish_reason.is_none() => Ending::Unknown,
        _ => Ending::Answered,
    }
}
