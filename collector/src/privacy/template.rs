//! Turns an error message or a span's name into a short template, word by word.

use std::sync::LazyLock;

use callgauge_model::Redacted;
use regex::Regex;

use super::{Privacy, Words, keep, secrets, words};

/// How much of a text is read, and about how long a template gets, in bytes.
const MAX_READ: usize = 2048;
const MAX_TEMPLATE: usize = 200;
/// Longer runs of one mask are shortened, so that messages which differ only in private text share a template.
const MAX_REPEATS: usize = 2;

/// Each branch is told from the others by how its match starts: see [`Privacy::piece`].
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
    /// `subject` is a name that the record stores anyway, such as its tool's: any part of it may stay.
    pub(crate) fn template(&self, text: &str, subject: &str, definition: Option<&Words>) -> Redacted {
        let text = secrets::masked(&text[..text.floor_char_boundary(MAX_READ)]);
        let (mut template, mut done) = (String::new(), 0);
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
            if quoted == subject || definition.is_some_and(|words| words.names(quoted)) { piece } else { "<text>" }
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
            && words::split(piece).all(|word| in_subject(word) || self.knows(word, definition))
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
