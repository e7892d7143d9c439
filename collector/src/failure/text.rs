//! Small tools for reading text: patterns that are compiled on first use, and the two ends of a long body.

use std::borrow::Cow;
use std::sync::OnceLock;

use itertools::Itertools;
use regex::bytes::{Regex, RegexBuilder};

/// Alternatives of one regular expression. Letter case is ignored, and `^` and `$` match at each line.
///
/// Classes and word boundaries are ASCII, which keeps the automata small and quick to build.
pub struct Pattern {
    alternatives: &'static [&'static str],
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn any(alternatives: &'static [&'static str]) -> Self {
        Self { alternatives, compiled: OnceLock::new() }
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let source = self.alternatives.iter().map(|alternative| format!("(?:{alternative})")).join("|");
            let mut builder = RegexBuilder::new(&source);
            builder.unicode(false).case_insensitive(true).multi_line(true).crlf(true);
            builder.build().expect("built-in patterns are valid")
        })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    /// For each match, its first two groups that took part; empty where there are fewer.
    pub fn groups<'t>(&self, text: &'t str) -> impl Iterator<Item = [&'t str; 2]> {
        self.regex().captures_iter(text.as_bytes()).map(move |captures| {
            let mut groups = captures.iter().skip(1).flatten().filter_map(|group| text.get(group.range()));
            [(); 2].map(|()| groups.next().unwrap_or_default())
        })
    }

    pub fn matches<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        self.regex().find_iter(text.as_bytes()).filter_map(|found| text.get(found.range()))
    }

    /// What follows a match at the very start of `text`.
    pub fn strip<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.regex().find(text.as_bytes()).filter(|found| found.start() == 0).and_then(|found| text.get(found.end()..))
    }

    pub fn replace(&self, text: &str, with: &str) -> String {
        String::from_utf8_lossy(&self.regex().replace_all(text.as_bytes(), with.as_bytes())).into_owned()
    }
}

/// Text with its typographic spaces and apostrophes as the patterns spell them.
pub fn plainly_typed(text: &str) -> Cow<'_, str> {
    let plain = |letter: char| match letter {
        '‘' | '’' => '\'',
        _ if letter.is_whitespace() && !letter.is_ascii() => ' ',
        _ => letter,
    };
    if text.is_ascii() { Cow::Borrowed(text) } else { text.chars().map(plain).collect() }
}

pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// A name in lower case and without separators, so that `exit_code`, `exitCode` and `Exit-Code` are equal.
pub struct Folded {
    bytes: [u8; Self::LONGEST],
    len: usize,
}

impl Folded {
    const LONGEST: usize = 32;

    /// Empty for a name longer than any that is looked for.
    pub fn new(name: &[u8]) -> Self {
        let mut folded = Self { bytes: [0; Self::LONGEST], len: 0 };
        if name.len() <= Self::LONGEST {
            for byte in name.iter().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')) {
                folded.bytes[folded.len] = byte.to_ascii_lowercase();
                folded.len += 1;
            }
        }
        folded
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// Whether a tool's name holds one of these words.
pub fn is_named_for(tool: Option<&str>, words: &[&str]) -> bool {
    tool.is_some_and(|tool| spell_out(tool).split(' ').any(|word| words.contains(&word)))
}

/// The words of a name: `HTTPNotFound` and `http_not_found` both give `http not found`.
pub fn spell_out(name: &str) -> String {
    let mut words = String::with_capacity(name.len() + 8);
    let padded = std::iter::once(' ').chain(name.chars()).chain([' ']);
    for (before, letter, after) in padded.tuple_windows() {
        if letter.is_uppercase() && (before.is_lowercase() || (before.is_uppercase() && after.is_lowercase())) {
            words.push(' ');
        }
        words.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
    }
    words
}
