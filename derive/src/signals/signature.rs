//! An error's signature: the few words that all errors of one cause share.
//!
//! Templates differ in their framework's preamble, and in the names that happen to be ordinary words. Both
//! `<path>: no module named <word>` and `no module named <text>` have the signature `no module named`.

use callgauge_model::words::{PYTHON_TYPES, is_one_of};
use itertools::Itertools;

const MAX_WORDS: usize = 6;

/// Words that any error could use.
const COMMONPLACE: &[&str] = &[
    "a",
    "again",
    "an",
    "api",
    "argument",
    "arguments",
    "bad",
    "call",
    "code",
    "command",
    "completed",
    "during",
    "error",
    "errors",
    "exception",
    "execution",
    "exit",
    "exited",
    "failed",
    "failure",
    "for",
    "http",
    "in",
    "input",
    "internal",
    "invalid",
    "later",
    "mcp",
    "non-zero",
    "occurred",
    "of",
    "operation",
    "please",
    "request",
    "return",
    "returned",
    "runtime",
    "server",
    "something",
    "status",
    "stderr",
    "the",
    "to",
    "tool",
    "try",
    "unexpected",
    "unknown",
    "validation",
    "went",
    "while",
    "with",
    "wrong",
];

pub fn is_commonplace(word: &str) -> bool {
    is_one_of(word, COMMONPLACE)
}

/// The start of the first clause that says something. `None` where the template only says that the call failed.
pub fn signature(template: &str) -> Option<String> {
    let clauses = template.split([':', ';', '{']).flat_map(|clause| clause.split(". "));
    let mut telling = clauses
        .map(plain_words)
        .filter(|words| words.len() > 1 && !only_names_the_attempt(words) && !says_nothing(words));
    Some(telling.next()?.iter().take(MAX_WORDS).join(" ").to_lowercase())
}

/// Masks, quoted types and identifiers are left out.
fn plain_words(clause: &str) -> Vec<&str> {
    let is_a_type = |word: &str| word.split('\'').nth(1).is_some_and(|quoted| PYTHON_TYPES.contains(&quoted));
    let words = clause.split_whitespace().filter(|word| !word.contains('<') && !is_a_type(word));
    let words = words.map(|word| word.trim_matches(|letter: char| !letter.is_alphanumeric()));
    let is_identifier = |word: &str| {
        word.contains(['_', '.', '(', '=']) || word.contains(char::is_uppercase) && word.contains(char::is_lowercase)
    };
    words.filter(|word| !word.is_empty() && !is_identifier(word)).collect()
}

/// Whether a clause has only words that any error could use, or is a test runner's summary. Tests that fail are the
/// agent's work, and have no cause in common.
fn says_nothing(words: &[&str]) -> bool {
    const TALLIES: &[&str] = &[
        "test", "tests", "result", "passed", "passing", "failing", "failures", "skipped", "warning", "warnings",
        "total",
    ];
    words.iter().all(|word| is_one_of(word, TALLIES) || is_commonplace(word))
}

/// Whether a clause is a preamble such as `error executing query` or `failed to fetch page`.
fn only_names_the_attempt(words: &[&str]) -> bool {
    let gives_a_reason = words.iter().any(|word| ["because", "due", "not", "no"].contains(word));
    match words {
        ["error", doing, ..] if doing.ends_with("ing") || ["in", "while", "from"].contains(doing) => !gives_a_reason,
        ["failed" | "unable", "to", ..] | [.., "failed"] => !gives_a_reason,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_of_one_cause_share_a_signature() {
        for (template, expected) in [
            ("sh: <word>: command not found", Some("command not found")),
            ("sh: zip: command not found", Some("command not found")),
            ("listOrders is not defined", Some("is not defined")),
            ("'int' object is not callable", Some("object is not callable")),
            ("error running report: the period is closed", Some("the period is closed")),
            ("failed to save draft. the mailbox <text> is full.", Some("the mailbox is full")),
            ("quota exceeded: <number> of <number> seats are used", Some("quota exceeded")),
            ("operation failed (code <number>)", None),
            ("<number> internal server error", None),
            ("exited with status <number>", None),
            ("== <number> failed, <number> passed in <id> ==", None),
            ("<text>", None),
        ] {
            assert_eq!(signature(template).as_deref(), expected, "{template}");
        }
    }
}
