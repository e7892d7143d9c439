//! Inspect's evaluation logs. Each sample of each epoch is a run, and its events say what every agent in it did.

use std::time::Duration;

use bumpalo::Bump;
use foldhash::HashMap;
use itertools::{Either, Itertools};

use super::fields::{self, Usage, entries};
use super::messages::{self, HISTORY_BYTES, HISTORY_MESSAGES, INSPECT_ENDING_TOOL, Said};
use super::reader::{Family, Reader, Sender};
use super::spans;
use super::thread::{Error, Outcome, Returned, Thread, Turn};
use crate::otlp::repaired;
use crate::value::{Value, parse_json_prefix};

const NEWEST_VERSION: f64 = 2.0;

pub fn is_log(value: Value<'_>) -> bool {
    value.get("eval").get("task").is_set() && value.get("eval").get("model").is_set()
}

pub fn is_sample(value: Value<'_>) -> bool {
    value.get("epoch").is_set() && value.get("target").is_set() && value.get("messages").is_set()
}

/// What each sample of an archive needs of the log's header, which may list thousands of samples.
pub fn log_context(header: &[u8]) -> Vec<u8> {
    let arena = Bump::new();
    let eval = parse_json_prefix(repaired(header, &arena), &arena).map_or(Value::Absent, |(log, _)| log.get("eval"));
    let needed = ["task", "model", "created", "eval_id", "task_id", "run_id"].map(|key| (key, eval.get(key)));
    serde_json::to_vec(&fields::map([("eval", fields::map(needed, &arena))], &arena)).unwrap_or_default()
}

/// Reads the samples that a log holds, and gives what it says of those that lie apart from it.
pub fn read_log<'a>(log: Value<'a>, reader: &mut Reader<'a, '_>) -> Value<'a> {
    reader.recognise(Family::Inspect);
    reader.found.is_newer |= log.get("version").number() > Some(NEWEST_VERSION);
    log.get("samples")
        .items()
        .iter()
        .filter(|it| it.is_set())
        .for_each(|sample| read(*sample, log.get("eval"), reader));
    log.get("eval")
}

/// A sample that is a member of an archive. One that was run again is there twice, and the later counts.
pub fn read_sample<'a>(sample: Value<'a>, eval: Value<'a>, reader: &mut Reader<'a, '_>) {
    reader.recognise(Family::Inspect);
    let file = reader.place.path.map_or(Value::Absent, |path| Value::Bytes(path.as_os_str().as_encoded_bytes()));
    let member = reader.key(&[file, sample.get("id"), sample.get("epoch")]);
    if eval.is_absent() || reader.links.is_last(member, reader.place.part) {
        read(sample, eval, reader);
    } else {
        reader.ignore("sample_that_was_run_again", 1);
    }
}

fn read<'a>(sample: Value<'a>, eval: Value<'a>, reader: &mut Reader<'a, '_>) {
    let arena = reader.arena;
    let [task, epoch] = ["id", "epoch"].map(|key| fields::name(sample.get(key), arena));
    let run =
        sample.get("uuid").text().unwrap_or_else(|| match eval.first_of(&["eval_id", "task_id", "run_id"]).text() {
            Some(log) => {
                arena.alloc_str(&format!("{log}_{}_epoch_{}", task.unwrap_or_default(), epoch.unwrap_or_default()))
            }
            None => fields::key_name(reader.key(&[sample]), arena),
        });
    let scores = scores(sample);
    let main = Thread {
        run,
        trace: reader.key(&[Value::Text(run)]),
        sender: Sender { defaults: entries([("service.name", eval.get("task"))], arena), ..Sender::default() },
        task,
        verdict: scores.iter().exactly_one().ok().and_then(|(_, score)| *score),
        scores: scores.iter().filter_map(|(name, score)| Some((*name, (*score)?))).collect(),
        error: ending(sample),
        start: fields::time(sample.get("started_at")),
        end: fields::time(sample.get("completed_at")),
        ..Thread::default()
    };
    let attachments = sample.get("attachments").or(sample.get("transcript").get("content"));
    let mut events = Events {
        arena,
        attachments: attachments.entries().iter().copied().collect(),
        pool: &[],
        threads: vec![main],
        sub_agents: HashMap::default(),
        spans: HashMap::default(),
    };
    events.pool = events.messages(sample.get("events_data").get("messages").or(sample.get("message_pool")));
    events.add_all(sample.get("events").or(sample.get("transcript").get("events")).items(), Owner::MAIN, reader);

    let said = events.messages(sample.get("messages")).iter().map(|message| Said::read(*message, arena)).collect_vec();
    let main = &mut events.threads[0];
    if main.turns.is_empty() {
        main.start = main.start.or(fields::time(eval.get("created")));
        messages::add_turns(&said, eval.get("model").text(), main, reader);
    } else {
        said.iter().for_each(|said| add_missing_results(said, main));
    }
    events.threads.iter().for_each(|thread| spans::write(thread, reader));
}

/// Each score, as a number where it has one meaning.
fn scores(sample: Value<'_>) -> Vec<(&str, Option<f64>)> {
    let number = |value: Value| match value.text().map(str::to_ascii_lowercase).as_deref() {
        Some("c" | "yes") => Some(1.0),
        Some("p") => Some(0.5),
        Some("i" | "n" | "no") => Some(0.0),
        _ => value.flag().map(f64::from).or(value.number()),
    };
    let only = sample.get("score").is_set().then(|| ("score", sample.get("score")));
    let scorers =
        sample.get("scores").entries().iter().copied().chain(only.filter(|_| sample.get("scores").is_absent()));
    let values = scorers.flat_map(|(name, score)| match score.get("value") {
        Value::Map(parts) => parts.to_vec(),
        value => vec![(name, value)],
    });
    values.map(|(name, value)| (name, number(value))).collect()
}

fn ending(sample: Value<'_>) -> Option<Error<'_>> {
    let kind = sample.get("limit").get("type").text().map(|limit| match limit {
        "context" => "context_length_exceeded",
        "time" | "working" => "TimeLimitExceeded",
        "token" => "TokenLimitExceeded",
        "cost" => "CostLimitExceeded",
        "operator" => "CancelledError",
        _ => "StepLimitExceeded",
    });
    let message = sample.get("error").get("message").text();
    kind.or(message).map(|_| Error { kind: kind.filter(|_| message.is_none()), message })
}

/// An agent that Inspect only relays has no tool events, so its results show only among the messages.
fn add_missing_results<'a>(said: &Said<'a>, thread: &mut Thread<'a>) {
    for reply in said.message.replies.iter().filter(|_| !said.by_model) {
        if let Some(call) = reply.call_id.and_then(|id| thread.call(id)) {
            call.result.get_or_insert(Returned::of(reply, None));
        }
    }
}

/// Whose the events in a span are.
#[derive(Clone, Copy)]
struct Owner<'a> {
    /// The place of the thread that the span lies in.
    thread: usize,
    /// The id and name of the tool's span that this one is or lies in. A model that is called there is a sub-agent's.
    tool: Option<(&'a str, Value<'a>)>,
    is_scorer: bool,
}

impl Owner<'_> {
    const MAIN: Self = Self { thread: 0, tool: None, is_scorer: false };
}

struct Events<'a> {
    arena: &'a Bump,
    attachments: HashMap<&'a str, Value<'a>>,
    /// The messages that the inputs of models refer to.
    pool: &'a [Value<'a>],
    threads: Vec<Thread<'a>>,
    /// The place of the thread within each tool's span that has one.
    sub_agents: HashMap<&'a str, usize>,
    spans: HashMap<&'a str, Owner<'a>>,
}

impl<'a> Events<'a> {
    fn add_all(&mut self, events: &[Value<'a>], mut around: Owner<'a>, reader: &Reader<'a, '_>) {
        for &event in events {
            let within = |spans: &HashMap<_, _>, key| event.get(key).text().and_then(|id| spans.get(id).copied());
            let owner: Owner = within(&self.spans, "span_id").unwrap_or(around);
            match (event.get("event").text().unwrap_or_default(), event.get("type").text().unwrap_or_default()) {
                ("span_begin", kind) => {
                    let id = event.get("id").text().unwrap_or_default();
                    let mut inner = within(&self.spans, "parent_id").unwrap_or(around);
                    inner.is_scorer |= kind.starts_with("scorer");
                    if matches!(kind, "tool" | "handoff" | "subtask") {
                        inner =
                            Owner { thread: self.thread_so_far(inner), tool: Some((id, event.get("name"))), ..inner };
                    }
                    self.spans.insert(id, inner);
                }
                // Old logs have steps in place of spans, and hold what a tool did within its event.
                ("step", "scorer") => around.is_scorer = event.get("action") == Value::Text("begin"),
                _ if owner.is_scorer || event.get("role") == Value::Text("grader") => {}
                ("model", _) => self.add_response(event, owner, reader),
                (kind @ ("tool" | "subtask"), _) => {
                    if kind == "tool" && event.get("function") != Value::Text(INSPECT_ENDING_TOOL) {
                        self.add_result(event, owner);
                    }
                    let id = self.arena.alloc_str(&self.threads.len().to_string());
                    let tool = Some((&*id, event.first_of(&["function", "name"])));
                    self.add_all(
                        event.get("events").items(),
                        Owner { tool, thread: self.thread_so_far(owner), ..owner },
                        reader,
                    );
                }
                _ => {}
            }
        }
    }

    /// The place of a sub-agent's thread once it has one, and until then that of its parent's.
    fn thread_so_far(&self, owner: Owner<'a>) -> usize {
        owner.tool.and_then(|(id, _)| self.sub_agents.get(id).copied()).unwrap_or(owner.thread)
    }

    fn add_response(&mut self, event: Value<'a>, owner: Owner<'a>, reader: &Reader<'a, '_>) {
        if let Some((id, name)) = owner.tool.filter(|(id, _)| !self.sub_agents.contains_key(id)) {
            let Thread { run, sender, .. } = self.threads[0];
            let trace = reader.key(&[Value::Text(run), Value::Int(self.threads.len() as i64)]);
            self.sub_agents.insert(id, self.threads.len());
            self.threads.push(Thread {
                run,
                trace,
                sender,
                agent: name.text(),
                agent_id: Some(id),
                ..Thread::default()
            });
        }
        let (at, input) = (self.thread_so_far(owner), self.input(event));
        let output = event.get("output");
        let choice = output.get("choices").items().first().copied().unwrap_or_default();
        let said = choice.get("message").is_set().then(|| Said::read(self.resolved(choice.get("message")), self.arena));
        let tools = Some(self.resolved(event.get("tools"))).filter(|tools| !tools.items().is_empty());
        let error = event.first_of(&["error"]).or(output.first_of(&["error"])).text();

        let thread = &mut self.threads[at];
        let newest = input.iter().rev().map(|message| Said::read(*message, self.arena));
        newest.take_while(|said| !said.by_model).for_each(|said| add_missing_results(&said, thread));
        let mut bytes = input.iter().scan(0, |bytes, message| {
            *bytes += messages::size(*message);
            Some(*bytes)
        });
        let is_short = input.len() <= HISTORY_MESSAGES && bytes.all(|bytes| bytes <= HISTORY_BYTES);
        let turn = Turn {
            key: reader.key(&[Value::Int(thread.turns.len() as i64)]),
            start: fields::time(event.get("timestamp")),
            end: fields::time(event.get("completed")),
            model: event.get("model").text(),
            finish_reason: choice.get("stop_reason").text().filter(|reason| *reason != "unknown"),
            usage: Usage::within(output),
            cost: output.get("usage").get("total_cost").number(),
            tools: tools.unwrap_or_default(),
            error: error.map(|_| Error { kind: None, message: error }),
            input: if is_short { input } else { &[] },
            ..Turn::default()
        };
        thread.lasts_until(turn.start);
        thread.lasts_until(turn.end);
        messages::add_response(said.as_slice(), turn, thread);
    }

    /// A model's input, or the end of one that is too long for a history.
    fn input(&self, event: Value<'a>) -> &'a [Value<'a>] {
        let ranges = event.get("input_refs").items().iter().filter_map(|range| {
            let [start, end] = range.items() else { return None };
            self.pool.get(start.number()? as usize..end.number()? as usize)
        });
        let latest_first = match event.get("input").items() {
            [] => Either::Left(ranges.flatten().rev().copied()),
            own => Either::Right(own.iter().rev().map(|message| self.message(*message))),
        };
        let latest_first = latest_first.take(HISTORY_MESSAGES + 1).collect_vec();
        fields::list(latest_first.into_iter().rev(), self.arena)
    }

    fn add_result(&mut self, event: Value<'a>, owner: Owner<'a>) {
        let (id, error) = (event.get("id").text(), event.get("error"));
        let message = self.resolved(error.get("message"));
        let error_type = match error.get("type").text().unwrap_or_default() {
            "timeout" => Some("TimeoutError"),
            "permission" => Some("PermissionError"),
            "file_not_found" => Some("FileNotFoundError"),
            // This type is also given where there is no such tool.
            "parsing" if !message.text().is_some_and(|text| text.ends_with("not found")) => Some("ValidationError"),
            _ => None,
        };
        let result = Returned {
            content: message.or(self.resolved(event.get("result"))),
            outcome: (error.is_set() || event.get("failed") == Value::Bool(true)).then_some(Outcome::Failed),
            error_type,
            denied_by: (error.get("type") == Value::Text("approval")).then_some("approver"),
            time: None,
        };
        // The event lies in the span around the tool's, or in that span itself.
        let own = self.thread_so_far(owner);
        let at = if id.is_some_and(|id| self.threads[own].call(id).is_some()) { own } else { owner.thread };
        let [start, end] = ["timestamp", "completed"].map(|key| fields::time(event.get(key)));
        if event.get("pending") != Value::Bool(true)
            && let Some(call) = self.threads[at].answer(id, event.get("function").text(), result)
        {
            let millis = start.zip(end).and_then(|(start, end)| start.millis_until(end));
            (call.start, call.duration) = (start, millis.map(|millis| Duration::from_secs_f64(millis / 1e3)));
        }
    }

    fn messages(&self, list: Value<'a>) -> &'a [Value<'a>] {
        fields::list(list.items().iter().map(|message| self.message(*message)).collect_vec(), self.arena)
    }

    fn message(&self, message: Value<'a>) -> Value<'a> {
        messages::standardised(self.resolved(message), self.arena)
    }

    /// The value with each attachment in its place.
    fn resolved(&self, value: Value<'a>) -> Value<'a> {
        match value {
            _ if self.attachments.is_empty() => value,
            Value::Text(reference) => {
                let hash = reference.strip_prefix("attachment://").or(reference.strip_prefix("tc://"));
                hash.and_then(|hash| self.attachments.get(hash).copied()).unwrap_or(value)
            }
            Value::List(items) => {
                Value::List(self.arena.alloc_slice_fill_iter(items.iter().map(|it| self.resolved(*it))))
            }
            Value::Map(members) => {
                Value::Map(self.arena.alloc_slice_fill_iter(members.iter().map(|(key, it)| (*key, self.resolved(*it)))))
            }
            _ => value,
        }
    }
}
