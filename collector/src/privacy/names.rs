//! Names and ids. One that fails its check is stored as its hash, so that it can still be grouped.

use std::cell::LazyCell;
use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use callgauge_model::{Redacted, Rule, Violation};
use foldhash::HashSet;
use itertools::Itertools;

use super::{Privacy, Words, keep, secrets, words};
use crate::failure::Fault;
use crate::value::Value;

/// In bytes.
const MAX_NAME: usize = 128;
const MAX_WORDS: usize = 8;
const MAX_PATH_SEGMENTS: usize = 16;
const MAX_FAULTS: usize = 32;
/// How many distinct names of one kind a process keeps in clear.
pub(super) const MAX_DISTINCT: usize = 100_000;

/// Each kind is counted apart, so that a flood of one leaves the others readable.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Tool,
    Parameter,
    AttributeKey,
    Other,
}

#[derive(Default)]
pub(super) struct Census([Mutex<HashSet<u64>>; 4]);

impl Census {
    fn admits(&self, kind: Kind, name: &str) -> bool {
        let mut seen = self.0[kind as usize].lock().unwrap_or_else(PoisonError::into_inner);
        let name = seen.hasher().hash_one(name);
        seen.contains(&name) || (seen.len() < MAX_DISTINCT && seen.insert(name))
    }
}

impl Privacy {
    /// A run, session, conversation or task id.
    pub fn id(&self, id: &str) -> Redacted {
        let id = id.trim();
        if !self.settings.hash_ids && is_name(id) { keep(id) } else { self.hashed(id) }
    }

    /// A name that a developer chose: of a service, an agent, a model or a declared parameter.
    pub fn name(&self, name: &str) -> Redacted {
        self.name_if(Kind::Other, name.trim(), true)
    }

    /// A model can invent one, or write the whole call in its place. One that came in an attribute's key ends at a dot,
    /// so the scan may not know an address in it.
    pub fn tool_name(&self, name: &str) -> Redacted {
        let marks = ['(', ')', '[', ']', ',', '\'', '@'];
        self.name_if(Kind::Tool, name.trim(), holds_no_data(name.trim_start_matches('@'), &marks))
    }

    /// Several words where a tool's name belongs are free text.
    pub(crate) fn made_up_tool_name(&self, name: &str) -> Redacted {
        self.name_if(Kind::Tool, name, holds_no_data(name, &[' ']))
    }

    /// A top-level parameter's name, which is content unless the tool declares it or it is a plain identifier.
    pub(crate) fn parameter(&self, name: &str, declared: bool) -> Redacted {
        self.name_if(Kind::Parameter, name, declared || is_plain(name))
    }

    /// The faults that the error `said` names. What it gives as a parameter may be a value, or a piece of one.
    pub(crate) fn faults_in_error(&self, faults: &[Fault], said: &str, definition: Option<&Words>) -> Vec<Violation> {
        let masked = LazyCell::new(|| secrets::masked(said));
        let violation = |fault: &Fault| {
            let is_about_a_name = matches!(fault.rule, Rule::Required | Rule::UnknownParameter);
            let stays = |depth: usize, name: &str| match definition.map(|words| words.names(name)) {
                Some(true) => true,
                // It may be a map's key.
                Some(false) if depth > 0 => false,
                _ if !is_plain(name) || (said.contains(name) && !masked.contains(name)) => false,
                _ => is_about_a_name || words::split(name).any(|word| self.knows(word, definition)),
            };
            let path = fault.parameter.map(|path| {
                let segments = path.split('.').take(MAX_PATH_SEGMENTS).enumerate();
                segments.map(|(depth, it)| if stays(depth, it.trim_end_matches("[]")) { it } else { "*" }).join(".")
            });
            let parameter = path.filter(|path| !path.starts_with('*')).map(|path| self.path(&path));
            Violation { parameter, rule: fault.rule, ..Violation::default() }
        };
        faults.iter().take(MAX_FAULTS).map(violation).dedup().collect()
    }

    /// A path such as `flights[].date`, with each name in it already declared, masked or screened.
    pub(crate) fn path(&self, path: &str) -> Redacted {
        self.name_if(Kind::Parameter, path, true)
    }

    /// An error's type or code. Tools put anything in these fields, so it must look like one.
    pub(crate) fn error_name(&self, name: &str, definition: Option<&Words>) -> Redacted {
        let name = name.trim();
        let code = name.trim_start_matches('-');
        let is_code = code.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase() || byte == b'-')
            && (1..=5).contains(&code.bytes().filter(u8::is_ascii_digit).count())
            && code.len() <= 9;
        let is_class = ["Error", "Exception", "Fault", "Failure", "Warning"].iter().any(|end| name.ends_with(end))
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:$".contains(&byte));
        let is_worded = words::split(name).all(|word| self.knows(word, definition));
        self.name_if(Kind::Other, name, is_code || is_class || is_worded)
    }

    pub(super) fn name_if(&self, kind: Kind, name: &str, well_formed: bool) -> Redacted {
        if well_formed && is_name(name) && self.census.admits(kind, name) { keep(name) } else { self.hashed(name) }
    }

    pub(super) fn hashed(&self, text: &str) -> Redacted {
        self.hash_value(Value::Text(text)).into()
    }
}

/// Short, on one line, and with nothing private in it.
fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME
        && text.bytes().filter(|byte| *byte == b' ').count() < MAX_WORDS
        && !text.contains(char::is_control)
        && holds_no_data(text.trim_end_matches('='), &['"', '{', '}', '<', '>', '=', '?', '\\'])
        && !secrets::is_private(text)
}

/// With one of `marks`, text may be JSON, markup, a query string or a call, so it counts as free text.
fn holds_no_data(text: &str, marks: &[char]) -> bool {
    !text.contains(marks) || words::split(text).all(|word| word.len() == 1 || words::in_vocabulary(word))
}

/// Whether `name` reads as a programmer's identifier, and not as data used as a key: an id, a code or a person's name.
pub(super) fn is_plain(name: &str) -> bool {
    let body = name.trim_start_matches(['_', '$', '@']);
    let is_lower_or_camel = body.starts_with(|c: char| c.is_ascii_lowercase())
        && !body.as_bytes().windows(5).any(|run| run.iter().all(u8::is_ascii_uppercase));
    body.len() <= 64
        && body.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
        && body.bytes().filter(u8::is_ascii_digit).count() <= 2
        && (is_lower_or_camel || words::is_ordinary(body))
}
