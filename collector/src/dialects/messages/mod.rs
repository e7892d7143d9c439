//! Finds requests and replies in a model's input and output, in any provider's or framework's form.

mod history;
mod message;

use bumpalo::Bump;
use callgauge_model::BodyState;
pub use history::Histories;
pub use message::{Message, Speaker, unwrapped};

use crate::observation::{Context, Reply, Request};
use crate::value::{SyntaxError, Value, parse_json, parse_literal};

#[derive(Default)]
pub struct Output<'a> {
    pub state: BodyState,
    pub requests: Vec<Request<'a>>,
    pub has_text: bool,
    pub finish_reason: Option<&'a str>,
}

#[derive(Default)]
pub struct Input<'a> {
    pub state: BodyState,
    pub system_prompt: Value<'a>,
    /// Definitions that were recorded among the messages or beside them.
    pub tools: Value<'a>,
    pub replies: Vec<Reply<'a>>,
    pub context: Option<Context<'a>>,
}

#[derive(Clone, Copy, Default)]
pub struct Wanted {
    pub context: bool,
    /// The arguments of the requests that the replies answer.
    pub past_arguments: bool,
}

pub fn read_output<'a>(body: Value<'a>, arena: &'a Bump) -> Output<'a> {
    let (state, body) = parse(body, arena);
    let mut output = Output { state, has_text: body.text().is_some_and(|text| !text.is_empty()), ..Output::default() };
    // Further choices are alternatives that the agent does not act on.
    let first_choice = body.first_of(&["choices", "candidates"]).items().first().copied();
    visit(first_choice.unwrap_or(body), 0, &mut |value| {
        let mut message = Message::read(value, arena);
        if matches!(message.speaker, Speaker::Assistant | Speaker::Unknown) {
            output.requests.append(&mut message.requests);
            output.has_text |= message.has_text;
            output.finish_reason = message.finish_reason.or(output.finish_reason);
        }
    });
    output
}

/// Only the first message and the newest ones are parsed: the rest came with earlier turns. `split` is the body's
/// messages, where [`Histories`] has them.
pub fn read_input<'a>(body: Value<'a>, split: Option<Vec<Value<'a>>>, wanted: Wanted, arena: &'a Bump) -> Input<'a> {
    let mut input = Input { state: BodyState::Present, ..Input::default() };
    let mut history: Vec<Value<'a>> = split.unwrap_or_else(|| {
        let (state, body) = parse(body, arena);
        let settings = body.get("config").or(body);
        input.state = state;
        input.tools = settings.get("tools");
        input.system_prompt = settings.first_of(&["system", "system_instruction", "instructions"]);
        let mut history = Vec::new();
        visit(body, 0, &mut |message| history.push(message));
        history
    });

    let mut definitions = Vec::new();
    let mut answered = false;
    let mut newest = Vec::new();
    for value in history.iter_mut().rev() {
        // Replies that the model has answered are only worth a short look back.
        if answered && input.replies.is_empty() && newest.len() > 4 {
            break;
        }
        *value = value.parsed(arena);
        let message = Message::read(*value, arena);
        definitions.extend(Some(message.definition).filter(|definition| definition.is_set()));
        input.replies.extend(message.replies.iter().rev().map(|reply| Reply { stale: answered, ..*reply }));
        answered |= message.speaker == Speaker::Assistant;
        let done = !message.requests.is_empty() && !input.replies.is_empty();
        newest.push(message.requests);
        if done {
            break;
        }
    }
    input.replies.reverse();
    name_replies(&mut input.replies, &newest.pop().unwrap_or_default(), wanted);
    if !definitions.is_empty() {
        input.tools = Value::List(arena.alloc_slice_fill_iter(definitions.into_iter().rev()));
    }
    if let Some(&first) = history.first().filter(|first| Speaker::of(**first) == Speaker::System) {
        input.system_prompt = unwrapped(first.parsed(arena)).first_of(&["parts", "content", "contents"]);
    }
    input.context = (wanted.context && !history.is_empty()).then(|| context(&history));
    input
}

/// Many forms give a reply only its call id; the request before it has the rest.
fn name_replies<'a>(replies: &mut [Reply<'a>], requests: &[Request<'a>], wanted: Wanted) {
    for (place, reply) in replies.iter_mut().enumerate() {
        let answers = |request: &&Request<'a>| request.call_id == reply.call_id;
        if let Some(request) = requests.get(place).filter(answers).or_else(|| requests.iter().find(answers)) {
            reply.tool = reply.tool.or(request.tool);
            reply.arguments = if wanted.past_arguments { request.arguments } else { Value::Absent };
        }
    }
}

fn context<'a>(history: &[Value<'a>]) -> Context<'a> {
    let mut context = Context::default();
    for &message in history {
        match Speaker::of(message) {
            Speaker::Assistant => {}
            Speaker::Tool => context.results.push(message),
            _ => context.prompts.push(message),
        }
    }
    context
}

fn parse<'a>(body: Value<'a>, arena: &'a Bump) -> (BodyState, Value<'a>) {
    match body {
        Value::Absent | Value::Null => (BodyState::Absent, Value::Absent),
        Value::Text("__REDACTED__" | "<REDACTED>" | "[REDACTED]" | "{}") => (BodyState::Withheld, Value::Absent),
        Value::Text(text) if text.trim_start().starts_with(['[', '{']) => {
            match parse_json(text, arena).or_else(|_| parse_literal(text, arena)) {
                Ok(value) => (BodyState::Present, value),
                Err(SyntaxError::Cut) => (BodyState::Cut, Value::Absent),
                Err(_) => (BodyState::Unparsable, Value::Absent),
            }
        }
        _ => (BodyState::Present, body),
    }
}

/// Calls `found` with each message, however the list of them is wrapped.
pub fn visit<'a>(value: Value<'a>, depth: usize, found: &mut impl FnMut(Value<'a>)) {
    const LISTS: &[&str] = &["messages", "generations", "update", "outputs", "output", "prompt", "input", "contents"];
    let is_message = || value.first_of(&["role", "call_id", "toolCallId"]).is_set();
    match value {
        _ if depth > 6 => {}
        Value::List(items) => items.iter().for_each(|item| visit(*item, depth + 1, found)),
        Value::Map(_) => match if is_message() { Value::Absent } else { value.first_of(LISTS) } {
            inner @ (Value::List(_) | Value::Map(_)) => visit(inner, depth + 1, found),
            _ => found(value),
        },
        _ => {}
    }
}
