//! Turns an error message or a span's name into a short template, word by word.

use std::sync::LazyLock;

use callgauge_model::Redacted;
use callgauge_model::words::{PYTHON_TYPES, is_one_of, split};
use itertools::Itertools;
use regex::Regex;

use super::{Privacy, Words, keep, secrets, shape, words};

/// How much of a text is read, and about how long a template gets, in bytes.
const MAX_READ: usize = 2048;
const MAX_TEMPLATE: usize = 200;
/// Longer runs of one mask are shortened, so that messages which differ only in private text share a template.
const MAX_REPEATS: usize = 2;

/// The words that frameworks put in a span's name to say what kind of work it is.
const OPERATIONS: &[&str] = &[
    "agent",
    "call",
    "chain",
    "chat",
    "completion",
    "delete",
    "embeddings",
    "execute",
    "function",
    "generate",
    "get",
    "http",
    "invoke",
    "list",
    "llm",
    "mcp",
    "model",
    "patch",
    "post",
    "put",
    "run",
    "running",
    "send",
    "step",
    "task",
    "tool",
    "tools",
    "workflow",
];
/// How many other words a span's name may have. With more, it may be a task or a prompt.
const MAX_FREE_WORDS: usize = 2;

/// Matches one piece of a text: a mask, a URL, a path, a quotation, a word or a punctuation mark.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        <secret> | <contact>
      | [A-Za-z][A-Za-z0-9+.-]*://(?:[^\x00-\x20"'<>]|<secret>|<contact>)*
      | (?:[A-Za-z]:\\|(?-u:\B)[~.]{0,2}/)(?:[^\x00-\x20"'<>,;:)]|<secret>|<contact>)+
      | "(?:[^"\\]|\\.)*"? | (?-u:\B)'(?:[^']|'[A-Za-z])*'? | `[^`]*`? | “[^”]*”? | ‘[^’]*’? | «[^»]*»?
      | [[:word:][^\x00-\x7f]]+ (?:[-.'][[:word:][^\x00-\x7f]]+)*
      | [[:punct:]]"#;
    Regex::new(pattern).expect("the pattern is valid")
});

impl Privacy {
    /// The template of a span's or an event's name. Some frameworks name a span after its prompt, and a prompt can be
    /// made of ordinary words, so only the start of such a name is kept.
    pub(crate) fn span_name(&self, name: &str, subject: &str) -> Redacted {
        let name = &name[..name.floor_char_boundary(MAX_READ)];
        let is_technical = |token: &&str| {
            let is_snake_case =
                token.contains('_') && !token.contains(char::is_uppercase) && shape::is_identifier(token);
            is_snake_case
                || token.starts_with('/')
                || subject.split_whitespace().contains(token)
                || split(token).all(|word| is_one_of(word, OPERATIONS) || word.starts_with(char::is_numeric))
        };
        let free = name.split_whitespace().filter(|token| !is_technical(token)).collect_vec();
        let is_prose = free.len() > MAX_FREE_WORDS
            || free.iter().any(|token| {
                shape::is_sentence_word(token)
                    || (token.is_ascii() && shape::is_sentence(token) && !token.contains('/'))
            });
        if !is_prose {
            return self.template(name, subject, None);
        }
        let start = self.template(&name.split_whitespace().take_while(is_technical).join(" "), subject, None);
        keep(format!("{start} <text>").trim_start())
    }

    /// Masks all but the ordinary words of `text`. Any part of `subject` may stay too, since that is a name which the
    /// record stores anyway, such as its tool's.
    pub(crate) fn template(&self, text: &str, subject: &str, definition: Option<&Words>) -> Redacted {
        let text = secrets::masked(&text[..text.floor_char_boundary(MAX_READ)]);
        let (mut template, mut done) = (String::with_capacity(MAX_TEMPLATE + 1), 0);
        let (mut last, mut repeats) = ("", 0);
        for found in PIECE.find_iter(&text) {
            let piece = self.piece(found.as_str(), subject, definition);
            repeats = if piece == last { repeats + 1 } else { 0 };
            if repeats < MAX_REPEATS {
                if template.len() + piece.len() > MAX_TEMPLATE {
                    break;
                }
                if found.start() > done && !template.is_empty() {
                    template.push(' ');
                }
                let is_capitalised = piece.bytes().skip(1).all(|byte| byte.is_ascii_lowercase() || byte == b'\'');
                if is_capitalised && !subject.contains(piece) {
                    template.extend(piece.chars().map(|c| c.to_ascii_lowercase()));
                } else {
                    template.push_str(piece);
                }
            }
            (last, done) = (piece, found.end());
        }
        keep(&template)
    }

    /// The piece itself, or its mask.
    fn piece<'a>(&self, piece: &'a str, subject: &str, definition: Option<&Words>) -> &'a str {
        let quotes = ['"', '\'', '`', '“', '”', '‘', '’', '«', '»'];
        let has_digit = piece.chars().any(char::is_numeric);
        let in_subject = |text: &str| text.len() > 2 && subject.contains(text);
        if piece.starts_with('<') || (piece.len() == 1 && piece.starts_with(|c: char| c.is_ascii_punctuation())) {
            piece
        } else if piece.starts_with(quotes) {
            let quoted = piece.trim_matches(quotes);
            let is_declared = quoted == subject || definition.is_some_and(|words| words.names(quoted));
            if is_declared || PYTHON_TYPES.contains(&piece.trim_matches('\'')) { piece } else { "<text>" }
        } else if piece.contains("://") {
            "<url>"
        } else if piece.contains(['/', '\\']) {
            "<path>"
        } else if has_digit && !piece.contains(char::is_alphabetic) {
            "<number>"
        } else if in_subject(piece) || self.knows(piece, definition) {
            piece
        } else if has_digit {
            "<id>"
        } else if piece.chars().all(|c| c.is_alphabetic() || "._-".contains(c))
            && split(piece).all(|word| in_subject(word) || self.knows(word, definition))
        {
            piece
        } else {
            "<word>"
        }
    }

    pub(super) fn knows(&self, word: &str, definition: Option<&Words>) -> bool {
        words::in_vocabulary(word) || self.words.contains(word) || definition.is_some_and(|words| words.contains(word))
    }
}
