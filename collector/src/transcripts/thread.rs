//! One agent's turns, with each result paired to its call. A run is one thread, and one more for each sub-agent.

use std::time::Duration;

use callgauge_model::Time;
use foldhash::HashMap;

use super::fields::{Key, Usage};
use super::reader::Sender;
use crate::observation::{Reply, Request};
use crate::value::Value;

#[derive(Default)]
pub struct Thread<'a> {
    pub run: &'a str,
    /// The key of the trace. With each turn's key, it gives a span the same ids whenever it is imported.
    pub trace: Key,
    /// The key of its own span, where other threads may share the trace.
    pub root: Option<Key>,
    pub sender: Sender<'a>,
    pub agent: Option<&'a str>,
    /// The agent's id, which only a sub-agent has.
    pub agent_id: Option<&'a str>,
    pub task: Option<&'a str>,
    /// The reward or score that says whether the task was done.
    pub verdict: Option<f64>,
    pub scores: Vec<(&'a str, f64)>,
    /// What ended the run.
    pub error: Option<Error<'a>>,
    /// The definitions that every turn offers.
    pub tools: Value<'a>,
    pub system_prompt: Value<'a>,
    pub start: Option<Time>,
    /// When the thread ended, if the transcript says so.
    pub end: Option<Time>,
    /// Another part of the file gives the thread's own span.
    pub is_continued: bool,
    pub turns: Vec<Turn<'a>>,
    /// How many results answer no call.
    pub stray_results: u64,
    /// For each call id, the latest turn that has it and its first place there.
    pub by_id: HashMap<&'a str, (usize, usize)>,
}

#[derive(Clone, Copy, Default)]
pub struct Error<'a> {
    pub kind: Option<&'a str>,
    pub message: Option<&'a str>,
}

/// One response of the model, or one request that it refused.
#[derive(Default)]
pub struct Turn<'a> {
    pub key: Key,
    /// When the line before it was written.
    pub asked: Option<Time>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub model: Option<&'a str>,
    pub response_id: Option<&'a str>,
    pub finish_reason: Option<&'a str>,
    pub usage: Usage,
    pub cost: Option<f64>,
    pub tools: Value<'a>,
    pub error: Option<Error<'a>>,
    /// All the messages that the model had read, or none.
    pub input: &'a [Value<'a>],
    pub output: Vec<Value<'a>>,
    pub calls: Vec<Call<'a>>,
    /// Another record gives the response, and this one only the results.
    pub is_known: bool,
    /// How many of its first calls all have their results.
    pub answered: usize,
}

pub struct Call<'a> {
    pub id: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub result: Option<Returned<'a>>,
    /// When it started to run, and for how long it ran, where the transcript says so.
    pub start: Option<Time>,
    pub duration: Option<Duration>,
}

/// What came back from a call.
#[derive(Clone, Copy, Default)]
pub struct Returned<'a> {
    pub content: Value<'a>,
    /// What the transcript says apart from the content's wording.
    pub outcome: Option<Outcome>,
    pub error_type: Option<&'a str>,
    /// Who would not let the call run.
    pub denied_by: Option<&'static str>,
    pub time: Option<Time>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Succeeded,
    Failed,
    /// The call was cancelled, or has started a program that still runs.
    Unfinished,
}

impl<'a> Returned<'a> {
    pub fn of(reply: &Reply<'a>, time: Option<Time>) -> Self {
        Self { content: reply.result, outcome: reply.flagged.then_some(Outcome::Failed), time, ..Self::default() }
    }
}

impl<'a> Thread<'a> {
    /// Adds a message of the model's, with the calls that it makes, to a turn.
    pub fn add_output(&mut self, turn: usize, message: Value<'a>, requests: &[Request<'a>]) {
        let Turn { output, calls, .. } = &mut self.turns[turn];
        output.push(message);
        // A request that holds its own reply, as one that the provider ran does, needs no result.
        for request in requests.iter().filter(|request| request.reply.is_none()) {
            if let Some(id) = request.call_id {
                let known = self.by_id.entry(id).or_insert((turn, calls.len()));
                *known = if known.0 == turn { *known } else { (turn, calls.len()) };
            }
            calls.push(Call { id: request.call_id, tool: request.tool, result: None, start: None, duration: None });
        }
    }

    /// Starts a turn, and gives its place.
    pub fn open(&mut self, turn: Turn<'a>) -> usize {
        self.turns.push(turn);
        self.turns.len() - 1
    }

    pub fn call(&mut self, id: &str) -> Option<&mut Call<'a>> {
        let (turn, at) = *self.by_id.get(id)?;
        Some(&mut self.turns[turn].calls[at])
    }

    /// Gives a result to the latest call with its id, or else to the last turn's first open call of its tool.
    pub fn answer(&mut self, id: Option<&str>, tool: Option<&str>, result: Returned<'a>) -> Option<&mut Call<'a>> {
        let known = id.and_then(|id| self.by_id.get(id).copied());
        let fits = |call: &Call| match (known, tool) {
            (Some(_), _) => call.id == id,
            (None, Some(_)) => call.tool == tool,
            (None, None) => id.is_none() || call.id.is_none(),
        };
        let (turn, first) = known.unwrap_or((self.turns.len().saturating_sub(1), 0));
        let found = self.turns.get_mut(turn).and_then(|Turn { calls, answered, .. }| {
            *answered += calls[*answered..].iter().take_while(|call| call.result.is_some()).count();
            calls[first.max(*answered)..].iter_mut().find(|call| call.result.is_none() && fits(call))
        });
        // A second result for a known call is a copy.
        self.stray_results += u64::from(found.is_none() && known.is_none());
        let call = found?;
        call.result = Some(result);
        Some(call)
    }

    /// Widens the thread to hold a moment.
    pub fn lasts_until(&mut self, time: Option<Time>) {
        self.start = self.start.into_iter().chain(time).min();
        self.end = self.end.max(time);
    }
}
