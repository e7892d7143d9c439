//! Reads a result that is plain text. A stated exit code decides; without one, the text's start does, and then its end.

use std::sync::LazyLock;

use callgauge_model::Completeness;
use serde::Deserialize;

use super::prefix::{self, Prefix};
use super::reading::{Extent, Reading};
use super::rules::{RuleSet, TextRule};
use super::text::{LazyRegex, groups, head, is_named_for, shows_content, tail};
use crate::value::Value;

/// How much of each end is searched for an exit code.
const EDGE_BYTES: usize = 300;
/// How much of the end is searched for a crash or a diagnostic.
const SUFFIX_BYTES: usize = 600;
/// How much of a note of truncation is searched for a way to get the rest.
const NOTE_BYTES: usize = 400;

pub static EXIT_CODES: LazyLock<RuleSet<Sign>> = LazyLock::new(|| RuleSet::new(include_str!("rules/exit_codes.toml")));
pub static SUFFIXES: LazyLock<RuleSet<Sign>> = LazyLock::new(|| RuleSet::new(include_str!("rules/suffix.toml")));
pub static NOTES: LazyLock<RuleSet<Sign>> = LazyLock::new(|| RuleSet::new(include_str!("rules/notes.toml")));

static COLOURS: LazyRegex = LazyRegex::any(&[r"\x1b\[[\d;]*m"]);

/// What a rule says of a text that holds its match.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Failure,
    Truncated,
    /// The last capturing group of the match is an exit code.
    ExitCode,
}

/// The reading of a text, and any JSON that stands behind its frames and is still to be read.
pub fn read<'a>(tool: Option<&str>, text: &'a str) -> (Reading<'a>, Option<&'a str>) {
    let text = text.trim();
    if text.is_empty() {
        return (Reading::Success(Extent::of(Completeness::Empty)), None);
    }
    let (extent, noted_code) = read_notes(text);
    // An exit code in a log or a file is some other program's.
    let code = exit_code(text).or(noted_code).filter(|_| !is_named_for(tool, &["log", "logs", "file", "contents"]));
    if code.is_some_and(|code| code != "0") {
        return (Reading::Failed(Value::Text(text)), None);
    }
    if code.is_some() && text.len() > EDGE_BYTES {
        return (Reading::Success(extent), None);
    }
    let (says, message) = prefix::classify(tool, text);
    let is_json = message.trim_start_matches(['[', ' ', '\n']).starts_with('{') || message == "[]";
    let is_framed_json = code.is_none() && message.len() < text.len() && is_json;
    let starts_badly = says.is_some_and(Prefix::is_failure) && !is_framed_json;
    if code.is_none() && (starts_badly || ends_in_failure(tool, message)) {
        return (Reading::Failed(Value::Text(message)), None);
    }
    let stated = match says {
        Some(Prefix::Partial) => Extent::of(Completeness::Partial),
        Some(Prefix::Stale) => Extent::of(Completeness::Stale),
        Some(Prefix::NoData) => Extent::NO_DATA,
        // The frames announce an output, and none follows.
        _ if message.is_empty() && text.contains(char::is_alphabetic) => Extent::NO_DATA,
        _ => Extent::WHOLE,
    };
    (Reading::Success(extent.with(stated)), is_framed_json.then_some(message))
}

/// Whether the start of a text reports a failure.
pub fn starts_with_failure(tool: Option<&str>, text: &str) -> bool {
    prefix::classify(tool, text).0.is_some_and(Prefix::is_failure)
}

/// Whether a program's output ends in a crash or a diagnostic.
pub fn ends_in_failure(tool: Option<&str>, text: &str) -> bool {
    text.contains('\n') && !shows_content(tool) && ends_badly(tool, text)
}

fn ends_badly(tool: Option<&str>, text: &str) -> bool {
    let last_line =
        tail(text, SUFFIX_BYTES).split_once('\n').and_then(|(_, rest)| rest.lines().rfind(|line| !is_trailer(line)));
    let is_diagnostic = |line: &str| {
        line.contains(": ") && prefix::first_rule(None, line).is_some_and(|it| it.says == Prefix::Diagnostic)
    };
    last_line.is_some_and(is_diagnostic) || last_rule(tool, text).is_some()
}

/// Whether a line is one that a harness adds below an output: a note in brackets, a closing tag, or the next prompt.
fn is_trailer(line: &str) -> bool {
    let line = line.trim();
    line.is_empty()
        || line.starts_with(['[', '(', '<', '`', '='])
        || (line.ends_with(['$', '#']) && !line.contains(' '))
}

pub fn last_rule(tool: Option<&str>, text: &str) -> Option<&'static TextRule<Sign>> {
    let suffix = Some(tail(text, SUFFIX_BYTES)).filter(|it| it.contains('\n') && SUFFIXES.has_keyword_in(it))?;
    let plain = suffix.contains('\x1b').then(|| COLOURS.replace(suffix, ""));
    let suffix = plain.as_deref().unwrap_or(suffix);
    let is_last = |end: usize| suffix.get(end..).is_some_and(|rest| rest.lines().skip(1).all(is_trailer));
    SUFFIXES.candidates(suffix).find(|rule| {
        rule.holds(tool, suffix) && rule.regex().find_iter(suffix.as_bytes()).any(|found| is_last(found.end()))
    })
}

/// The exit code that a command's output starts or ends with.
pub fn exit_code(text: &str) -> Option<&str> {
    let ends = if text.len() <= 2 * EDGE_BYTES { [text, ""] } else { [head(text, EDGE_BYTES), tail(text, EDGE_BYTES)] };
    let ends = ends.map(|end| Some(end).filter(|end| !end.is_empty() && EXIT_CODES.has_keyword_in(end)));
    EXIT_CODES.rules.iter().find_map(|rule| {
        let end = ends.into_iter().flatten().rfind(|end| rule.holds(None, end))?;
        groups(rule.regex(), end).last().map(last_group)
    })
}

/// What notes anywhere in a text say: that it was cut, or the exit code between a program's two streams.
pub fn read_notes(text: &str) -> (Extent, Option<&str>) {
    static WAY_ON: LazyRegex = LazyRegex::any(&[
        r"\b(?:offset|cursor|start_?(?:index|line|at)|page_?token|pagina\w+|next[ _](?:page|chunk|part)|page ?[=:] ?\d)",
        r"\b(?:use|call|pass|run|request|read|set|retry|narrow|refine)\b[^\n]*\b(?:to (?:see|get|read|view|fetch|retrieve|continue)|for (?:more|the rest)|again|line numbers?|range)\b",
    ]);
    static TOO_LONG: LazyRegex =
        LazyRegex::any(&[r"\b(?:output|result|response|file)\b[^\n]*\btoo (?:long|large|big)"]);
    // A harness may explain the cut above the output, and only mark the place where it falls.
    let is_explained = || TOO_LONG.is_in(head(text, EDGE_BYTES)) && WAY_ON.is_in(head(text, NOTE_BYTES));
    let (mut extent, mut code) = (Extent::WHOLE, None);
    for (rule, rest) in NOTES.search(text) {
        let note = head(rest, NOTE_BYTES);
        if rule.says == Sign::ExitCode {
            code = groups(rule.regex(), note).next().map(last_group);
        } else {
            // In the middle of a text, what follows the note's line is content again.
            let note = if rest.len() > NOTE_BYTES { note.lines().next().unwrap_or_default() } else { note };
            extent = extent.with(Extent { paged: WAY_ON.is_in(note) || is_explained(), ..Extent::TRUNCATED });
        }
    }
    (extent, code)
}

fn last_group([first, second]: [&str; 2]) -> &str {
    if second.is_empty() { first } else { second }
}
