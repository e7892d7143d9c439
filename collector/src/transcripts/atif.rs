//! Trajectories in the Agent Trajectory Interchange Format, and the Harbor trials that they lie in.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use bumpalo::Bump;
use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;

use super::fields::{self, Key, Usage, entries, key_name, text};
use super::messages::{self, Said};
use super::reader::{Family, Reader, Sender};
use super::thread::{Error, Outcome, Returned, Thread, Turn};
use super::{codex, spans};
use crate::value::{Value, parse_json};

const MAX_RESULT_BYTES: u64 = 64 << 20;
/// The call with which Terminus ends a run.
const ENDING_TOOL: &str = "mark_task_complete";
const FAILURE_NOTE: &str = "[error] tool reported failure";

pub fn is_trajectory(value: Value<'_>) -> bool {
    value.get("schema_version").text().is_some_and(|version| version.starts_with("ATIF-v"))
}

pub fn read<'a>(trajectory: Value<'a>, reader: &mut Reader<'a, '_>) {
    reader.recognise(Family::Atif);
    let (arena, links) = (reader.arena, reader.links);
    reader.found.is_newer |= trajectory.get("schema_version").text().is_some_and(|it| !it.starts_with("ATIF-v1"));
    let own_path = reader.place.path.and_then(|path| std::path::absolute(path).ok());
    let trial =
        own_path.as_deref().and_then(Path::parent).filter(|folder| folder.ends_with("agent")).and_then(Path::parent);
    let trial_name = trial.and_then(Path::file_name).map(|name| Value::Bytes(name.as_encoded_bytes()));

    let own_id = trajectory.first_of(&["session_id", "trajectory_id"]).text();
    let (session, continuation) = own_id.map(without_continuation).unzip();
    let stated_continuation = trajectory.get("agent").get("extra").get("continuation_index").number();
    let continuation = continuation.max(stated_continuation.map(|number| number as u64));
    let trace = trace(trajectory, trial_name.filter(|_| !own_id.is_some_and(fields::is_unique)), reader);
    let path = reader.place.path.map(Path::to_string_lossy);
    let stated_parent = trajectory.get("agent").get("extra").get("parent_session_id").text();
    let ids = [trajectory.get("trajectory_id").text(), own_id, session, path.as_deref()];
    let stated_run =
        || stated_parent.map(|id| without_continuation(id).0).map(|id| links.run_above(id).unwrap_or(id.into()));
    let parent = ids.into_iter().flatten().find_map(|id| links.run_above(id)).or_else(stated_run);

    // Trials may share a session id. Without a trial to go by, the pieces of a run take its id as it is.
    let is_piece = parent.is_some() || continuation > Some(0);
    let bearer = trial_name.map(|name| reader.key(&[name])).or((!is_piece).then_some(trace));
    let path_key = |path: &Path| reader.key(&[Value::Bytes(path.as_os_str().as_encoded_bytes())]);
    let own_key = reader.place.path.map(path_key);
    let bearer = bearer.or_else(|| own_key.map(|key| links.resolve(key)).filter(|bearer| Some(*bearer) != own_key));
    let next = trajectory.get("continued_trajectory_ref").text().zip(reader.place.path);
    if let Some(((name, path), bearer)) = next.zip(bearer) {
        links.note_alias(path_key(&path.with_file_name(name)), bearer);
    }
    let run = match (parent.as_deref().or(session), bearer) {
        (Some(id), Some(bearer)) if !fields::is_unique(id) => arena.alloc_str(&links.run_id(id, bearer)),
        (Some(id), _) => arena.alloc_str(id),
        (None, _) => key_name(bearer.unwrap_or(trace), arena),
    };
    let agent = trajectory.get("agent");
    let stated = [("service.name", agent.get("name")), ("service.version", agent.get("version"))];
    let mut thread = Thread {
        run,
        trace,
        sender: Sender { stated: entries(stated, arena), ..Sender::default() },
        agent: agent.get("name").text().filter(|_| parent.is_some()),
        agent_id: parent.as_ref().map(|_| key_name(trace, arena)),
        ..Thread::default()
    };
    if let Some(trial) = trial.filter(|_| parent.is_none()) {
        add_result(trial_result(&trial.join("result.json"), arena), &mut thread);
    }
    note_sub_agents(trajectory, parent.as_deref().or(session).unwrap_or(run), reader);
    add_steps(trajectory, &mut thread, reader);
    if thread.start.is_none() {
        // Files with no times may all have been written at once.
        thread.start = Some(reader.place.modified.plus(Duration::from_secs(continuation.unwrap_or_default())));
    }
    // Harbor keeps a coding agent's own log beside the trajectory that it made from it. That log is the fuller one.
    if session.is_some_and(|id| links.is_logged_run(id)) {
        reader.ignore("turn_that_its_own_log_has", std::mem::take(&mut thread.turns).len() as u64);
        return spans::write(&thread, reader);
    }
    spans::write(&thread, reader);
    write_embedded(trajectory, &thread, reader);
}

/// A session's id, and how many times it had been continued in a new file.
fn without_continuation(id: &str) -> (&str, u64) {
    let continued = id.rsplit_once("-cont-").and_then(|(session, number)| Some((session, number.parse().ok()?)));
    continued.unwrap_or((id, 0))
}

/// A trajectory is written anew as it grows, so it is known by its ids and its first steps.
fn trace(trajectory: Value<'_>, trial_name: Option<Value<'_>>, reader: &Reader) -> Key {
    let ids = [trajectory.get("session_id"), trajectory.get("trajectory_id"), trial_name.unwrap_or_default()];
    let steps = trajectory.get("steps").items();
    let first_turn = steps.iter().position(|step| is_turn(*step)).filter(|_| ids.iter().any(|id| id.is_set()));
    let said = |step: &Value<'_>| reader.key(&[step.get("timestamp"), step.get("message"), step.get("tool_calls")]);
    let opening = steps.iter().take(first_turn.map_or(usize::MAX, |at| at + 1)).map(said);
    opening.fold(reader.key(&ids), |all, step| all.rotate_left(1) ^ step)
}

fn is_turn(step: Value<'_>) -> bool {
    let is_agents = match step.get("source").text() {
        Some("user" | "system") => false,
        source => source == Some("agent") || !step.get("tool_calls").items().is_empty(),
    };
    is_agents && step.get("is_copied_context") != Value::Bool(true)
}

fn results(step: Value<'_>) -> &[Value<'_>] {
    step.get("observation").get("results").items()
}

fn note_sub_agents(trajectory: Value<'_>, run: &str, reader: &Reader) {
    let results = trajectory.get("steps").items().iter().flat_map(|step| results(*step));
    for reference in results.flat_map(|result| result.get("subagent_trajectory_ref").items()) {
        let beside = reference.get("trajectory_path").text().zip(reader.place.path);
        let path = beside.map(|(name, own)| own.with_file_name(name).to_string_lossy().into_owned());
        let id = reference.first_of(&["trajectory_id", "session_id"]).text();
        id.into_iter().chain(path.as_deref()).for_each(|child| reader.links.note_parent(child, run));
    }
}

fn write_embedded<'a>(trajectory: Value<'a>, parent: &Thread<'a>, reader: &mut Reader<'a, '_>) {
    for &embedded in trajectory.get("subagent_trajectories").items() {
        let trace = trace(embedded, Some(fields::key_value(parent.trace, reader.arena)), reader);
        let mut thread = Thread {
            run: parent.run,
            trace,
            sender: parent.sender,
            agent: embedded.get("agent").get("name").text(),
            agent_id: Some(key_name(trace, reader.arena)),
            ..Thread::default()
        };
        add_steps(embedded, &mut thread, reader);
        thread.start = thread.start.or(parent.start);
        spans::write(&thread, reader);
        write_embedded(embedded, &thread, reader);
    }
}

fn add_steps<'a>(trajectory: Value<'a>, thread: &mut Thread<'a>, reader: &Reader<'a, '_>) {
    let (arena, agent) = (reader.arena, trajectory.get("agent"));
    let steps = trajectory.get("steps").items();
    thread.tools = Some(agent.get("tool_definitions")).filter(|tools| !tools.items().is_empty()).unwrap_or_default();
    if let Some(first) = steps.first().filter(|first| first.get("source") == Value::Text("system")) {
        thread.system_prompt = messages::system_prompt(first.get("message"), arena);
    }
    for (&step, place) in steps.iter().zip(0..).filter(|(step, _)| step.get("is_copied_context") != Value::Bool(true)) {
        let time = fields::time(step.get("timestamp"));
        thread.lasts_until(time);
        let (endings, calls): (Vec<&Value>, Vec<_>) = step
            .get("tool_calls")
            .items()
            .iter()
            .partition(|call| call.get("function_name") == Value::Text(ENDING_TOOL));
        if is_turn(step) {
            let calls = calls.iter().map(|call| {
                messages::call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"), arena)
            });
            let said = text((!endings.is_empty()).then_some(ENDING_TOOL)).or(step.get("message"));
            let turn = Turn {
                key: reader.key(&[Value::Int(place)]),
                start: time,
                model: step.first_of(&["model_name"]).or(agent.get("model_name")).text(),
                usage: Usage::of(step.get("metrics")),
                cost: step.get("metrics").get("cost_usd").number(),
                ..Turn::default()
            };
            messages::add_response(&[Said::read(messages::assistant(said, calls, arena), arena)], turn, thread);
        }
        let answers_ending = |result: &&Value| match result.get("source_call_id") {
            id @ Value::Text(_) => endings.iter().any(|call| call.get("tool_call_id") == id),
            _ => !is_turn(step) || (calls.is_empty() && !endings.is_empty()),
        };
        add_results(
            step,
            results(step).iter().filter(|result| !answers_ending(result)).copied().collect(),
            thread,
            arena,
        );
    }
}

fn add_results<'a>(step: Value<'a>, results: Vec<Value<'a>>, thread: &mut Thread<'a>, arena: &'a Bump) {
    let is_alone = results.len() == 1;
    let (named, unnamed): (Vec<_>, Vec<_>) = results.into_iter().partition(|it| it.get("source_call_id").is_set());
    let returned = |result: Value<'a>| {
        let extras = [result.get("extra"), result.get("extra").get("tool_result_metadata")];
        let mut extras = extras.into_iter().chain(is_alone.then(|| step.get("extra")));
        let flag = extras.find_map(|extra| extra.first_of(&["tool_result_is_error", "is_error"]).flag());
        let noted = result.get("content").text().and_then(|content| content.split_once(FAILURE_NOTE));
        let content = text(noted.map(|(content, _)| content.trim_end())).or(result.first_of(&["content"]));
        let outcome = (noted.is_some() || flag == Some(true)).then_some(Outcome::Failed);
        // A trajectory that was made from a rollout keeps Codex's headers.
        codex::returned(Returned { content, outcome, ..Returned::default() }, arena).0
    };
    for result in named {
        thread.answer(result.get("source_call_id").text(), None, returned(result));
    }
    // Terminus shows one screen after several commands. They all ran, and the screen ends with the last one's output.
    let open = thread.turns.last().map_or(0, |turn| turn.calls.iter().filter(|call| call.result.is_none()).count());
    let unseen = if unnamed.is_empty() { 0 } else { open.saturating_sub(unnamed.len()) };
    for result in itertools::repeat_n(Returned::default(), unseen).chain(unnamed.into_iter().map(returned)) {
        thread.answer(None, None, result);
    }
}

/// The `result.json` of a trial, which is not there until the trial has ended.
fn trial_result<'a>(path: &Path, arena: &'a Bump) -> Value<'a> {
    let mut json = String::new();
    let decoded = |file| DecodeReaderBytesBuilder::new().strip_bom(true).build(file).take(MAX_RESULT_BYTES);
    let read =
        path.is_file() && std::fs::File::open(path).and_then(|file| decoded(file).read_to_string(&mut json)).is_ok();
    read.then(|| parse_json(arena.alloc_str(&json), arena).ok()).flatten().unwrap_or_default()
}

/// Whether a value is the `result.json` of a trial, which may repeat the messages of its trajectory.
pub fn is_trial_result(value: Value<'_>) -> bool {
    value.get("trial_name").is_set() && value.get("task_name").is_set() && value.get("agent_info").is_set()
}

fn add_result<'a>(result: Value<'a>, thread: &mut Thread<'a>) {
    thread.task = result.get("task_name").text();
    let rewards = result.get("verifier_result").get("rewards").entries().iter();
    thread.scores = rewards.filter_map(|(name, reward)| Some((*name, reward.number()?))).collect();
    let main = thread.scores.iter().find(|(name, _)| *name == "reward");
    thread.verdict = main.or(thread.scores.iter().exactly_one().ok()).map(|(_, reward)| *reward);
    let exception = result.get("exception_info");
    // What goes wrong in verifying comes after the run has ended.
    let kind =
        exception.get("exception_type").text().filter(|kind| !kind.contains("Verifier") && !kind.contains("Reward"));
    thread.error = kind.map(|_| Error { kind, message: exception.get("exception_message").text() });
}
