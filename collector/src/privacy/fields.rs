//! The names of parameters and attributes. A map can have data for its keys, so a key must show that it is a name.

use std::cell::LazyCell;
use std::sync::LazyLock;

use callgauge_model::words::{is_one_of, split};
use callgauge_model::{Redacted, Rule, Violation};
use foldhash::HashSet;
use itertools::Itertools;

use super::distinct::Kind;
use super::{Privacy, Words, secrets, shape, words};
use crate::failure::Fault;

const MAX_PATH_SEGMENTS: usize = 16;
const MAX_FAULTS: usize = 32;

/// Words and abbreviations that programmers name fields with, beside the vocabulary of templates.
static FIELD_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("field_words.txt").split_whitespace().collect());

/// A key that ends in one of these names a property of something, as `iata_code` does.
const PROPERTIES: &[&str] = &[
    "code", "count", "date", "enabled", "id", "ids", "key", "level", "list", "mode", "ms", "name", "number", "path",
    "size", "time", "type", "url", "version",
];

impl Privacy {
    /// A top-level parameter's name. It is content unless the tool declares it or it reads as a field's name.
    pub(crate) fn parameter(&self, name: &str, declared: bool) -> Redacted {
        match declared {
            true => self.keep_if(name, true),
            false => self.keep_counted_if(Kind::Parameter, name, self.is_field_name(name)),
        }
    }

    /// A path such as `flights[].date`. Each name in it is already declared, masked or screened.
    pub(crate) fn path(&self, path: &str) -> Redacted {
        self.keep_if(path, true)
    }

    /// The stored form of the faults that the error text `said` names. Their parameters are screened, since an error
    /// may give a value, or a piece of one, in place of a parameter.
    pub(crate) fn faults_in_error(&self, faults: &[Fault], said: &str, definition: Option<&Words>) -> Vec<Violation> {
        let masked = LazyCell::new(|| secrets::masked(said));
        let violation = |fault: &Fault| {
            let stays = |depth: usize, name: &str| match definition.map(|words| words.names(name)) {
                Some(true) => true,
                // An undeclared name below the top may be a map's key.
                Some(false) if depth > 0 => false,
                _ if !is_plain(name) || (said.contains(name) && !masked.contains(name)) => false,
                // A missing name cannot have come from the arguments.
                _ if fault.rule == Rule::Required => true,
                _ => self.is_field_name(name) || definition.is_some_and(|words| words.nearly_names(name)),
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

    /// Whether `name` is a plain identifier made of known words. One word may be unknown if a property follows it.
    pub(super) fn is_field_name(&self, name: &str) -> bool {
        let is_known = |word: &str| {
            let word = word.trim_end_matches(|digit: char| digit.is_ascii_digit()).to_ascii_lowercase();
            let singular = word.strip_suffix('s').unwrap_or(&word);
            word.len() <= 2 || self.knows(&word, None) || [&word, singular].iter().any(|it| FIELD_WORDS.contains(it))
        };
        let names_a_property = split(name).last().is_some_and(|last| is_one_of(last, PROPERTIES));
        is_plain(name)
            && split(name).filter(|word| !is_known(word)).count() <= usize::from(names_a_property)
            && !shape::is_sentence(name)
    }
}

/// Whether `name` is written as programmers write identifiers, and not as an id, a code or a person's name is.
pub(super) fn is_plain(name: &str) -> bool {
    let body = name.trim_start_matches(['_', '$', '@']);
    let is_lower_or_camel = body.starts_with(|c: char| c.is_ascii_lowercase())
        && !body.as_bytes().windows(5).any(|run| run.iter().all(u8::is_ascii_uppercase));
    body.len() <= 64
        && body.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
        && body.bytes().filter(u8::is_ascii_digit).count() <= 2
        && (is_lower_or_camel || words::is_ordinary(body))
}
