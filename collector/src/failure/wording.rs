//! The cause that a failure's words name.

use std::sync::LazyLock;

use callgauge_model::ErrorClass::{self, *};
use serde::Deserialize;

use super::rules::{RuleSet, TextRule};
use super::text::NAMES;

pub static RULES: LazyLock<RuleSet<Cause<String>>> = LazyLock::new(|| RuleSet::new(include_str!("rules/wording.toml")));

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cause<Name = &'static str> {
    pub class: ErrorClass,
    /// The name that is stored with the failure. Several rules may share one.
    #[serde(rename = "stored_as")]
    pub rule: Name,
    #[serde(default)]
    pub strength: Strength,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    /// The sign is weak, because it often stands for something else. Status 400 and the word "cannot" are examples.
    Loose,
    #[default]
    Firm,
    /// The words outrank any type or code that comes with them.
    Decisive,
}

impl From<&'static TextRule<Cause<String>>> for Cause {
    fn from(rule: &'static TextRule<Cause<String>>) -> Self {
        Self { class: rule.says.class, rule: &rule.says.rule, strength: rule.says.strength }
    }
}

impl Cause {
    pub const fn firm(class: ErrorClass, rule: &'static str) -> Self {
        Self { class, rule, strength: Strength::Firm }
    }

    pub fn is_firm(self) -> bool {
        self.strength > Strength::Loose
    }

    /// Whether this type or code gives way to what the message says.
    pub fn yields_to(self, worded: Self) -> bool {
        match (self.class, worded.class) {
            (typed, worded) if typed == worded => false,
            _ if worded.strength == Strength::Decisive => true,
            (PermissionDenied, RateLimited | PolicyViolation) => true,
            (_, Internal | Other) => false,
            (Internal | Other, _) => worded.is_firm() || !self.is_firm(),
            _ => worded.is_firm() && !self.is_firm(),
        }
    }
}

/// The cause that a message names. Quoted names and paths are data, so they are read only if nothing else names a cause.
pub fn cause(message: &str) -> Option<Cause> {
    let nameless = NAMES.replace(message, "x");
    cause_in(&nameless).or_else(|| {
        Some(message.replace('_', " ")).filter(|words| *words != nameless).and_then(|words| cause_in(&words))
    })
}

pub fn cause_in(words: &str) -> Option<Cause> {
    RULES.first(words).map(Cause::from)
}
