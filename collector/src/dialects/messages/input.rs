//! The replies in a model's input. Only the first message and the newest ones are parsed, since the rest came with
//! earlier turns.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use callgauge_model::BodyState;

use super::body::{parse, visit};
use super::history::Split;
use super::message::{LOOK_BACK, Message, Speaker, unwrapped};
use crate::observation::{Context, Reply, Request};
use crate::value::Value;

/// The most messages without a reply that the search for replies passes, once it has met a message of the model's.
const PATIENCE: usize = 4;

#[derive(Default)]
pub struct Input<'a> {
    pub state: BodyState,
    pub system_prompt: Value<'a>,
    /// The definitions that were recorded among the messages or beside them.
    pub tools: Value<'a>,
    /// The replies. Those that the model has yet to answer have their request's arguments, as the history repeats them.
    pub replies: Vec<Reply<'a>>,
    /// All the messages. Most of them are still unparsed text.
    history: Vec<Value<'a>>,
}

impl<'a> Input<'a> {
    /// Reads a model's input. `split` holds the body's messages, where they have been told apart already.
    pub fn read(body: Value<'a>, split: Option<Split<'a>>, arena: &'a Bump) -> Self {
        let mut input = Self { state: BodyState::Present, ..Self::default() };
        let newest = split.as_ref().map_or(&[][..], |split| split.newest);
        match split {
            Some(split) => input.history = split.messages,
            None => {
                let (state, body) = parse(body, arena);
                let setting = |keys| body.get("config").first_of(keys).or(body.first_of(keys));
                input.state = state;
                input.tools = setting(&["tools"]);
                input.system_prompt = setting(&["system", "system_instruction", "instructions"]);
                visit(body, 0, &mut |message| input.history.push(message));
            }
        }
        input.read_newest(newest, arena);
        if let Some(&first) = input.history.first().filter(|first| Speaker::of(**first) == Speaker::System) {
            input.system_prompt = unwrapped(first.parsed(arena)).first_of(&["parts", "content", "contents"]);
        }
        input
    }

    pub fn has_messages(&self) -> bool {
        !self.history.is_empty()
    }

    fn read_newest(&mut self, parsed: &[Value<'a>], arena: &'a Bump) {
        let (mut definitions, mut requests) = (Vec::new(), ArenaVec::<Request>::new_in(arena));
        let mut parsed = parsed.iter().rev().copied();
        let (mut answered, mut passed) = (false, 0);
        for value in self.history.iter_mut().rev() {
            *value = parsed.next().unwrap_or_else(|| value.parsed(arena));
            let message = Message::read(*value, arena);
            // Some forms give each of a turn's requests a message of its own, and those stand together.
            if !requests.is_empty() && message.requests.is_empty() {
                break;
            }
            definitions.extend(Some(message.definition).filter(|definition| definition.is_set()));
            self.replies.extend(message.replies.iter().rev().map(|reply| Reply { stale: answered, ..*reply }));
            let by_provider =
                |it: &Request<'a>| Some(Reply { stale: true, ..it.reply.filter(|it| it.call_id.is_some())? });
            self.replies.extend(message.requests.iter().rev().filter_map(by_provider));
            if !self.replies.is_empty() {
                requests.extend(message.requests.iter().rev());
            }
            answered |= message.speaker == Speaker::Assistant;
            passed += usize::from(answered && message.replies.is_empty() && requests.is_empty());
            if passed > PATIENCE || (!requests.is_empty() && requests.len() >= self.replies.len()) {
                break;
            }
        }
        self.replies.reverse();
        requests.reverse();
        name_replies(&mut self.replies, &requests);
        if !definitions.is_empty() {
            self.tools = Value::List(arena.alloc_slice_fill_iter(definitions.into_iter().rev()));
        }
    }

    /// The id of the first call since the user's last message.
    pub fn first_call_id(&self, arena: &'a Bump) -> Option<&'a str> {
        let messages = self.history.iter().rev().map(|message| Message::read(message.parsed(arena), arena));
        let since = messages.take_while(|message| message.speaker != Speaker::User || !message.replies.is_empty());
        // Some instrumentations leave the requests out of a history, and keep the replies.
        since
            .filter_map(|it| {
                it.requests.first().map(|call| call.call_id).or(it.replies.first().map(|reply| reply.call_id))
            })
            .last()?
    }

    /// All that the model had read, sorted into prompts and results.
    pub fn context(&self, system_prompt: Value<'a>, arena: &'a Bump) -> Context<'a> {
        // Prompts fill one slice from its start, and results from its end.
        let pieces = arena.alloc_slice_fill_copy(self.history.len() + 1, system_prompt);
        let (mut prompts_end, mut results_start) = (0, pieces.len());
        for &message in &self.history {
            match Speaker::of(message) {
                Speaker::Assistant => {}
                Speaker::Tool => {
                    results_start -= 1;
                    pieces[results_start] = message;
                }
                _ => {
                    pieces[prompts_end] = message;
                    prompts_end += 1;
                }
            }
        }
        Context { prompts: &pieces[..=prompts_end], results: &pieces[results_start..] }
    }
}

/// Fills in each reply from its request, since many forms give a reply only its call id.
fn name_replies<'a>(replies: &mut [Reply<'a>], requests: &[Request<'a>]) {
    for (place, reply) in replies.iter_mut().enumerate() {
        let answers = |request: &&Request<'a>| match reply.call_id {
            Some(_) => request.call_id == reply.call_id,
            None => request.call_id.is_none() && reply.tool.is_none_or(|tool| request.tool == Some(tool)),
        };
        if let Some(request) = requests.get(place).into_iter().chain(requests.iter().take(LOOK_BACK)).find(answers) {
            reply.tool = request.tool.or(reply.tool);
            reply.arguments = if reply.stale { Value::Absent } else { request.arguments };
        }
    }
}
