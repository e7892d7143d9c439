//! What every pattern has, and its page. The CLI, the HTTP API and the reference all show this one text.

use std::fmt::Write;

use super::draft::Draft;
use super::patterns::PATTERNS;
use super::survey::Survey;

pub struct Pattern {
    /// A public name.
    pub id: &'static str,
    /// Safety findings are listed apart, first.
    pub safety: bool,
    pub finds: &'static str,
    pub matters: &'static str,
    /// The near miss.
    pub silent_on: &'static str,
    pub change: &'static str,
    /// The number that should move once the change is made.
    pub metric: &'static str,
    /// The rows of `signals` that it reads.
    pub signals: &'static [&'static str],
    pub(super) thresholds: fn() -> String,
    pub(super) find: fn(&Survey<'_>) -> Vec<Draft>,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no pattern `{name}`{suggestion}")]
pub struct UnknownPattern {
    name: String,
    suggestion: String,
}

impl Pattern {
    pub fn all() -> &'static [&'static Self] {
        &PATTERNS
    }

    /// Takes a pattern's id or a finding's, in any letter case, with `-`, `_` or a space between its words.
    pub fn named(name: &str) -> Result<&'static Self, UnknownPattern> {
        let id = name.split([':', '/']).next().unwrap_or_default().trim().to_lowercase().replace(['_', ' '], "-");
        PATTERNS.iter().copied().find(|pattern| pattern.id == id).ok_or_else(|| {
            let suggestion = crate::did_you_mean(&id, PATTERNS.iter().map(|pattern| pattern.id));
            UnknownPattern { name: name.to_owned(), suggestion }
        })
    }

    /// The page, as headings and their text.
    pub fn page(&self) -> [(&'static str, String); 7] {
        let signals: Vec<_> = self.signals.iter().map(|signal| format!("`{signal}`")).collect();
        [
            ("Finds", self.finds.to_owned()),
            ("Why it matters", self.matters.to_owned()),
            ("Stays silent on", self.silent_on.to_owned()),
            ("Thresholds", (self.thresholds)()),
            ("The change", self.change.to_owned()),
            ("Should move", format!("{}.", self.metric)),
            ("Signals", signals.join(", ")),
        ]
    }
}

/// The text of `docs/patterns.md`.
pub fn reference() -> String {
    let mut text = "# Patterns\n\n\
        <!-- Generated from analyzer/src/advice/patterns. To update it: UPDATE_DOCS=1 cargo test patterns_page -->\n\n\
        What `callgauge advise` looks for. `callgauge explain PATTERN` prints one of these pages, and\n\
        [Advice](advice.md) says how findings are ranked and muted. A threshold given as a share must be met\n\
        [beyond chance](advice.md#enough-data), and in at least five runs.\n\n\
        | Pattern | Finds |\n|---|---|\n"
        .to_owned();
    for Pattern { id, safety, finds, .. } in PATTERNS {
        let _ = writeln!(text, "| [`{id}`](#{id}){} | {finds} |", if *safety { " (safety)" } else { "" });
    }
    for pattern in PATTERNS {
        let _ = writeln!(text, "\n## {}", pattern.id);
        for (heading, body) in pattern.page() {
            let _ = writeln!(text, "\n**{heading}:** {body}");
        }
    }
    text
}
