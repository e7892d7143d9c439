//! Writes a thread as spans of OpenTelemetry's GenAI conventions.

use std::time::Duration;

use bumpalo::Bump;
use callgauge_model::{Status, Time};

use super::fields::{Key, entries, is_unique, key_name, map, text};
use super::links::Session;
use super::reader::Reader;
use super::thread::{Call, Error, Outcome, Returned, Thread, Turn};
use crate::record::{Event, Record};
use crate::value::{Entries, Value};

/// What lies between two records that have no times of their own, so that they keep their order.
pub const TICK: Duration = Duration::from_micros(1);

pub const EVALUATION: &str = "gen_ai.evaluation.result";

pub fn write<'a>(thread: &Thread<'a>, reader: &mut Reader<'a, '_>) {
    let arena = reader.arena;
    let root = thread.root.unwrap_or(thread.trace.reverse_bits());
    let writer =
        Writer { thread, arena, trace_id: arena.alloc(thread.trace.to_be_bytes()), root: span_id(root, arena) };
    let first = thread.start.or_else(|| thread.turns.iter().find_map(|turn| turn.start));
    let mut clock = first.unwrap_or(reader.place.modified);
    reader.ignore("result_without_a_call", thread.stray_results);

    let is_wanted = reader.links.is_settled();
    let records = reader.records(thread.sender);
    records.extend((!thread.is_continued).then(|| writer.agent(clock)));
    for turn in thread.turns.iter().filter(|turn| is_wanted || turn.tools.is_set()) {
        clock = clock.plus(TICK).max(turn.start.unwrap_or_default());
        records.extend((!turn.is_known).then(|| writer.model(turn, clock)));
        for (call, place) in turn.calls.iter().zip(1..) {
            clock = clock.plus(TICK);
            records.extend(call.result.map(|result| writer.tool(call, &result, turn.key.wrapping_add(place), clock)));
        }
    }
}

/// Writes the thread of a session whose history other sessions may copy, without the turns that it has copied itself.
///
/// A session and its forks share the trace that their first turn names. So a copy that is imported at another time has
/// the same ids as its original, and the store keeps one of them.
pub fn write_session<'a>(mut thread: Thread<'a>, session: Session, reader: &mut Reader<'a, '_>) {
    let turns = thread.turns.iter().map(|turn| (turn.key, turn.asked.or(turn.start).unwrap_or(reader.place.modified)));
    let Some(own) = reader.links.own_turns(session, turns.collect(), thread.end) else { return };
    let (all, mut is_own) = (thread.turns.len(), own.turns.into_iter());
    thread.turns.retain(|_| is_own.next() == Some(true));
    reader.ignore("turn_copied_by_a_fork", (all - thread.turns.len()) as u64);
    if !thread.turns.is_empty() {
        thread.trace = if thread.trace == 0 { own.first_turn } else { thread.trace };
        (thread.root, thread.start) = (Some(session.id), Some(own.start));
        write(&thread, reader);
    }
}

pub fn span_id(key: Key, arena: &Bump) -> &[u8] {
    arena.alloc((key as u64).max(1).to_be_bytes())
}

pub fn evaluation<'a>(name: &'a str, score: Option<f64>, label: Option<&'a str>, arena: &'a Bump) -> Entries<'a> {
    let attributes = [
        ("gen_ai.evaluation.name", Value::Text(name)),
        ("gen_ai.evaluation.score.value", number(score)),
        ("gen_ai.evaluation.score.label", text(label)),
    ];
    entries(attributes, arena)
}

fn number(number: Option<f64>) -> Value<'static> {
    number.map_or(Value::Absent, Value::Float)
}

struct Writer<'t, 'a> {
    thread: &'t Thread<'a>,
    arena: &'a Bump,
    trace_id: &'a [u8],
    root: &'a [u8],
}

impl<'a> Writer<'_, 'a> {
    /// A span below the root. It has no end, and so no duration, until it is given one.
    fn span(&self, operation: &'a str, error: Option<Error<'a>>, own: &[(&'a str, Value<'a>)]) -> Record<'a> {
        let shared = [
            ("gen_ai.operation.name", Value::Text(operation)),
            ("callgauge.run.id", Value::Text(self.thread.run)),
            ("callgauge.agent.id", text(self.thread.agent_id)),
            ("error.type", text(error.and_then(|error| error.kind))),
        ];
        Record {
            trace_id: self.trace_id,
            parent_span_id: self.root,
            name: operation,
            attributes: entries(shared.into_iter().chain(own.iter().copied()), self.arena),
            status: if error.is_some() { Status::Error } else { Status::Unset },
            status_message: error.and_then(|error| error.message).unwrap_or_default(),
            ..Record::default()
        }
    }

    fn agent(&self, start: Time) -> Record<'a> {
        let Thread { agent, task, tools, verdict, error, end, .. } = *self.thread;
        // Partial credit is a failure, unless the score that follows it meets the user's `pass_score`.
        let partial =
            verdict.filter(|score| 0.0 < *score && *score < 1.0).map(|_| ("task_success", None, Some("fail")));
        let scores = self.thread.scores.iter().copied().chain(verdict.map(|score| ("task_success", score)));
        let events = partial.into_iter().chain(scores.map(|(name, score)| (name, Some(score), None)));
        let events = events.map(|(name, score, label)| Event {
            name: EVALUATION,
            time: start,
            attributes: evaluation(name, score, label, self.arena),
        });
        let attributes =
            [("gen_ai.agent.name", text(agent)), ("callgauge.task.id", text(task)), ("gen_ai.tool.definitions", tools)];
        Record {
            span_id: self.root,
            parent_span_id: &[],
            start,
            end: end.filter(|end| *end > start).unwrap_or_default(),
            events: self.arena.alloc_slice_copy(&events.collect::<Vec<_>>()),
            ..self.span("invoke_agent", error, &attributes)
        }
    }

    fn model(&self, turn: &Turn<'a>, start: Time) -> Record<'a> {
        // With an id of its own, a response is not taken for the replay of another whose call has the same id.
        let response_id = turn.response_id.filter(|id| is_unique(id));
        let response_id = response_id.unwrap_or_else(|| key_name(turn.key.wrapping_add(self.thread.trace), self.arena));
        let messages =
            |messages: &'a [Value<'a>]| if messages.is_empty() { Value::Absent } else { Value::List(messages) };
        let attributes = [
            ("gen_ai.request.model", text(turn.model)),
            ("gen_ai.response.id", Value::Text(response_id)),
            ("gen_ai.response.finish_reasons", text(turn.finish_reason)),
            ("gen_ai.usage.input_tokens", number(turn.usage.input)),
            ("gen_ai.usage.output_tokens", number(turn.usage.output)),
            ("gen_ai.usage.cost", number(turn.cost)),
            ("gen_ai.tool.definitions", turn.tools),
            ("gen_ai.system_instructions", self.thread.system_prompt),
            ("gen_ai.input.messages", messages(turn.input)),
            ("gen_ai.output.messages", messages(self.arena.alloc_slice_copy(&turn.output))),
        ];
        let (span_id, end) = (span_id(turn.key, self.arena), turn.end.filter(|_| turn.start.is_some()));
        Record { span_id, start, end: end.unwrap_or_default(), ..self.span("chat", turn.error, &attributes) }
    }

    fn tool(&self, call: &Call<'a>, result: &Returned<'a>, key: Key, earliest: Time) -> Record<'a> {
        let content = match result.content {
            Value::List([part]) if part.get("type") == Value::Text("text") => part.get("text").or(*part),
            content => content,
        };
        let failed = result.outcome == Some(Outcome::Failed);
        let flagged = || {
            map(
                [("type", Value::Text("tool_result")), ("is_error", Value::Bool(true)), ("content", content)],
                self.arena,
            )
        };
        let outcome = match result.outcome {
            Some(Outcome::Succeeded) => Some("ok"),
            Some(Outcome::Unfinished) => Some("unknown"),
            _ => None,
        };
        let attributes = [
            ("gen_ai.tool.name", text(call.tool)),
            ("gen_ai.tool.call.id", text(call.id)),
            ("gen_ai.tool.call.result", if failed && !content.is_absent() { flagged() } else { content }),
            ("callgauge.tool.outcome", text(outcome)),
            ("callgauge.policy.decision", text(result.denied_by.map(|_| "denied"))),
            ("callgauge.policy.source", text(result.denied_by)),
        ];
        let is_typed = result.error_type.is_some() || (failed && content.is_absent());
        let error = is_typed.then_some(Error { kind: result.error_type, message: content.text() });
        let finished = result.time.map(|time| time.minus(call.duration.unwrap_or_default()));
        let start = call.start.or(finished).unwrap_or_default().max(earliest);
        let end = call.duration.map(|duration| start.plus(duration)).unwrap_or_default();
        Record { span_id: span_id(key, self.arena), start, end, ..self.span("execute_tool", error, &attributes) }
    }
}
