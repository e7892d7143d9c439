//! What every family's reader works with, and where it leaves what it finds.

use std::collections::BTreeMap;
use std::path::Path;

use bumpalo::Bump;
use callgauge_model::Time;

use super::fields::Key;
use super::links::Links;
use crate::record::{Record, Scope};
use crate::value::{Entries, Value};

/// The instrumentation scope of the spans that are made from transcripts.
const SCOPE: &str = "callgauge.transcript";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Family {
    #[strum(to_string = "message lists")]
    MessageLists,
    #[strum(to_string = "Claude Code")]
    ClaudeCode,
    Codex,
    #[strum(to_string = "ATIF")]
    Atif,
    Inspect,
    Langfuse,
    LangSmith,
}

/// Where the documents come from.
#[derive(Clone, Copy)]
pub struct FileInfo<'p> {
    /// `None` for a pipe.
    pub path: Option<&'p Path>,
    /// When the file was last written, which is all that dates a transcript with no times.
    pub modified: Time,
    /// How many parts of the file came before.
    pub part: usize,
}

#[derive(Debug, Default)]
pub struct Found<'a> {
    pub scopes: Vec<Scope<'a>>,
    /// `None` where there was no transcript.
    pub family: Option<Family>,
    /// What was left out, by reason.
    pub ignored: BTreeMap<&'static str, u64>,
    /// The file says that its format is newer than any that is known here.
    pub is_newer: bool,
}

/// What a transcript says of the program that wrote it, as resource attributes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Sender<'a> {
    pub stated: Entries<'a>,
    /// What stands in for a service's name and version, unless the user gives those.
    pub defaults: Entries<'a>,
}

pub struct Reader<'a, 'r> {
    pub arena: &'a Bump,
    pub links: &'r Links<'r>,
    pub place: FileInfo<'r>,
    /// How many message lists of this part have been read.
    pub lists: usize,
    pub found: Found<'a>,
}

impl<'a, 'r> Reader<'a, 'r> {
    pub fn new(place: FileInfo<'r>, links: &'r Links<'r>, arena: &'a Bump) -> Self {
        Self { arena, links, place, lists: 0, found: Found::default() }
    }

    pub fn key(&self, of: &[Value<'_>]) -> Key {
        self.links.key(of)
    }

    pub fn recognise(&mut self, family: Family) {
        self.found.family.get_or_insert(family);
    }

    pub fn ignore(&mut self, reason: &'static str, records: u64) {
        if records > 0 {
            *self.found.ignored.entry(reason).or_default() += records;
        }
    }

    /// The records of a sender, to add to.
    pub fn records(&mut self, Sender { stated, defaults }: Sender<'a>) -> &mut Vec<Record<'a>> {
        let scopes = &mut self.found.scopes;
        if scopes.last().is_none_or(|last| (last.resource, last.defaults) != (stated, defaults)) {
            scopes.push(Scope { resource: stated, defaults, name: SCOPE, ..Scope::default() });
        }
        let last = scopes.len() - 1;
        &mut scopes[last].records
    }
}
