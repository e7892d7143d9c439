//! Codex's rollouts: the items of OpenAI's Responses API, among events that repeat them.

use std::time::Duration;

use bumpalo::Bump;
use callgauge_model::Time;
use memchr::memmem;

use super::fields::{self, Usage, entries};
use super::links::Session;
use super::messages::Said;
use super::reader::{Family, Reader, Sender};
use super::spans;
use super::thread::{Error, Outcome, Returned, Thread, Turn};
use crate::dialects::{codex, shell};
use crate::otlp::repaired;
use crate::value::{Value, parse_json};

/// The types of item that are no part of a turn.
const BOOKKEEPING: [&str; 6] =
    ["message", "ghost_snapshot", "compaction", "compaction_summary", "agent_message", "tool_search_output"];

/// What Codex itself says in place of a result is shorter than this.
const MAX_NOTICE_BYTES: usize = 80;

pub fn is_line(line: Value<'_>) -> bool {
    line.get("type").text().is_some() && line.get("timestamp").is_set() && matches!(line.get("payload"), Value::Map(_))
}

/// For a line that holds an item, whether the model wrote that.
pub fn is_by_model<'a>(line: Value<'a>, arena: &'a Bump) -> Option<bool> {
    (line.get("type") == Value::Text("response_item")).then(|| Said::read(line.get("payload"), arena).by_model)
}

/// Whether a `session_meta` names a thread of its own, and is not an ancestor's that the thread before it has copied.
fn starts_a_thread(meta: Value<'_>, last_meta: Value<'_>) -> bool {
    let ancestors = [last_meta.get("id"), last_meta.get("forked_from_id"), parent(last_meta)];
    !ancestors.contains(&meta.get("id"))
}

fn parent(meta: Value<'_>) -> Value<'_> {
    let spawn = meta.get("source").get("subagent").get("thread_spawn");
    spawn.first_of(&["parent_thread_id"]).or(meta.first_of(&["parent_thread_id"]))
}

/// The lines that the rest of a file needs to be read by itself, after the lines in `context` and then in `text`.
pub fn context_after(context: &[u8], text: &[u8]) -> Vec<u8> {
    let arena = Bump::new();
    let lines_with = |word: &'static str| {
        let found =
            [context, text].into_iter().flat_map(move |text| memmem::find_iter(text, word).map(move |at| (text, at)));
        // A type is named at the start of its line, or at the end where the keys have been sorted.
        found.filter_map(|(text, at)| {
            let near = |range: std::ops::Range<usize>| &text[range.start..range.end.min(text.len())];
            let is_at_an_end = at < 256 || near(at - 256..at).contains(&b'\n') || near(at..at + 64).contains(&b'\n');
            is_at_an_end.then(|| {
                let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
                &text[start..memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end)]
            })
        })
    };
    let payload =
        |line| parse_json(repaired(line, &arena), &arena).ok().filter(|it| is_line(*it)).map(|it| it.get("payload"));
    let (mut lines, mut last_meta) = (Vec::new(), Value::Absent);
    for (line, meta) in lines_with("\"session_meta\"").filter_map(|line| Some((line, payload(line)?))) {
        if starts_a_thread(meta, last_meta) {
            lines.clear();
        } else if meta.get("id") == last_meta.get("id") {
            continue;
        }
        lines.push(line);
        last_meta = meta;
    }
    let last = |word| lines_with(word).collect::<Vec<_>>().into_iter().rfind(|line| payload(line).is_some());
    if !lines.is_empty() {
        lines.extend(["\"turn_context\"", "\"token_count\""].into_iter().filter_map(last));
    }
    lines.iter().flat_map(|line| [*line, b"\n"]).flatten().copied().collect()
}

pub fn read<'a>(lines: &[Value<'a>], reader: &mut Reader<'a, '_>) {
    let mut rollout: Option<Rollout<'a>> = None;
    let mut last_meta = Value::Absent;
    for &line in lines {
        let (kind, payload) = (line.get("type").text().unwrap_or_default(), line.get("payload"));
        if kind == "session_meta" {
            if starts_a_thread(payload, last_meta) || rollout.is_none() {
                rollout.take().into_iter().for_each(|done| done.write(reader));
                rollout = Some(Rollout::new(payload, reader));
            }
            last_meta = payload;
        } else if kind == "response_item" || rollout.is_some() {
            // A file that has lost its first line is known by its first item.
            let rollout = rollout.get_or_insert_with(|| Rollout::new(line, reader));
            rollout.add(kind, payload, fields::time(line.get("timestamp")), reader);
        }
    }
    rollout.into_iter().for_each(|done| done.write(reader));
}

#[derive(Default)]
struct Rollout<'a> {
    thread: Thread<'a>,
    id: &'a str,
    is_fork: bool,
    model: Option<&'a str>,
    /// The id of the user's prompt, which Codex calls a turn.
    prompt: Value<'a>,
    /// The model has written the last item, so another of its items belongs to the same response.
    is_responding: bool,
    total_usage: Value<'a>,
    last_time: Option<Time>,
    /// How each call ended, by an event that may come before or after its result.
    endings: Vec<(&'a str, Outcome)>,
}

impl<'a> Rollout<'a> {
    fn new(meta: Value<'a>, reader: &mut Reader<'a, '_>) -> Self {
        reader.recognise(Family::Codex);
        let arena = reader.arena;
        let id = meta.get("id").text().unwrap_or_else(|| fields::key_name(reader.key(&[meta]), arena));
        let parent = parent(meta).text();
        parent.inspect(|parent| reader.links.note_parent(id, parent));
        let role = meta.first_of(&["agent_role", "agent_type"]).or(meta.get("source").get("subagent")).text();
        let client = [("service.name", Value::Text("codex")), ("service.version", meta.get("cli_version"))];
        let thread = Thread {
            run: reader.links.run_above(id).map_or(id, |run| arena.alloc_str(&run)),
            agent: parent.map(|_| role.unwrap_or("sub-agent")),
            agent_id: parent.map(|_| id),
            sender: Sender { defaults: entries(client, arena), ..Sender::default() },
            ..Thread::default()
        };
        Self { thread, id, is_fork: parent.is_some() || meta.get("forked_from_id").is_set(), ..Self::default() }
    }

    fn add(&mut self, kind: &str, payload: Value<'a>, time: Option<Time>, reader: &mut Reader<'a, '_>) {
        match kind {
            "turn_context" => (self.model, self.prompt) = (payload.get("model").text(), payload.get("turn_id")),
            "event_msg" => self.add_event(payload, time, reader),
            "response_item" => {
                self.add_item(payload, time, reader);
                self.thread.lasts_until(time);
                self.last_time = time;
            }
            "compacted" => self.is_responding = false,
            _ => reader.ignore("unknown_record", 1),
        }
    }

    fn add_item(&mut self, item: Value<'a>, time: Option<Time>, reader: &mut Reader<'a, '_>) {
        let Said { value, message, by_model } = Said::read(item, reader.arena);
        if by_model {
            if !self.is_responding {
                self.thread.open(Turn { asked: self.last_time, start: time, model: self.model, ..Turn::default() });
            }
            let at = self.thread.turns.len() - 1;
            // A fork copies the ids of calls and of prompts, and gives every line a new time.
            let turn = &mut self.thread.turns[at];
            let call = message.requests.first().and_then(|call| call.call_id).filter(|id| fields::is_unique(id));
            let stamp = Value::Int(time.unwrap_or_default().0);
            if turn.calls.is_empty() && (turn.key == 0 || message.has_text || !message.requests.is_empty()) {
                let has_prompt_id = self.prompt.text().is_some_and(fields::is_unique);
                turn.key = match call {
                    Some(call) => reader.key(&[Value::Text(call)]),
                    None if message.has_text && has_prompt_id => reader.key(&[item.get("content"), self.prompt]),
                    None => reader.key(&[item.first_of(&["content", "call_id"]), item.get("arguments"), stamp]),
                };
            }
            self.thread.add_output(at, value, &message.requests);
        } else if message.replies.is_empty() {
            let is_known = item.get("type").text().is_none_or(|kind| BOOKKEEPING.contains(&kind));
            reader.ignore("unknown_record", u64::from(!is_known));
        }
        for reply in message.replies.iter().filter(|_| !by_model) {
            let (result, duration) = returned(Returned::of(reply, time), reader.arena);
            if let Some(call) = self.thread.answer(reply.call_id, None, result) {
                call.duration = call.duration.or(duration);
            }
        }
        self.is_responding = by_model;
    }

    fn add_event(&mut self, event: Value<'a>, time: Option<Time>, reader: &Reader<'a, '_>) {
        match event.get("type").text().unwrap_or_default() {
            "token_count" => {
                // The event may come twice, and then the running total is the same.
                let total = event.get("info").get("total_token_usage");
                if total.is_set() && std::mem::replace(&mut self.total_usage, total) != total {
                    let usage = Usage::of(event.get("info").get("last_token_usage"));
                    self.thread.turns.last_mut().into_iter().for_each(|turn| turn.usage.add(usage));
                }
            }
            "error" => {
                let kind = event.get("codex_error_info").text().filter(|kind| *kind != "other");
                let error = Some(Error { kind, message: event.get("message").text() });
                let key = reader.key(&[event, self.prompt.or(Value::Int(time.unwrap_or_default().0))]);
                self.thread.open(Turn {
                    key,
                    asked: self.last_time,
                    start: time,
                    model: self.model,
                    error,
                    ..Turn::default()
                });
                self.is_responding = false;
            }
            "task_started" | "task_complete" | "turn_aborted" => self.is_responding = false,
            "exec_command_end" | "patch_apply_end" | "mcp_tool_call_end" => {
                self.endings.extend(event.get("call_id").text().zip(ending(event)));
                let part = |unit| event.get("duration").get(unit).number();
                let seconds = part("secs").zip(part("nanos")).map(|(seconds, nanos)| seconds + nanos / 1e9);
                if let Some(call) = event.get("call_id").text().and_then(|id| self.thread.call(id)) {
                    call.duration = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).or(call.duration);
                }
            }
            _ => {}
        }
    }

    fn write(mut self, reader: &mut Reader<'a, '_>) {
        for (id, outcome) in self.endings {
            let result = self.thread.call(id).and_then(|call| call.result.as_mut());
            if let Some(result) = result.filter(|result| result.content.get("exit_code").is_absent()) {
                result.outcome.get_or_insert(outcome);
            }
        }
        reader.links.note_logged_run(self.id);
        let session = Session { id: reader.key(&[Value::Text(self.id)]), is_fork: self.is_fork };
        spans::write_session(self.thread, session, reader);
    }
}

/// What the event at the end of a call says of it. An MCP server that sets no flag may still report a failure in words.
fn ending(event: Value<'_>) -> Option<Outcome> {
    let (result, exit_code) = (event.get("result"), event.get("exit_code").number());
    let is_flagged = result.get("Err").is_set() || result.get("Ok").get("isError") == Value::Bool(true);
    let succeeded = exit_code.map(|code| code == 0.0).or(event.get("success").flag()).or(is_flagged.then_some(false));
    succeeded.map(|succeeded| if succeeded { Outcome::Succeeded } else { Outcome::Failed })
}

/// A result without its header, and how long its command says that it took.
pub fn returned<'a>(result: Returned<'a>, arena: &'a Bump) -> (Returned<'a>, Option<Duration>) {
    let said = result.content.text().unwrap_or_default();
    let (content, seconds, is_running) = if said.starts_with("{\"output\":") || said.starts_with("{\"metadata\":") {
        let parsed = result.content.parsed(arena);
        let [code, seconds] = ["exit_code", "duration_seconds"].map(|key| parsed.get("metadata").get(key).number());
        (code.map_or(result.content, |code| shell::result(code as i64, parsed.get("output"), arena)), seconds, false)
    } else {
        let content = codex::result(result.content, arena);
        let header = || said.lines().take_while(move |line| content != result.content && *line != "Output:");
        let seconds = header().find_map(|line| line.strip_prefix("Wall time: ")?.split(' ').next()?.parse().ok());
        (content, seconds, header().any(|line| line.starts_with("Process running")))
    };
    let is_notice = content == result.content && said.len() < MAX_NOTICE_BYTES;
    let is_refusal = is_notice && ["rejected by user", "aborted by user"].iter().any(|words| said.contains(words));
    let result = match content.get("exit_code") {
        // The model was given the header, so the result of a command that printed nothing is not empty.
        Value::Int(0) if content.get("output") != Value::Text("") => {
            Returned { content: content.get("output"), outcome: Some(Outcome::Succeeded), ..result }
        }
        Value::Absent if is_refusal => Returned { denied_by: Some("user"), outcome: Some(Outcome::Failed), ..result },
        Value::Absent if said.starts_with("failed in sandbox") => Returned { outcome: Some(Outcome::Failed), ..result },
        _ if is_running => Returned { content, outcome: Some(Outcome::Unfinished), ..result },
        _ => Returned { content, ..result },
    };
    (result, seconds.filter(|_| !is_running).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
}
