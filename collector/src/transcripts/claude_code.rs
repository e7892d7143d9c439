//! Claude Code's session logs: a line for each block of a response, and for each result.

use std::time::Duration;

use callgauge_model::Time;
use foldhash::{HashMap, HashSet};

use super::fields::{self, Key, Usage, entries, text};
use super::links::Session;
use super::reader::{Family, Reader, Sender};
use super::spans;
use super::thread::{Error, Outcome, Returned, Thread, Turn};
use crate::dialects::messages::Message;
use crate::value::Value;

/// The types of line that hold no part of a conversation.
const BOOKKEEPING: &str = "summary system attachment progress file-history-snapshot queue-operation custom-title ai-title \
    tag last-prompt agent-name agent-color agent-setting permission-mode mode pr-link worktree-state";

/// How the client tells the model that a person stopped a call.
const REFUSALS: [&str; 3] =
    ["The user doesn't want to proceed", "The user doesn't want to take this action", "[Request interrupted by user"];

/// How it tells the model that a call was given up because another of the same turn failed.
const CANCELLATIONS: [&str; 2] = ["Sibling tool call errored", "Cancelled: parallel tool call"];

pub fn is_line(line: Value<'_>) -> bool {
    let kind = line.get("type").text().unwrap_or_default();
    let is_bookkeeping = || line.first_of(&["leafUuid", "snapshot"]).is_set();
    !kind.is_empty() && (line.get("sessionId").text().is_some() || is_bookkeeping()) && line.get("messages").is_absent()
}

/// The id of the response that a line is part of.
pub fn response_id(line: Value<'_>) -> Option<&str> {
    let id = line.get("message").get("id").or(line.get("uuid"));
    id.text().filter(|_| line.get("type") == Value::Text("assistant"))
}

/// Whether all that belongs to the response of the line `earlier` comes before the line `later`.
pub fn ends_before(earlier: Value<'_>, later: Value<'_>) -> bool {
    // The calls of a sub-agent that has no file of its own lie within a turn of its parent.
    let has_own_file = is_sidechain(earlier) && later.get("agentId").is_set();
    response_id(earlier) != response_id(later) && (!is_sidechain(later) || has_own_file)
}

fn is_sidechain(line: Value<'_>) -> bool {
    line.get("isSidechain") == Value::Bool(true)
}

pub fn read<'a>(lines: &[Value<'a>], reader: &mut Reader<'a, '_>) {
    let mut logs: Vec<Log<'a>> = Vec::new();
    let mut places: HashMap<(&str, Option<&str>), usize> = HashMap::default();
    let mut sidechains: HashMap<&str, &str> = HashMap::default();
    let mut unknown = 0;
    for &line in lines {
        let (kind, session) = (line.get("type").text().unwrap_or_default(), line.get("sessionId").text());
        // A parent repeats the lines of its sub-agent, whose own file may not be at hand.
        let repeated = line.get("data").get("agentId").text().filter(|_| kind == "progress");
        let entry = if repeated.is_some() { line.get("data").get("message") } else { line };
        let mut agent = repeated;
        if let Some(uuid) = line.get("uuid").text().filter(|_| is_sidechain(line) && repeated.is_none()) {
            let above = line.get("parentUuid").text().and_then(|parent| sidechains.get(parent).copied());
            agent = Some(line.get("agentId").text().or(above).unwrap_or(uuid));
            sidechains.extend(agent.map(|agent| (uuid, agent)));
        }
        let Some(session) = session.filter(|_| entry.get("message").get("content").is_set()) else {
            unknown += u64::from(!BOOKKEEPING.split(' ').any(|known| known == kind));
            continue;
        };
        reader.recognise(Family::ClaudeCode);
        let place = *places.entry((session, agent)).or_insert_with(|| {
            logs.push(Log::new(session, agent, line, reader));
            logs.len() - 1
        });
        logs[place].session.is_fork |= line.get("forkedFrom").is_set();
        logs[place].add(entry, reader);
    }
    reader.ignore("unknown_record", unknown);
    for Log { mut thread, session, .. } in logs {
        if thread.agent_id.is_some() {
            thread.agent =
                Some(reader.arena.alloc_str(reader.links.agent(session.id).as_deref().unwrap_or("sub-agent")));
        }
        reader.links.note_logged_run(thread.run);
        spans::write_session(thread, session, reader);
    }
}

/// The lines of one agent.
struct Log<'a> {
    thread: Thread<'a>,
    session: Session,
    /// The place of each response among the turns.
    turns: HashMap<Key, usize>,
    /// The type of sub-agent that each call asked for.
    spawned: HashMap<&'a str, &'a str>,
    lines: HashSet<&'a str>,
    last_time: Option<Time>,
}

impl<'a> Log<'a> {
    fn new(session: &'a str, agent: Option<&'a str>, line: Value<'a>, reader: &Reader<'a, '_>) -> Self {
        let id = reader.key(&[Value::Text(session), text(agent)]);
        let client = [("service.name", Value::Text("claude-code")), ("service.version", line.get("version"))];
        let thread = Thread {
            run: session,
            // A parent repeats only some of a sub-agent's turns, so the first of those cannot name the trace.
            trace: if agent.is_some() { id } else { 0 },
            agent_id: agent,
            sender: Sender { defaults: entries(client, reader.arena), ..Sender::default() },
            ..Thread::default()
        };
        let (turns, spawned, lines, last_time) = Default::default();
        Self { thread, session: Session { id, is_fork: false }, turns, spawned, lines, last_time }
    }

    fn add(&mut self, line: Value<'a>, reader: &Reader<'a, '_>) {
        if line.get("uuid").text().is_some_and(|uuid| !self.lines.insert(uuid)) {
            return;
        }
        let time = fields::time(line.get("timestamp"));
        match response_id(line) {
            Some(id) => self.add_response(id, line, time, reader),
            None => self.add_results(line, time, reader),
        }
        self.thread.lasts_until(time);
        self.last_time = time;
    }

    fn add_response(&mut self, id: &'a str, line: Value<'a>, time: Option<Time>, reader: &Reader<'a, '_>) {
        let message = line.get("message");
        let model = message.get("model").text();
        let is_error = line.get("isApiErrorMessage") == Value::Bool(true);
        if model == Some("<synthetic>") && !is_error {
            return;
        }
        // Behind a gateway, ids may recur. Then a response lasts as long as its lines follow each other.
        let is_unique = fields::is_unique(id);
        let last = self.thread.turns.len().checked_sub(1).map(|last| (last, &self.thread.turns[last]));
        let goes_on = |turn: &Turn| is_unique || turn.calls.iter().all(|call| call.result.is_none());
        let open = last.filter(|(_, turn)| turn.response_id == Some(id) && goes_on(turn)).map(|(at, _)| at);
        let at = open.unwrap_or_else(|| {
            let key = reader.key(&[Value::Text(id), if is_unique { Value::Absent } else { line.get("uuid") }]);
            let turn = Turn { key, asked: self.last_time, start: time, response_id: Some(id), ..Turn::default() };
            *self.turns.entry(key).or_insert_with(|| self.thread.open(turn))
        });

        let turn = &mut self.thread.turns[at];
        if is_error {
            let said = Some(first_text(message.get("content")));
            turn.error =
                Some(Error { kind: line.get("error").text().filter(|kind| *kind != "unknown"), message: said });
            return;
        }
        let usage = Usage::within(message);
        turn.usage = if usage.output >= turn.usage.output { usage } else { turn.usage };
        (turn.model, turn.finish_reason) = (model, message.get("stop_reason").text().or(turn.finish_reason));
        let requests = Message::read(message, reader.arena).requests;
        let is_known = |id| self.thread.by_id.get(id).is_some_and(|(turn, _)| *turn == at);
        if requests.is_empty() || !requests.iter().all(|request| request.call_id.is_some_and(is_known)) {
            let agents =
                requests.iter().filter_map(|call| call.call_id.zip(call.arguments.get("subagent_type").text()));
            self.spawned.extend(agents);
            self.thread.add_output(at, message, &requests);
        }
    }

    fn add_results(&mut self, line: Value<'a>, time: Option<Time>, reader: &Reader<'a, '_>) {
        let restated = line.get("toolUseResult");
        for reply in Message::read(line.get("message"), reader.arena).replies {
            let said = first_text(reply.result);
            let said = said.trim_start_matches("<tool_use_error>");
            let opens_with = |openings: &[&str]| reply.flagged && openings.iter().any(|it| said.starts_with(it));
            let mut result =
                Returned { denied_by: opens_with(&REFUSALS).then_some("user"), ..Returned::of(&reply, time) };
            if opens_with(&CANCELLATIONS) {
                result.outcome = Some(Outcome::Unfinished);
            }
            let agent = restated.get("agentId").text().zip(reply.call_id.and_then(|id| self.spawned.get(id)));
            if let Some((id, name)) = agent {
                reader.links.note_agent(reader.key(&[Value::Text(self.thread.run), Value::Text(id)]), name);
            }
            let Some(call) = self.thread.answer(reply.call_id, None, result) else { continue };
            // The time between two lines includes the wait for a person's approval, so only a stated one counts.
            let seconds = restated.first_of(&["durationMs", "totalDurationMs"]).number().map(|millis| millis / 1e3);
            let seconds = seconds.or(restated.get("durationSeconds").number());
            call.duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            // The client flags every failure of its own tools. An MCP server may report one in words alone.
            if !reply.flagged && call.tool.is_some_and(|tool| !tool.starts_with("mcp__")) {
                call.result = Some(Returned { outcome: Some(Outcome::Succeeded), ..result });
            }
        }
    }
}

fn first_text(content: Value<'_>) -> &str {
    content.items().first().map_or(content, |block| block.get("text")).text().unwrap_or_default()
}
