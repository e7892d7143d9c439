//! What a conversation is recognised by: a few hashes of each message, and none of its content.

use callgauge_collector::dialects::Speaker;
use callgauge_collector::transcripts::{Said, content_hash, hash, is_unique, words_hash};
use callgauge_collector::value::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Prompt,
    Model,
    /// It answers something of the model's, or only refers to it.
    Results,
    /// Such as a system prompt, which clients change from one request to the next.
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id {
    pub hash: u64,
    /// It looks drawn at random, unlike `call_0`.
    pub is_unique: bool,
}

impl Id {
    pub fn new(id: &str) -> Self {
        Self { hash: hash(id), is_unique: is_unique(id) }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Gist {
    pub kind: Kind,
    /// Of a prompt's text; or of the calls with their arguments, else of the text, of a model's message.
    pub content: u64,
    /// Of the names of the tools called. It is 0 where there are none.
    pub tools: u64,
    /// Of the first call that it makes or answers.
    pub call: Option<Id>,
    /// OpenAI's Responses API can define tools among the messages.
    pub defines_tools: bool,
}

impl Gist {
    pub fn of<'a>(said: &Said<'a>, arena: &'a bumpalo::Bump) -> Self {
        let Said { value, message, by_model } = said;
        let referred = value.get("id").text().filter(|_| value.get("type") == Value::Text("item_reference"));
        let answered = message.replies.first().map(|reply| reply.call_id);
        let kind = match message.speaker {
            _ if *by_model => Kind::Model,
            _ if answered.is_some() || referred.is_some() => Kind::Results,
            Speaker::User | Speaker::Unknown => Kind::Prompt,
            _ => Kind::Other,
        };
        let calls = || message.requests.iter();
        let content = match kind {
            Kind::Model if !message.requests.is_empty() => {
                sum(calls().map(|call| hash((call.tool, content_hash(call.arguments.parsed(arena))))))
            }
            Kind::Model | Kind::Prompt => words_hash(std::slice::from_ref(said)),
            _ => 0,
        };
        Self {
            kind,
            content,
            tools: sum(calls().map(|call| hash(call.tool))),
            call: calls().find_map(|call| call.call_id).or(answered.flatten()).or(referred).map(Id::new),
            defines_tools: matches!(value.get("tools"), Value::List([_, ..])),
        }
    }

    /// The gist of one response, however many messages it was given as.
    pub fn of_response(messages: impl Iterator<Item = Self> + Clone) -> Self {
        let tools = sum(messages.clone().map(|message| message.tools));
        let telling = messages.clone().filter(|message| tools == 0 || message.tools != 0);
        let (content, call) = (sum(telling.map(|message| message.content)), messages.clone().find_map(|it| it.call));
        Self { kind: Kind::Model, content, tools, call, defines_tools: false }
    }
}

fn sum(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}
