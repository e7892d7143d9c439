//! Lists of messages: bare, in a request's body, or in a wrapper that may give a task and a verdict.

use bumpalo::Bump;
use itertools::Itertools;

use super::fields::{self, Key, key_name, text};
use super::messages::{self, Said, is_by_model, is_message};
use super::reader::{Family, Reader};
use super::spans;
use super::thread::{Error, Thread};
use crate::dialects::messages::Speaker;
use crate::value::Value;

const RUN_IDS: &[&str] = &["run_id", "trajectory_id", "session_id", "conversation_id", "trace_id", "thread_id"];
const TASK_IDS: &[&str] = &["task_id", "instance_id", "task_name", "problem_id", "sample_id"];
const VERDICTS: &[&str] = &["reward", "pass", "passed", "success", "resolved", "is_correct"];
const TOOLS: &[&str] = &["tools", "functions", "toolConfig", "tool_config", "tool_definitions"];
const SYSTEM_PROMPTS: &[&str] = &["system", "systemInstruction", "system_instruction", "instructions", "system_prompt"];

#[derive(Clone, Copy)]
pub struct List<'a> {
    pub messages: &'a [Value<'a>],
    /// The objects around the list that hold no other, the nearest first.
    pub wrappers: &'a [Value<'a>],
}

impl<'a> List<'a> {
    /// `None` unless these are mostly messages, of the model and of someone else.
    pub fn bare(items: &'a [Value<'a>]) -> Option<Self> {
        let messages = || items.iter().copied().filter(|item| is_message(*item));
        let is_others = |message: Value| !matches!(Speaker::of(message), Speaker::Assistant | Speaker::Unknown);
        let is_conversation = items.iter().take(3).any(|item| is_message(*item))
            && messages().count() * 2 > items.len()
            && messages().any(is_by_model)
            && messages().any(is_others);
        is_conversation.then_some(Self { messages: items, wrappers: &[] })
    }

    fn first_of(&self, keys: &[&str]) -> Value<'a> {
        self.wrappers.iter().map(|wrapper| wrapper.first_of(keys)).find(|value| value.is_set()).unwrap_or_default()
    }
}

pub fn read<'a>(list: List<'a>, reader: &mut Reader<'a, '_>) {
    reader.recognise(Family::MessageLists);
    let arena = reader.arena;
    let said = list.messages.iter().map(|message| Said::read(*message, arena)).collect_vec();
    let verdict = list.wrappers.iter().find_map(|wrapper| verdict(*wrapper));
    // A plain `id` is a run's if it is unique, and else that of the task which the verdict is about.
    let id = fields::name(list.first_of(&["id", "uuid"]), arena);
    let run_id = fields::name(list.first_of(RUN_IDS), arena).or(id.filter(|id| fields::is_unique(id)));
    let task = fields::name(list.first_of(TASK_IDS), arena).or(id.filter(|_| verdict.is_some() && id != run_id));
    let trace = trace(list, &said, [text(run_id), text(task), list.first_of(&["trial"])], reader);

    let mut thread = Thread {
        run: run_id.map_or_else(|| key_name(trace, arena), |id| arena.alloc_str(&reader.links.run_id(id, trace))),
        trace,
        task,
        verdict,
        error: error(list),
        tools: list.wrappers.iter().map(|wrapper| tools(*wrapper, arena)).fold(Value::Absent, Value::or),
        system_prompt: list.wrappers.first().map_or(Value::Absent, |body| system_prompt(*body, arena)),
        ..Thread::default()
    };
    messages::add_turns(&said, list.first_of(&["model", "modelId", "model_name"]).text(), &mut thread, reader);
    spans::write(&thread, reader);
}

/// The key of a conversation's trace, which is usually a hash of all its content. But a file's first conversation may
/// grow or be cut off, and one with an id may be saved again. For these only the opening is hashed, up to the first
/// call if that has a unique id.
fn trace<'a>(list: List<'a>, said: &[Said<'a>], names: [Value<'a>; 3], reader: &mut Reader<'a, '_>) -> Key {
    let is_first = reader.place.part == 0 && reader.lists == 0;
    reader.lists += 1;
    let whole = reader.key(&[list.wrappers.last().copied().unwrap_or(Value::List(list.messages))]);
    let first_call = said.iter().position(|said| said.by_model && !said.message.requests.is_empty());
    let first_call = first_call.filter(|at| messages::unique_call(&said[*at..=*at]).is_some());
    let opening = |length: usize| reader.key(&[Value::List(&names), Value::List(&list.messages[..length])]);
    let opening = match first_call {
        Some(at) if names[0].is_set() => return opening(at + 1),
        _ if names[0].text().is_some_and(fields::is_unique) => {
            return opening(said.iter().take_while(|said| !said.by_model).count());
        }
        Some(at) if is_first => {
            let opening = opening(at + 1);
            reader.links.note_alias(whole, opening);
            opening
        }
        _ => reader.links.resolve(whole),
    };
    // Files that are imported together and open alike, as replays do, are not one file that has grown.
    if opening == whole || reader.links.is_only_bearer(opening, whole) { opening } else { whole }
}

fn verdict(wrapper: Value<'_>) -> Option<f64> {
    let given = VERDICTS.iter().map(|key| wrapper.get(key)).chain([wrapper.get("reward_info").get("reward")]);
    given.filter_map(|value| value.flag().map(f64::from).or(value.number())).next()
}

fn error(list: List<'_>) -> Option<Error<'_>> {
    let error = list.first_of(&["error", "exception"]);
    let message = error.get("message").or(error).text().filter(|message| !message.is_empty());
    let kind = match list.first_of(&["termination_reason"]).text() {
        Some("max_steps" | "max_turns") => Some("StepLimitExceeded"),
        Some(reason) if ["error", "timeout", "limit", "exceeded"].iter().any(|it| reason.contains(it)) => Some(reason),
        _ => error.first_of(&["code", "type"]).text(),
    };
    kind.or(message).map(|_| Error { kind, message })
}

/// The definitions in a request's body or a wrapper. A list of bare names may be of the tools that were used.
pub fn tools<'a>(body: Value<'a>, arena: &'a Bump) -> Value<'a> {
    let holders = [body, body.get("config"), body.get("tool_calls")];
    let mut given = holders.into_iter().flat_map(|holder| TOOLS.iter().map(move |key| holder.get(key).parsed(arena)));
    let defines = |tools: &Value| matches!(tools.get("tools").or(*tools), Value::List([Value::Map(_), ..]));
    given.find(defines).unwrap_or_default()
}

pub fn system_prompt<'a>(body: Value<'a>, arena: &'a Bump) -> Value<'a> {
    messages::system_prompt(body.first_of(SYSTEM_PROMPTS).or(body.get("config").first_of(SYSTEM_PROMPTS)), arena)
}
