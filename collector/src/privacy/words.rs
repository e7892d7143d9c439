//! The words that may survive in free text.

use std::sync::LazyLock;

use callgauge_model::words::split;
use compact_str::CompactString;
use foldhash::HashSet;

/// Ordinary words of errors and span names. None is a common given name or says anything sensitive about a person.
static VOCABULARY: LazyLock<HashSet<&str>> = LazyLock::new(|| include_str!("words.txt").split_whitespace().collect());

/// An ending, and what it replaced: `retried` and `retries` are forms of `retry`.
const ENDINGS: [(&str, &str); 9] =
    [("s", ""), ("es", ""), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e"), ("ies", "y"), ("ied", "y"), ("ly", "")];

/// The shortest word whose inflected forms count. A shorter one would let names through, such as `ted`.
const MIN_STEM: usize = 4;

/// A definition with more names than this is not searched for near misses.
const MAX_COMPARED: usize = 256;

/// Words beside the vocabulary: the user's, or those of a tool's definition.
#[derive(Debug, Default)]
pub(crate) struct Words {
    /// Single words, in lower case.
    words: HashSet<CompactString>,
    /// Whole names, as they are written.
    names: HashSet<CompactString>,
}

impl Words {
    /// Adds a name, and the words that it is made of.
    pub(super) fn add_name(&mut self, name: &str) {
        self.words.extend(split(name).chain([name]).map(lower));
        self.names.insert(name.into());
    }

    /// Adds the words of a description, but for its examples: what is quoted, capitalised or holds a digit.
    pub(super) fn add_prose(&mut self, prose: &str) {
        let mut quoted = false;
        for word in prose.split_whitespace().map(|word| word.trim_matches(['.', ',', ';', ':', '(', ')'])) {
            quoted |= word.starts_with(['"', '\'', '`']);
            if !quoted && word.chars().all(char::is_lowercase) {
                self.words.insert(word.into());
            }
            quoted &= !word.ends_with(['"', '\'', '`']);
        }
    }

    pub(super) fn remove_words_of(&mut self, text: &str) {
        for word in split(text) {
            self.words.remove(&lower(word));
        }
    }

    pub(super) fn contains(&self, word: &str) -> bool {
        !self.words.is_empty() && self.words.contains(&lower(word))
    }

    /// Whether `name` is that of the tool or of one of its parameters, at any depth.
    pub(crate) fn names(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Whether `name` is one of those names, or a slip of one letter away from one.
    pub(crate) fn nearly_names(&self, name: &str) -> bool {
        let is_near = |known: &CompactString| {
            known.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(&lower(known), &lower(name)) <= 1
        };
        self.names(name)
            || ((5..=64).contains(&name.len()) && self.names.len() <= MAX_COMPARED && self.names.iter().any(is_near))
    }
}

fn lower(word: &str) -> CompactString {
    if word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        word.into()
    } else {
        CompactString::from_str_to_lowercase(word)
    }
}

/// Whether `word` is in the vocabulary, or is an inflected form of a word in it.
pub(super) fn in_vocabulary(word: &str) -> bool {
    let word = lower(word);
    let is_form = |(ending, replaced): &(&str, &str)| {
        let stem = word.strip_suffix(ending).map(|stem| CompactString::from(stem) + *replaced);
        stem.is_some_and(|stem| stem.len() >= MIN_STEM && VOCABULARY.contains(stem.as_str()))
    };
    VOCABULARY.contains(word.as_str()) || ENDINGS.iter().any(is_form)
}

/// Whether `name` is made of the vocabulary's words alone.
pub(crate) fn is_ordinary(name: &str) -> bool {
    split(name).next().is_some() && split(name).all(in_vocabulary)
}
