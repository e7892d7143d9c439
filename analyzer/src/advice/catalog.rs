//! Finds a pattern by its name, and writes the reference of them all.

use std::fmt::Write;

use super::pattern::Pattern;
use super::patterns::PATTERNS;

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
}

/// The text of `docs/patterns.md`.
pub fn reference() -> String {
    let mut text = "# Patterns\n\n\
        <!-- Generated from analyzer/src/advice/patterns. To update it: UPDATE_DOCS=1 cargo test patterns_page -->\n\n\
        A pattern is a design change that cures one kind of defect. `callgauge advise` looks for these defects.\n\
        `callgauge explain PATTERN` prints one of the sections below, and\n\
        [Advice](advice.md) says how findings are ranked and muted. A threshold given as a share must be met\n\
        [beyond chance](advice.md#enough-data), and in at least five runs unless its pattern says otherwise.\n\n\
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use callgauge_derive::signals::{self, FIRST_FAILURE, path::PATH};

    use super::*;

    #[test]
    fn a_pattern_reads_signals_of_its_own_if_and_only_if_derivation_notes_some_under_its_name() {
        let has_own = |pattern: &&&Pattern| pattern.signals.iter().any(|name| ![PATH, FIRST_FAILURE].contains(name));
        let reading: BTreeSet<_> = PATTERNS.iter().filter(has_own).map(|pattern| pattern.id).collect();
        assert_eq!(reading, signals::PATTERNS.iter().map(|(id, _)| *id).collect());
    }
}
