//! What an attribute can mean, and a record's attributes sorted by meaning.

use std::ops::{Index, IndexMut};

use bumpalo::Bump;
use bumpalo::collections::{CollectIn, Vec as ArenaVec};
use callgauge_model::Role;
use strum::EnumCount;

use crate::observation::Observation;
use crate::record::{Record, Scope};
use crate::value::{Entries, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
pub enum Field {
    /// A body that is dropped, because nothing is learnt from it or because the dialect's own function looks it up.
    Body,
    /// An attribute that only shows the dialect to be in use. It is stored like any other.
    Marker,
    EventName,
    Operation,
    RunId,
    Session,
    Conversation,
    TaskId,
    Agent,
    AgentId,
    Node,
    User,
    RunSuccess,
    FaultInjected,
    FaultKind,
    FaultToolRan,
    /// A framework's own map of metadata.
    Metadata,
    DurationMs,
    /// A tool's arguments, or a model's input, by the record's role.
    Input,
    /// A tool's result, or a model's output, by the record's role.
    Output,
    Tool,
    CallId,
    Arguments,
    Result,
    /// The size of a result that is not recorded itself.
    ResultBytes,
    Description,
    Schema,
    Server,
    ServerVersion,
    Decision,
    DecidedBy,
    WaitMs,
    Succeeded,
    /// A stated outcome, `ok` or `unknown`. It outranks the wording of the result.
    Outcome,
    ErrorType,
    ErrorCode,
    ErrorMessage,
    ExceptionType,
    ExceptionMessage,
    Stacktrace,
    Model,
    InputMessages,
    /// The provider keeps the rest of what the model read.
    PartialInput,
    /// A tool whose replies are flagged unless its program exited with 0.
    ShellTool,
    OutputMessages,
    SystemPrompt,
    PromptName,
    PromptVersion,
    Offered,
    ToolChoice,
    FinishReason,
    ResponseId,
    InputTokens,
    OutputTokens,
    Cost,
}

/// About how many attributes of a record no dialect reads.
const USUAL_UNREAD: usize = 4;

pub struct Fields<'a> {
    pub record: Record<'a>,
    pub resource: Entries<'a>,
    pub scope_name: &'a str,
    pub arena: &'a Bump,
    /// The record's role, if one of the dialects that have read it so far could tell.
    pub role: Option<Role>,
    /// The observation so far. A dialect writes into it whatever no field can hold.
    pub observation: Observation<'a>,
    /// The attributes that no dialect has read so far.
    pub unread: ArenaVec<'a, (&'a str, Value<'a>)>,
    /// Whether the recorded arguments lose something, so that they cannot be checked against a schema.
    pub arguments_lossy: bool,
    /// Whether the record says only that a call may run or not, and not that it ran.
    pub decision_only: bool,
    /// Whether only the span around the record says which call it is part of.
    pub named_by_parent: bool,
    /// Whether another call made this one.
    pub nested: bool,
    /// Takes a result or a reply out of the dialect's own envelope.
    pub unwrap_result: fn(Value<'a>, &'a Bump) -> Value<'a>,
    values: [Value<'a>; Field::COUNT],
    ranks: [u16; Field::COUNT],
    user_key: &'a str,
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(scope: &Scope<'a>, record: &Record<'a>, arena: &'a Bump) -> Self {
        Self {
            record: *record,
            resource: scope.resource,
            scope_name: scope.name,
            arena,
            role: None,
            observation: Observation { name: record.name, ..Observation::default() },
            unread: ArenaVec::with_capacity_in(record.attributes.len().min(USUAL_UNREAD), arena),
            arguments_lossy: false,
            decision_only: false,
            named_by_parent: false,
            nested: false,
            unwrap_result: |result, _| result,
            values: [Value::Absent; Field::COUNT],
            ranks: [u16::MAX; Field::COUNT],
            user_key: "",
        }
    }

    /// The span's or the event's name.
    pub fn name(&self) -> &'a str {
        self.observation.name
    }

    /// Splits a name such as `codex.tool_result`. A fork of a coding agent changes the product, and keeps the event.
    pub fn product_and_event(&self) -> (&'a str, &'a str) {
        // Names are short, and `split_once` takes longer to start than this takes to end.
        let dot = self.name().bytes().position(|byte| byte == b'.');
        dot.map_or(("", self.name()), |dot| (&self.name()[..dot], &self.name()[dot + 1..]))
    }

    pub fn service(&self) -> &'a str {
        Value::Map(self.resource).get("service.name").text().unwrap_or_default()
    }

    #[inline]
    pub fn attribute(&self, key: &str) -> Value<'a> {
        Value::Map(self.record.attributes).get(key)
    }

    /// The field as a name or an id, which some SDKs send as a number.
    #[inline]
    pub fn text(&self, field: Field) -> Option<&'a str> {
        if self[field].is_absent() { None } else { as_name(self[field], self.arena) }
    }

    pub fn json(&self, field: Field) -> Value<'a> {
        self[field].parsed(self.arena)
    }

    /// Fills a field that is still empty.
    pub fn default_to(&mut self, field: Field, value: Value<'a>) {
        if !self[field].is_set() && !value.is_absent() {
            self[field] = value;
        }
    }

    /// Takes the counts of tokens from a provider's `usage` object.
    pub fn count_tokens(&mut self, usage: Value<'a>) {
        self.default_to(Field::InputTokens, usage.first_of(&["input", "input_tokens", "prompt_tokens"]));
        self.default_to(Field::OutputTokens, usage.first_of(&["output", "output_tokens", "completion_tokens"]));
    }

    /// Takes a span's name for its agent's, where it is one word: a longer one may be a task or a prompt. In
    /// `billing.run`, what follows the dot is the method that was traced.
    pub fn name_agent_after_span(&mut self) {
        if !self.name().contains(char::is_whitespace) {
            let agent = self.name().rsplit_once('.').filter(|(_, method)| is_method(method)).unzip().0;
            self.default_to(Field::Agent, Value::Text(agent.unwrap_or(self.name())));
        }
    }

    #[inline]
    pub fn offer(&mut self, field: Field, rank: u16, key: &'a str, value: Value<'a>) {
        let wins = rank <= self.ranks[field as usize];
        if field == Field::User {
            // The user id that is not chosen stays an attribute, since a person may be forgotten by any of their ids.
            let loser = if wins { (std::mem::replace(&mut self.user_key, key), self[field]) } else { (key, value) };
            self.unread.extend(loser.1.is_set().then_some(loser));
        }
        if field == Field::Marker {
            self.unread.push((key, value));
        } else if wins {
            (self[field], self.ranks[field as usize]) = (value, rank);
        }
    }

    /// Moves attributes that no dialect has claimed into fields. If two keys fill one field, the earlier wins.
    pub fn adopt<'k>(&mut self, keys: impl DoubleEndedIterator<Item = (&'k str, Field)>) {
        for (key, field) in keys.rev() {
            let value = self.attribute(key);
            if value.is_set() {
                self[field] = value;
                self.unread.retain(|(other, _)| *other != key);
            }
        }
    }

    pub fn map(&self, entries: &[(&'a str, Value<'a>)]) -> Value<'a> {
        Value::Map(self.arena.alloc_slice_copy(entries))
    }
}

impl<'a> Index<Field> for Fields<'a> {
    type Output = Value<'a>;

    fn index(&self, field: Field) -> &Value<'a> {
        &self.values[field as usize]
    }
}

impl IndexMut<Field> for Fields<'_> {
    fn index_mut(&mut self, field: Field) -> &mut Self::Output {
        &mut self.values[field as usize]
    }
}

fn is_method(word: &str) -> bool {
    word.starts_with('_')
        || ["run", "arun", "on_messages", "execute", "invoke"].iter().any(|verb| word.starts_with(verb))
}

/// Reads a name or an id: text that is not empty, or a whole number. Some SDKs put quotes around every value.
pub fn as_name<'a>(value: Value<'a>, arena: &'a Bump) -> Option<&'a str> {
    match value {
        Value::Text(text) if text.starts_with('"') => value.parsed(arena).text(),
        Value::Text(text) => Some(text),
        Value::Int(number) => Some(bumpalo::format!(in arena, "{}", number).into_bump_str()),
        _ => None,
    }
    .filter(|name| !name.is_empty())
}

/// The tree that keys such as `0.message.role` were flattened from.
pub fn unflatten<'a>(entries: &mut [(&'a str, Value<'a>)], arena: &'a Bump, depth: usize) -> Value<'a> {
    const DEEPEST: usize = 10;
    fn head(key: &str) -> &str {
        key.split_once('.').map_or(key, |(head, _)| head)
    }
    if let Some(&(_, leaf)) = entries.iter().find(|(key, _)| key.is_empty() || depth == DEEPEST) {
        return leaf;
    }
    // Sorting shorter keys first puts indexes in numeric order.
    entries.sort_by_key(|(key, _)| (head(key).len(), head(key)));
    let is_list = entries.iter().all(|(key, _)| head(key).bytes().all(|byte| byte.is_ascii_digit()));
    let members = entries.chunk_by_mut(|(a, _), (b, _)| head(a) == head(b)).map(|group| {
        let name = head(group[0].0);
        group.iter_mut().for_each(|(key, _)| *key = key.get(name.len() + 1..).unwrap_or_default());
        (name, unflatten(group, arena, depth + 1))
    });
    if is_list {
        Value::List(members.map(|(_, item)| item).collect_in::<ArenaVec<_>>(arena).into_bump_slice())
    } else {
        Value::Map(members.collect_in::<ArenaVec<_>>(arena).into_bump_slice())
    }
}
