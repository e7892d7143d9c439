//! Remembers the privacy step's answers, since the same names come with nearly every record.

use std::sync::{Mutex, MutexGuard, PoisonError};

use callgauge_model::{Attribute, Hash, Redacted};
use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use crate::privacy::{AttributeKey, Privacy};
use crate::value::Value;

/// The most attributes that are kept of a record, or of a resource with its scope. It is the SDKs' default limit too.
pub(super) const MAX_ATTRIBUTES: usize = 128;
/// The size in bytes above which a memo is emptied before the next request.
const MEMO_BYTES: usize = 1 << 20;

/// The answer for each text that was asked about.
struct Memo<T> {
    answers: HashMap<CompactString, T>,
    bytes: usize,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { answers: HashMap::default(), bytes: 0 }
    }
}

impl<T> Memo<T> {
    fn with<R>(&mut self, text: &str, make: impl FnOnce() -> T, read: impl FnOnce(&mut T) -> R) -> R {
        if let Some(answer) = self.answers.get_mut(text) {
            return read(answer);
        }
        self.bytes += 2 * text.len() + size_of::<(CompactString, T)>();
        read(self.answers.entry(text.into()).or_insert_with(make))
    }

    fn trim(&mut self) {
        if self.bytes > MEMO_BYTES {
            *self = Self::default();
        }
    }
}

impl Memo<Redacted> {
    fn get(&mut self, text: &str, screen: impl FnOnce(&str) -> Redacted) -> Redacted {
        self.with(text, || screen(text), |kept| kept.clone())
    }
}

/// The memos that are kept from one request to the next.
#[derive(Default)]
struct Memos {
    names: Memo<Redacted>,
    /// The stored forms of agents' names: first those from attributes, and then those from a span's name.
    agents: [Memo<Redacted>; 2],
    /// The stored form of each tool's name, as [`Names::tool`] gives it.
    tools: Memo<(Redacted, bool)>,
    /// The names of undeclared parameters, and of declared ones.
    parameters: [Memo<Redacted>; 2],
    keys: Memo<AttributeKey>,
    /// The template of each span name. It is paired with the name of the tool, model or agent that it was made for.
    templates: Memo<Option<(Redacted, Redacted)>>,
}

/// The memos that no request is using. A request takes one set for itself, so that it needs no lock for each name.
#[derive(Default)]
pub(super) struct IdleMemos(Mutex<Vec<Memos>>);

impl IdleMemos {
    fn lock(&self) -> MutexGuard<'_, Vec<Memos>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Names<'c, 'a> {
    privacy: &'c Privacy,
    idle: &'c IdleMemos,
    memos: Memos,
    /// The ids of this request that hold a user's id.
    pub personal_ids: HashSet<&'a str>,
    /// Declared ids, and inferred ones.
    ids: [HashMap<&'a str, Redacted>; 2],
    prompts: HashMap<&'a str, Hash>,
}

impl Drop for Names<'_, '_> {
    fn drop(&mut self) {
        let Memos { names, agents, tools, parameters, keys, templates } = &mut self.memos;
        agents.iter_mut().chain(parameters).chain([names]).for_each(Memo::trim);
        tools.trim();
        keys.trim();
        templates.trim();
        self.idle.lock().push(std::mem::take(&mut self.memos));
    }
}

impl<'c, 'a> Names<'c, 'a> {
    pub fn new(privacy: &'c Privacy, idle: &'c IdleMemos) -> Self {
        let memos = idle.lock().pop().unwrap_or_default();
        Self {
            privacy,
            idle,
            memos,
            personal_ids: HashSet::default(),
            ids: Default::default(),
            prompts: HashMap::default(),
        }
    }

    /// The stored form of a run's or a task's id.
    pub fn id(&mut self, id: Option<&'a str>) -> Option<Redacted> {
        Some(self.id_of(filled(id)?, false))
    }

    /// The stored form of a session's or a conversation's id.
    pub fn inferred_id(&mut self, id: Option<&'a str>) -> Option<Redacted> {
        Some(self.id_of(filled(id)?, true))
    }

    fn id_of(&mut self, id: &'a str, inferred: bool) -> Redacted {
        let screen = || match inferred {
            _ if self.personal_ids.contains(id) => self.privacy.hashed(id.trim()),
            true => self.privacy.inferred_id(id),
            false => self.privacy.id(id),
        };
        self.ids[usize::from(inferred)].entry(id).or_insert_with(screen).clone()
    }

    pub fn name(&mut self, name: Option<&'a str>) -> Option<Redacted> {
        Some(self.memos.names.get(filled(name)?, |name| self.privacy.name(name)))
    }

    pub fn agent(&mut self, name: &'a str, from_span_name: bool) -> Option<Redacted> {
        let memo = &mut self.memos.agents[usize::from(from_span_name)];
        Some(memo.get(filled(Some(name))?, |name| self.privacy.agent_name(name, from_span_name)))
    }

    /// The stored form of a tool's name if the tool exists, and whether the name may stay in clear without proof of
    /// that.
    pub fn tool(&mut self, name: Option<&'a str>) -> Option<(Redacted, bool)> {
        let name = filled(name)?;
        let screen = || (self.privacy.tool_name(name), self.privacy.is_plain_tool_name(name.trim()));
        Some(self.memos.tools.with(name, screen, |answer| answer.clone()))
    }

    pub fn parameter(&mut self, name: &'a str, declared: bool) -> Redacted {
        self.memos.parameters[usize::from(declared)].get(name, |name| self.privacy.parameter(name, declared))
    }

    /// Hashes the id of a call or a response, which is only ever compared with others.
    pub fn hashed(&self, id: Option<&str>) -> Option<Hash> {
        Some(self.privacy.hash_value(Value::Text(filled(id)?)))
    }

    pub fn prompt(&mut self, prompt: Value<'a>) -> Hash {
        let hash = || self.privacy.hash_value(prompt);
        prompt.text().map_or_else(hash, |text| *self.prompts.entry(text).or_insert_with(hash))
    }

    pub fn span_name(&mut self, name: &'a str, subject: Option<&Redacted>) -> Redacted {
        let subject = subject.cloned().unwrap_or_default();
        self.memos.templates.with(name, Option::default, |known| {
            known.take_if(|(known_subject, _)| *known_subject != subject);
            known.get_or_insert_with(|| (subject.clone(), self.privacy.span_name(name, &subject))).1.clone()
        })
    }

    pub fn attributes<'e>(&mut self, entries: impl Iterator<Item = &'e (&'a str, Value<'a>)>) -> Vec<Attribute>
    where
        'a: 'e,
    {
        let privacy = self.privacy;
        let attribute = |&(key, value): &(&'a str, Value)| {
            self.memos.keys.with(key, || privacy.attribute_key(key), |key| privacy.attribute(key, value))
        };
        entries.take(MAX_ATTRIBUTES).map(attribute).collect()
    }
}

fn filled(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim_start().is_empty())
}
