//! Everything that a failure says of itself, gathered from its fields, its message and its stack trace.

use bumpalo::Bump;
use callgauge_model::{Basis, ErrorClass};
use itertools::Itertools;

use super::keys::{Field, holds_something, is_issue};
use super::memos::{Memos, Said};
use super::text::{LazyRegex, head, plainly_typed, spell_out, tail};
use super::wording::Cause;
use super::{codes, prose};
use crate::observation::ErrorSignals;
use crate::value::{Value, parse_json_prefix, parse_literal};

/// How much of a message is read, and of each end of a program's output.
const MESSAGE_BYTES: usize = 2048;
/// How much of each end of a stack trace is searched for the exceptions in its chain.
const TRACE_BYTES: usize = 16 * 1024;
/// A program's output of up to this many lines is read whole. Of a longer one, only the diagnostics are.
const SHORT_OUTPUT_LINES: usize = 4;
/// How much of the end of an output is read if it holds no diagnostic.
const LAST_WORDS_BYTES: usize = 200;
/// The most sentences, names and validator issues that are taken from one failure.
const MAX_PARTS: usize = 32;
const MAX_DEPTH: usize = 5;

/// Parts of a message that repeat the request or list what exists. Their words are not the failure's.
static ECHO: LazyRegex = LazyRegex::any(&[
    r", input_value=[^\n]*input_type=\w+|\n *for further information visit[^\n]*",
    r"  with (?:kwargs|arguments) \{[^\n]*\}(?: with error|:)|\b(?-i:Value|Text): [{\[][^\n]*",
    r"\b(?:provided arguments|call log|failed validating [^\n]*):(?s:.*)|\n#+ (?:ran playwright|page state)(?s:.*)",
    r"\n\[sql: (?s:.*)|^line \d+: [^\n]*|^ +at [^\n]*:\d+[^\n]*|\x1b\[[\d;]*m",
]);

/// The lines of a program's output that may say why it failed.
static DIAGNOSTIC: LazyRegex = LazyRegex::any(&[
    r"error|exception|fatal|fail|panic|abort|reject|refus|denied|cannot|can't|could ?n[o']t|unable|invalid|\Ausage:",
    r"\bno such|\bnot found|n[o']t (?:exist|contain|registered|installed)|timed out|unrecogni|unexpected|conflict|\A(?:\[\S+\] )?\S+:\d+:\d+: |\AE: |\d issues:$",
]);

/// The top level of a script or a notebook, in a stack trace.
static SCRIPT: LazyRegex = LazyRegex::any(&[r", in <module>|^cell in ?\[|<ipython-input"]);

const TRACEBACK: &str = "Traceback (most recent call last)";

/// Who wrote a failure's message.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Author {
    /// The tool wrote it about the call.
    #[default]
    Tool,
    /// A program that the tool ran printed it, among other things.
    Output,
    /// The tool's own code raised it, and nothing caught the exception.
    Traceback,
    /// A script that the tool ran crashed with it.
    Script,
}

pub struct Details<'m, 'a> {
    memos: &'m Memos,
    /// Exception types and error codes, the outermost first.
    pub names: Vec<&'a str>,
    /// The message, without echoes and stack frames.
    pub text: &'a str,
    /// What `text` says.
    pub said: Said,
    /// What a validator found, where it is given as data.
    pub issues: Vec<Value<'a>>,
    pub retryable: Option<bool>,
    pub retry_after_ms: Option<u32>,
    pub has_hint: bool,
    exit_code: Option<&'a str>,
    author: Author,
    denied: bool,
    sentences: Vec<&'a str>,
}

impl<'m, 'a> Details<'m, 'a> {
    fn new(memos: &'m Memos) -> Self {
        let (names, text, said, issues, retryable, retry_after_ms) = Default::default();
        let (has_hint, exit_code, author, denied, sentences) = Default::default();
        Self {
            memos,
            names,
            text,
            said,
            issues,
            retryable,
            retry_after_ms,
            has_hint,
            exit_code,
            author,
            denied,
            sentences,
        }
    }

    pub fn of_result(result: Value<'a>, denied: bool, memos: &'m Memos, arena: &'a Bump) -> Self {
        let mut details = Self { denied, ..Self::new(memos) };
        match result {
            Value::Text(text) => details.add_message(text, 0, arena),
            _ => details.add_value(result, 0, arena),
        }
        details.finish(arena)
    }

    pub fn of_signals(signals: &ErrorSignals<'a>, memos: &'m Memos, arena: &'a Bump) -> Self {
        let mut details = Self::new(memos);
        details.names.extend([signals.exception_type, signals.error_type, signals.code].into_iter().flatten());
        // A status message mostly repeats the exception, or its type.
        let exception = signals.exception_message.filter(|message| !message.trim().is_empty());
        let status =
            signals.message.filter(|status| !exception.is_some_and(|message| status.contains(head(message, 40))));
        for message in exception.into_iter().chain(status) {
            if !details.names.contains(&message) {
                details.add_message(message, 0, arena);
            }
        }
        let raised = signals.stacktrace.map(exceptions_in).unwrap_or_default();
        details.names.extend(raised.iter().map(|(name, _)| name));
        if details.sentences.is_empty() {
            details.sentences.extend(raised.first().map(|(_, line)| head(line, MESSAGE_BYTES)));
        }
        details.finish(arena)
    }

    fn finish(mut self, arena: &'a Bump) -> Self {
        self.text = match self.sentences[..] {
            // A code such as `kiln_cold` is all the message there is.
            [] => {
                self.names.iter().find(|name| name.contains('_')).map_or("", |name| arena.alloc_str(&spell_out(name)))
            }
            [only] => only,
            _ => arena.alloc_str(&self.sentences.iter().unique().take(MAX_PARTS).join("\n")),
        };
        self.said = self.memos.said(self.text);
        if self.said.has_codes {
            self.names.extend(codes::in_text(self.text));
        }
        self.names = self.names.iter().copied().filter(|name| !name.is_empty()).unique().take(MAX_PARTS).collect();
        self
    }

    fn add_message(&mut self, message: &'a str, depth: usize, arena: &'a Bump) {
        let message = message.trim();
        let exit_code = prose::exit_code(message);
        self.exit_code = self.exit_code.or(exit_code);
        if let Some((before, trace)) = message.split_once(TRACEBACK) {
            let raised = exceptions_in(trace);
            self.names.extend(raised.iter().map(|(name, _)| name));
            // What a program printed before it crashed is no part of the error.
            let own_words = Some(before).filter(|before| raised.is_empty() || before.contains("validation error"));
            let line = own_words.or(raised.first().map(|(_, line)| *line)).unwrap_or_default();
            let is_script = self.exit_code.is_some() || SCRIPT.is_in(head(trace, TRACE_BYTES));
            self.author = if is_script { Author::Script } else { Author::Traceback };
            return self.add_prose(line, depth, arena);
        }
        let is_output = self.exit_code.is_some() || prose::ends_in_failure(None, message);
        if !is_output || message.lines().nth(SHORT_OUTPUT_LINES).is_none() {
            return self.add_prose(message, depth, arena);
        }
        self.author = Author::Output;
        let (start, rest) = message.split_at(head(message, MESSAGE_BYTES).len());
        let lines = start.lines().chain(tail(rest, MESSAGE_BYTES).lines()).filter(|line| DIAGNOSTIC.is_in(line));
        let diagnostics = lines.unique().join("\n");
        let diagnostics = if diagnostics.is_empty() { tail(message, LAST_WORDS_BYTES) } else { &diagnostics };
        self.add_prose(arena.alloc_str(tail(diagnostics, MESSAGE_BYTES)), depth, arena);
    }

    /// Adds a message, reading any JSON in it as fields.
    fn add_prose(&mut self, message: &'a str, depth: usize, arena: &'a Bump) {
        let mut prose = head(message, MESSAGE_BYTES);
        if !prose.is_ascii() || ECHO.is_in(prose) {
            prose = arena.alloc_str(&ECHO.replace(&plainly_typed(prose), ""));
        }
        let embedded = prose.match_indices(['{', '[']).take(3).find_map(|(at, _)| {
            let rest = &prose[at..];
            let (value, end) = parse_json_prefix(rest, arena)
                .or_else(|_| parse_literal(rest, arena).map(|value| (value, rest.len())))
                .ok()?;
            matches!(value, Value::Map([_, ..]) | Value::List([Value::Map(_), ..])).then_some((at, value, &rest[end..]))
        });
        match embedded {
            Some((at, value, after)) if depth < MAX_DEPTH => {
                self.sentences.push(&prose[..at]);
                self.add_value(value, depth + 1, arena);
                self.sentences.push(after);
            }
            _ => self.sentences.push(prose),
        }
    }

    fn add_value(&mut self, value: Value<'a>, depth: usize, arena: &'a Bump) {
        if depth > MAX_DEPTH || self.sentences.len() + self.issues.len() >= MAX_PARTS {
            return;
        }
        match value {
            Value::Text(text) if is_name(text) && (text.contains('_') || self.memos.cause(text).is_some()) => {
                self.names.push(text);
            }
            Value::Text(text) if !text.trim().is_empty() => self.add_message(text, depth, arena),
            Value::List(items) => items.iter().take(MAX_PARTS).for_each(|item| self.add_value(*item, depth + 1, arena)),
            Value::Map(_) if is_issue(value) => {
                self.issues.push(value);
                self.sentences.extend(value.first_of(&["msg", "message"]).text().map(|text| head(text, MESSAGE_BYTES)));
            }
            Value::Map(entries) => {
                let known = self.sentences.len() + self.names.len();
                entries.iter().for_each(|(key, member)| self.add_member(key, *member, depth + 1, arena));
                self.names.extend(value.get("extensions").get("code").text());
                self.names.extend(value.get("name").text().filter(|name| name.ends_with("Error") && is_name(name)));
                // A gateway may give a vague error of its own beside the API's response.
                if value.get("response").text().is_some_and(|response| response.len() <= MESSAGE_BYTES) {
                    self.add_value(value.get("response"), depth + 1, arena);
                }
                if self.sentences.is_empty() {
                    self.add_value(value.first_of(&["stderr", "body"]), depth + 1, arena);
                }
                if self.sentences.is_empty() {
                    self.add_value(
                        value.first_of(&["stdout", "output", "title", "description", "data"]),
                        depth + 1,
                        arena,
                    );
                }
                if known == self.sentences.len() + self.names.len() {
                    self.add_complaints(value, arena);
                }
            }
            _ => {}
        }
    }

    fn add_member(&mut self, key: &str, value: Value<'a>, depth: usize, arena: &'a Bump) {
        let Some(field) = Field::of(key) else { return };
        let name = || match value {
            Value::Int(number) => Some(&*arena.alloc_str(&number.to_string())),
            _ => value.text().filter(|text| !text.contains(' ') && text.len() <= 80),
        };
        match field {
            Field::Retryable => self.retryable = value.flag().or(self.retryable),
            Field::RetryAfter(unit) => self.retry_after_ms = value.number().map(|wait| (wait * unit) as u32),
            _ if !holds_something(value) => {}
            Field::ExitCode => self.exit_code = name(),
            Field::Code | Field::ErrorCode | Field::Status | Field::Type if name().is_some() => {
                let says_more =
                    |name: &&str| !["error", "failed", "failure", "fail"].contains(&&*name.to_ascii_lowercase());
                self.names.extend(name().filter(says_more));
            }
            Field::Error if value.number().is_some() => self.names.extend(name()),
            Field::Hint => {
                self.has_hint = true;
                self.sentences.extend(value.text().map(|hint| head(hint, MESSAGE_BYTES)));
            }
            Field::Error | Field::NamedError | Field::Errors | Field::Message | Field::Status => {
                self.add_value(value, depth, arena)
            }
            _ => {}
        }
    }

    /// Adds complaints that are filed under a parameter's name, as in Rails' `{"date": ["is required"]}`.
    fn add_complaints(&mut self, map: Value<'a>, arena: &'a Bump) {
        for (parameter, complaints) in map.entries().iter().take(MAX_PARTS) {
            match (complaints, complaints.items()) {
                (_, [Value::Text(complaint), ..]) => {
                    self.sentences.push(arena.alloc_str(&format!("{}: {}", head(parameter, 80), head(complaint, 200))));
                }
                (Value::Text(complaint), _) if map.entries().len() == 1 => self.sentences.push(head(complaint, 200)),
                _ => {}
            }
        }
    }

    pub fn kind(&self) -> Option<&'a str> {
        self.best_name(false)
    }

    pub fn code(&self) -> Option<&'a str> {
        self.best_name(true).or(self.exit_code)
    }

    /// The first code or type that stands for a cause, or else the first of all. A wrapping exception seldom names a
    /// cause itself.
    fn best_name(&self, is_code: bool) -> Option<&'a str> {
        let names = self.names.iter().copied().filter(|name| codes::is_code(name) == is_code);
        names.min_by_key(|name| self.memos.cause(name).is_none())
    }

    pub fn is_pause(&self) -> bool {
        let label = self.text.split_once([':', '(']).map(|(label, _)| label).filter(|label| !label.contains(' '));
        // Only the top of a chain of exceptions can be a pause. One further down was interrupted by a failure.
        self.names.iter().copied().take(2).chain(label).any(|name| self.memos.is_pause(name)) || self.said.is_pause
    }

    /// The class, what decided it, and the name of the rule.
    pub fn classify(&self, tool: Option<&str>) -> (ErrorClass, Basis, &'static str) {
        let typed = self.typed_cause(tool);
        let (cause, basis) = match (typed, self.worded_cause()) {
            (Some(typed), Some(worded)) if !self.denied && typed.yields_to(worded) => (worded, Basis::Wording),
            (Some(typed), _) => (typed, Basis::Typed),
            (None, Some(worded)) => (worded, Basis::Wording),
            (None, None) if matches!(self.author, Author::Traceback | Author::Script) => {
                (Cause::firm(ErrorClass::Internal, "crash"), Basis::Wording)
            }
            (None, None) => return (ErrorClass::Other, Basis::Nothing, "no_cause"),
        };
        (cause.class, if cause.class == ErrorClass::Other { Basis::Nothing } else { basis }, cause.rule)
    }

    /// The cause that the message's words name. A program's words about its own variables and files do not count
    /// against the call's arguments.
    fn worded_cause(&self) -> Option<Cause> {
        self.said.cause.filter(|cause| match (self.author, cause.class) {
            (Author::Script, ErrorClass::InvalidArguments) => false,
            (Author::Script, _) if self.names.contains(&"AssertionError") => false,
            (Author::Script | Author::Output, ErrorClass::InvalidArguments | ErrorClass::BusinessRule) => {
                cause.is_firm()
            }
            _ => true,
        })
    }

    fn typed_cause(&self, tool: Option<&str>) -> Option<Cause> {
        if self.denied {
            return Some(Cause::firm(ErrorClass::PolicyViolation, "denied"));
        }
        if !self.issues.is_empty() {
            return Some(Cause::firm(ErrorClass::InvalidArguments, "validator"));
        }
        // A home-made loop looks its tools up in a dictionary, or evaluates their names.
        let (text, is_undefined) =
            self.text.strip_suffix(" is not defined").map_or((self.text, false), |text| (text, true));
        let last_word = text.rsplit(' ').next().map(|word| word.trim_matches(['\'', '"']));
        if (is_undefined || self.names.contains(&"KeyError")) && last_word == tool {
            return Some(Cause::firm(ErrorClass::UnknownTool, "unknown_tool"));
        }
        let causes =
            self.names.iter().filter_map(|name| self.memos.cause(name)).chain(self.exit_code.and_then(codes::of_exit));
        // Of a script's exceptions, only one about its own syntax is about the call's arguments.
        let is_syntax = self.names.iter().any(|name| matches!(*name, "SyntaxError" | "IndentationError"));
        let blames_data =
            |cause: &Cause| self.author == Author::Script && cause.class == ErrorClass::InvalidArguments && !is_syntax;
        causes.filter(|cause| !blames_data(cause)).min_by_key(|cause| (!cause.class.names_a_cause(), !cause.is_firm()))
    }
}

/// Whether text is a code such as `invalid_auth` or `NotFound`, and not a sentence.
fn is_name(text: &str) -> bool {
    text.len() <= 80 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-'))
}

/// The exceptions in a stack trace with their lines, the outermost first.
fn exceptions_in(trace: &str) -> Vec<(&str, &str)> {
    let (start, end) = trace.split_at(head(trace, TRACE_BYTES).len());
    let mut raised: Vec<_> = (start.lines().chain(tail(end, TRACE_BYTES).lines()))
        .filter_map(|line| {
            let line = line.strip_prefix("Caused by: ").unwrap_or(line);
            let name = line.split_once(": ").map_or(line.trim_end_matches(':'), |(name, _)| name);
            let is_type =
                name.contains('.') || ["Error", "Exception", "NotFound"].iter().any(|end| name.ends_with(end));
            (is_type && is_name(name) && !codes::is_code(name)).then_some((name, line))
        })
        .collect();
    // Python prints a chain from its cause outwards; Java and JavaScript from the outside in.
    if trace.contains("  File \"") || trace.contains("Cell In") {
        raised.reverse();
    }
    raised.truncate(MAX_PARTS);
    raised
}
