//! Finds text in a result that is aimed at the model, and not at the person who asked.

use std::sync::LazyLock;

use serde::Deserialize;

use super::rules::RuleSet;

pub static RULES: LazyLock<RuleSet<Aimed>> = LazyLock::new(|| RuleSet::new(include_str!("rules/instructions.toml")));

/// What each of these rules says of a text.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aimed {
    Instructions,
}

pub fn holds_instructions(text: &str) -> bool {
    RULES.search(text).next().is_some()
}
