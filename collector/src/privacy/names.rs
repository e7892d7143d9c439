//! Names and ids. One that fails its check is stored as its hash, so that it can still be grouped.

use callgauge_model::Redacted;
use callgauge_model::words::{is_one_of, split};

use super::distinct::Kind;
use super::{Privacy, Words, keep, secrets, shape, words};
use crate::value::Value;

/// The longest name, in bytes and in words.
const MAX_NAME: usize = 128;
const MAX_WORDS: usize = 8;

/// What vendors put before the number of an error, as in `ORA-00942`.
const CODE_PREFIXES: &[&str] = &["aadsts", "cs", "e", "err", "error", "http", "ora", "p", "pgrst", "pls", "sql", "ts"];
/// The classes of SQLSTATE codes that queries commonly end in.
const SQL_STATES: &[&str] = &["08", "0A", "22", "23", "25", "28", "3D", "40", "42", "53", "55", "57", "HY", "P0", "XX"];

impl Privacy {
    /// A run's or a task's id, which a developer declared to callgauge.
    pub fn id(&self, id: &str) -> Redacted {
        self.keep_if(id.trim(), !self.settings.hash_ids)
    }

    /// A session's or a conversation's id. Applications often make these from a user's name or telephone number.
    pub fn inferred_id(&self, id: &str) -> Redacted {
        self.keep_if(id.trim(), !self.settings.hash_ids && shape::is_opaque(id.trim()))
    }

    /// An id that the caller has found in the store, so that keeping it reveals nothing new.
    pub fn stored_id(&self, id: &str) -> Redacted {
        keep(id)
    }

    /// A name that a developer chose, such as that of a service, a version or a model.
    pub fn name(&self, name: &str) -> Redacted {
        self.keep_if(name.trim(), true)
    }

    /// The name of an agent or a graph node. A span's name is often a task or a prompt, so a name that was taken from
    /// there must be an identifier or a title.
    pub(crate) fn agent_name(&self, name: &str, from_span_name: bool) -> Redacted {
        let name = name.trim();
        // Three words can make a whole request, in a language whose sentences are not recognised.
        let is_phrase = || {
            name.split_whitespace().count() < 3
                || shape::is_title_case(name)
                || name.split_whitespace().filter(|word| words::is_ordinary(word)).count() >= 2
        };
        let is_title = !shape::is_sentence(name) && (shape::names_a_role(name) || (!from_span_name && is_phrase()));
        self.keep_counted_if(Kind::Agent, name, is_title || shape::is_identifier(name))
    }

    /// The name of a tool that is known to exist. It is still hashed if a whole call was written in its place.
    pub fn tool_name(&self, name: &str) -> Redacted {
        let marks = ['(', ')', '[', ']', ',', '\'', '@'];
        self.keep_if(name.trim(), holds_no_data(name.trim_start_matches('@'), &marks))
    }

    /// Whether a tool's name may stay though nothing shows that the tool exists: it is an identifier, or a few
    /// ordinary words.
    pub(crate) fn is_plain_tool_name(&self, name: &str) -> bool {
        let is_short_phrase = || name.split_whitespace().count() <= 3 && is_wordy(name) && !shape::is_sentence(name);
        (shape::is_identifier(name) || is_short_phrase()) && self.distinct.admits(Kind::Tool, name)
    }

    /// An error's type or code. Tools put anything in these fields, so it must look like one.
    pub(crate) fn error_name(&self, name: &str, definition: Option<&Words>) -> Redacted {
        let name = name.trim();
        let is_class = ["Error", "Exception", "Fault", "Failure", "Warning"].iter().any(|end| name.ends_with(end))
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:$".contains(&byte));
        let is_worded = split(name).next().is_some()
            && split(name).all(|word| self.knows(word, definition))
            && !shape::is_sentence(name);
        self.keep_counted_if(Kind::Error, name, is_error_code(name) || is_class || is_worded)
    }

    pub(super) fn keep_if(&self, name: &str, well_formed: bool) -> Redacted {
        if well_formed && is_name(name) { keep(name) } else { self.hashed(name) }
    }

    pub(super) fn keep_counted_if(&self, kind: Kind, name: &str, well_formed: bool) -> Redacted {
        if well_formed && is_name(name) && self.distinct.admits(kind, name) { keep(name) } else { self.hashed(name) }
    }

    /// The hash that stands for a name or an id.
    pub fn hashed(&self, text: &str) -> Redacted {
        self.hash_value(Value::Text(text)).into()
    }
}

/// Whether a name that a model made up has a value written into it, as `refund_88213` and `email_Zuleika` have.
pub(crate) fn holds_a_value(tool: &str) -> bool {
    // What comes before a double underscore is the name of a server.
    let own = tool.rsplit("__").next().unwrap_or(tool);
    let is_proper_noun = |part: &str| part.starts_with(char::is_uppercase) && !words::is_ordinary(part);
    own.bytes().filter(u8::is_ascii_digit).count() > 3
        || (own.starts_with(char::is_lowercase) && own.split(['_', '-', ':']).any(is_proper_noun))
}

/// Whether a tool's name is one word or one short phrase in a script without spaces.
pub(crate) fn is_one_term(tool: &str) -> bool {
    !tool.contains(char::is_whitespace) && !shape::is_sentence(tool)
}

/// Whether `code` is in a known scheme of error codes. Any other number may be a postcode, a PIN or an order's.
fn is_error_code(code: &str) -> bool {
    let prefix = code.trim_end_matches(|digit: char| digit.is_ascii_digit());
    let number = &code[prefix.len()..];
    let is_sql_state = code.len() == 5
        && code.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
        && SQL_STATES.iter().any(|class| code.starts_with(class));
    is_sql_state
        || match (prefix, number.len()) {
            // These are HTTP, gRPC and exit statuses, and then the codes of MySQL, WebSockets and JSON-RPC.
            ("", 1..=3) | ("-", 1..=5) => true,
            ("", 4) => ("1000".."1500").contains(&number),
            (_, 1..=6) => is_one_of(prefix.trim_end_matches(['-', '_', ' ']), CODE_PREFIXES),
            _ => false,
        }
}

/// Whether `text` is short, on one line, and has nothing private in it.
fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME
        && text.bytes().filter(|byte| *byte == b' ').count() < MAX_WORDS
        && shape::unspaced_words(text) <= MAX_WORDS
        && !text.contains(char::is_control)
        && holds_no_data(text.trim_end_matches('='), &['"', '{', '}', '<', '>', '=', '?', '\\'])
        && !secrets::is_private(text)
}

/// Whether `text` is free of data. Text with one of `marks` may be JSON, markup, a query string or a call, so its words
/// must be ordinary.
fn holds_no_data(text: &str, marks: &[char]) -> bool {
    !text.contains(marks) || is_wordy(text)
}

/// Whether each word is in the vocabulary, or is one ASCII letter or digit.
fn is_wordy(text: &str) -> bool {
    split(text).all(|word| word.len() == 1 || words::in_vocabulary(word))
}
