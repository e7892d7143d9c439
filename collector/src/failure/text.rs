//! Small tools for reading text: regular expressions, the two ends of a long body, and the words of a name.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::OnceLock;

use callgauge_model::words;
use itertools::Itertools;
use regex::bytes::Regex;

/// Quoted names, addresses and paths. Their words and punctuation are not the sentence's.
pub static NAMES: LazyRegex =
    LazyRegex::any(&[r#"\B'[^'\n]*'\B|"[^"\n]*"|`[^`\n]*`"#, r"\b\w+://\S*[\w/]", r"\B/[^\s:,]*\w"]);

/// Joins alternatives into one regular expression. Letter case is ignored, and `^` and `$` match at each line.
///
/// Classes and word boundaries are ASCII, which keeps the automata small and quick to build.
pub fn compile(alternatives: &[impl Display]) -> Regex {
    let source = alternatives.iter().map(|alternative| format!("(?:{alternative})")).join("|");
    Regex::new(&format!("(?imR-u){source}")).expect("built-in expressions are valid")
}

/// The first two groups that took part in each match. A missing group is empty.
pub fn groups<'t>(regex: &Regex, text: &'t str) -> impl Iterator<Item = [&'t str; 2]> {
    // Most texts have no match, and looking for groups allocates.
    let matches = regex.is_match(text.as_bytes()).then(|| regex.captures_iter(text.as_bytes()));
    matches.into_iter().flatten().map(move |captures| {
        let mut groups = captures.iter().skip(1).flatten().filter_map(|group| text.get(group.range()));
        [(); 2].map(|()| groups.next().unwrap_or_default())
    })
}

/// A regular expression that is compiled on first use.
pub struct LazyRegex {
    alternatives: &'static [&'static str],
    compiled: OnceLock<Regex>,
}

impl LazyRegex {
    pub const fn any(alternatives: &'static [&'static str]) -> Self {
        Self { alternatives, compiled: OnceLock::new() }
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| compile(self.alternatives))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    pub fn groups<'t>(&self, text: &'t str) -> impl Iterator<Item = [&'t str; 2]> {
        groups(self.regex(), text)
    }

    /// What follows a match at the very start of `text`.
    pub fn strip<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.regex().find(text.as_bytes()).filter(|found| found.start() == 0).and_then(|found| text.get(found.end()..))
    }

    pub fn replace(&self, text: &str, with: &str) -> String {
        String::from_utf8_lossy(&self.regex().replace_all(text.as_bytes(), with.as_bytes())).into_owned()
    }
}

/// Text with its typographic spaces and apostrophes as the rules spell them.
pub fn plainly_typed(text: &str) -> Cow<'_, str> {
    let plain = |letter: char| match letter {
        '‘' | '’' => '\'',
        _ if letter.is_whitespace() && !letter.is_ascii() => ' ',
        _ => letter,
    };
    if text.is_ascii() || text.chars().all(|letter| plain(letter) == letter) {
        Cow::Borrowed(text)
    } else {
        text.chars().map(plain).collect()
    }
}

pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// A name in lower case and without separators, so that `exit_code`, `exitCode` and `Exit-Code` are equal.
pub struct Normalized {
    bytes: [u8; Self::LONGEST],
    len: usize,
}

impl Normalized {
    const LONGEST: usize = 32;

    /// The result is empty for a name longer than any that is looked for.
    pub fn new(name: &str) -> Self {
        let mut normalized = Self { bytes: [0; Self::LONGEST], len: 0 };
        if name.len() <= Self::LONGEST {
            for byte in name.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')) {
                normalized.bytes[normalized.len] = byte.to_ascii_lowercase();
                normalized.len += 1;
            }
        }
        normalized
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// Whether a tool's name holds one of these words.
pub fn is_named_for(tool: Option<&str>, known: &[impl AsRef<str>]) -> bool {
    words::split(tool.unwrap_or_default())
        .any(|word| known.iter().any(|known| known.as_ref().eq_ignore_ascii_case(word)))
}

/// Whether a tool returns what others wrote, such as a file, a log or a page. Errors deep in that are not the tool's.
pub fn shows_content(tool: Option<&str>) -> bool {
    const WORDS: [&str; 22] = [
        "read", "cat", "view", "head", "tail", "grep", "search", "diff", "log", "logs", "console", "content",
        "contents", "snapshot", "scrape", "crawl", "fetch", "docs", "issue", "ticket", "comments", "messages",
    ];
    is_named_for(tool, &WORDS)
}

/// The words of a name: `HTTPNotFound` and `http_not_found` both give `http not found`.
pub fn spell_out(name: &str) -> String {
    words::split(name).join(" ").to_ascii_lowercase()
}
