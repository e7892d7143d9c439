//! The prefix classifier reads how a text starts. A failure says so first, and says it of the call itself. The same
//! words further down, in quotes or in a log are content.

use std::sync::LazyLock;

use serde::Deserialize;

use super::rules::{RuleSet, TextRule};
use super::text::{LazyRegex, NAMES, head, plainly_typed, shows_content};

/// How much of the start is read.
const PREFIX_BYTES: usize = 300;
/// The most labels, headings and preambles that are skipped.
const MAX_FRAMES: usize = 12;
const BRIEF_BYTES: usize = 700;
const BRIEF_LINES: usize = 6;
const LONGEST_MESSAGE_BYTES: usize = 6000;
const LONGEST_CLAUSE_WORDS: usize = 16;

pub static RULES: LazyLock<RuleSet<Prefix>> = LazyLock::new(|| RuleSet::new(include_str!("rules/prefix.toml")));
pub static CLAUSES: LazyLock<RuleSet<Prefix>> = LazyLock::new(|| RuleSet::new(include_str!("rules/clauses.toml")));

/// Matches a line with a time or a level. Two such lines make a text a log, whatever its first entry says.
static LOG: LazyRegex = LazyRegex::any(&[
    r"(?:^\[?(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|(?-i:INFO|DEBUG|TRACE|LOG|WARN(?:ING)?\])\b)(?s:.*)){2}",
]);

/// What a rule says of a text that starts with its match.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prefix {
    /// The match only introduces the message, which starts after it or at its capturing group.
    Frame,
    /// The match introduces the message as a frame does, unless it is a failure itself.
    Label,
    Success,
    Failure,
    /// The text is a failure, and so is one that has the match as its last line.
    Diagnostic,
    /// The text is a failure unless it is a document.
    FailureIfBrief,
    /// The text is an answer with nothing in it, unless it is a document.
    NoData,
    Partial,
    Stale,
}

impl Prefix {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failure | Self::Diagnostic | Self::FailureIfBrief)
    }
}

/// What the start of a text says, and the message that is left behind its frames.
pub fn classify<'a>(tool: Option<&str>, text: &'a str) -> (Option<Prefix>, &'a str) {
    let mut message = text.trim();
    for _ in 0..MAX_FRAMES {
        let Some(rule) = first_rule(tool, message) else { break };
        if !matches!(rule.says, Prefix::Frame | Prefix::Label) {
            return (Some(rule.says), message);
        }
        let frame = rule.regex().captures(head(message, PREFIX_BYTES).as_bytes());
        let end =
            frame.map(|frame| frame.iter().skip(1).flatten().next().map_or(frame.get_match().end(), |m| m.start()));
        let Some(rest) = end.and_then(|end| message.get(end..)) else { break };
        message = rest.trim_start();
    }
    (None, message)
}

pub fn first_rule(tool: Option<&str>, message: &str) -> Option<&'static TextRule<Prefix>> {
    let prefix = &*plainly_typed(head(message, PREFIX_BYTES));
    let by_start = RULES.candidates(prefix).filter(|rule| rule.holds(tool, prefix)).find(|rule| match rule.says {
        Prefix::FailureIfBrief => is_brief(tool, message, prefix),
        Prefix::NoData => is_short(message),
        _ => true,
    });
    let by_clause = || {
        let mut candidates = is_brief(tool, message, prefix)
            .then(|| CLAUSES.candidates(prefix.lines().next().unwrap_or_default()))?
            .peekable();
        let clauses = candidates.peek().map(|_| main_clauses(prefix))?;
        candidates.find(|rule| clauses.iter().flatten().any(|clause| rule.holds(tool, clause)))
    };
    let rule = by_start.filter(|rule| rule.says != Prefix::Label).or_else(by_clause).or(by_start);
    rule.filter(|rule| !(rule.says.is_failure() && LOG.is_in(prefix)))
}

fn is_short(message: &str) -> bool {
    message.len() <= BRIEF_BYTES && message.lines().nth(BRIEF_LINES).is_none()
}

/// Whether a text is a message, and not a document. A message may go on with advice or a stack trace.
fn is_brief(tool: Option<&str>, message: &str, prefix: &str) -> bool {
    /// A first line that holds a whole sentence, or a stack frame or an error below it.
    static MESSAGE: LazyRegex = LazyRegex::any(&[
        r"\A[^\n]*[\w)']\.(?: [^\n]*)?\r?\n",
        r"\A[^\n]*\n(?: +at [^\n]*:\d+|\w*error: |[^\n]*\bexited with code [1-9])",
    ]);
    is_short(message) || (message.len() <= LONGEST_MESSAGE_BYTES && MESSAGE.is_in(prefix) && !shows_content(tool))
}

/// The main clause of the first sentence, and that of the cause in `open /etc/x: no such file or directory`.
fn main_clauses(prefix: &str) -> [Option<String>; 2] {
    /// Matches the operation in a message such as those of Go and C, which put the cause last.
    static OPERATION: LazyRegex = LazyRegex::any(&[
        r#"\A(?:(?-i:[a-z][a-z\d]*)(?: [^\n]*)?|(?:get|post|put|patch|delete|head) "[^\n]*): ([^\n]*)\z"#,
    ]);
    /// An apology, an aside in brackets, and all but the last of a list of subjects.
    static ASIDE: LazyRegex = LazyRegex::any(&[
        r"\A(?:(?:i'm |we're )?sorry|oops|unfortunately)\W+(?:but )?| \([^()\n]*\)|\A(?:\w+, )+(?:\w+ )?(?:or|and) ",
    ]);
    static CLAUSE_END: LazyRegex =
        LazyRegex::any(&[r"(?:[:;,|(\t?{=]|\. | (?:but|if|when|that|which|because|so) )[^\n]*"]);

    let clause = |text: &str| {
        let clause = CLAUSE_END.replace(&ASIDE.replace(&NAMES.replace(text.lines().next()?, "x"), ""), "");
        (clause.split(' ').count() <= LONGEST_CLAUSE_WORDS).then_some(clause)
    };
    let operation = Some(prefix).filter(|prefix| prefix.contains(": ") && !prefix.contains('\n'));
    [clause(prefix), operation.and_then(|line| clause(OPERATION.groups(line).next()?[0]))]
}
