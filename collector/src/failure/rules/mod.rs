//! The built-in rules. Each TOML file in this folder is one ordered set, in which the first rule that matches decides.

mod prefilter;

use std::sync::OnceLock;

use itertools::Itertools;
use regex::bytes::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::prefilter::Prefilter;
use super::text::{compile, head, is_named_for, tail};

/// How much is read on each side of a keyword when a whole text is searched.
const AROUND_BYTES: usize = 160;

/// One rule. `T` is what a match means, which differs from set to set.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(test), expect(dead_code, reason = "only the tests read a rule's id, source and examples"))]
pub struct TextRule<T> {
    pub id: String,
    /// The programs or conventions that write such text.
    pub source: String,
    pub says: T,
    /// Regular expressions, of which one must match.
    any: Vec<String>,
    /// Regular expressions, of which none may match.
    #[serde(default)]
    unless: Vec<String>,
    /// The rule does not apply to a tool with one of these words in its name.
    #[serde(default)]
    unless_tool: Vec<String>,
    /// Examples that the rule must decide.
    pub matches: Vec<String>,
    /// Examples that it must leave alone.
    pub misses: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<(Regex, Option<Regex>)>,
}

impl<T> TextRule<T> {
    /// The rule's regular expressions. They are compiled when a text first holds one of its keywords, so most never
    /// are.
    fn compiled(&self) -> &(Regex, Option<Regex>) {
        self.compiled.get_or_init(|| (compile(&self.any), (!self.unless.is_empty()).then(|| compile(&self.unless))))
    }

    pub fn regex(&self) -> &Regex {
        &self.compiled().0
    }

    pub fn holds(&self, tool: Option<&str>, text: &str) -> bool {
        let (any, unless) = self.compiled();
        any.is_match(text.as_bytes())
            && !unless.as_ref().is_some_and(|unless| unless.is_match(text.as_bytes()))
            && (self.unless_tool.is_empty() || !is_named_for(tool, &self.unless_tool))
    }
}

pub struct RuleSet<T> {
    pub rules: Vec<TextRule<T>>,
    prefilter: Prefilter,
}

impl<T: DeserializeOwned> RuleSet<T> {
    pub fn new(toml: &str) -> Self {
        #[derive(Deserialize)]
        struct File<T> {
            rule: Vec<TextRule<T>>,
        }
        let rules = toml::from_str::<File<T>>(toml).expect("built-in rules are valid").rule;
        Self { prefilter: Prefilter::new(rules.iter().map(|rule| &rule.any[..])), rules }
    }

    /// The rules whose keywords are in the text, in their order. No other rule can match it.
    pub fn candidates(&self, text: &str) -> impl Iterator<Item = &TextRule<T>> + use<'_, T> {
        self.prefilter.candidates(text).map(|number| &self.rules[number])
    }

    pub fn first(&self, text: &str) -> Option<&TextRule<T>> {
        self.candidates(text).find(|rule| rule.holds(None, text))
    }

    /// A quick test for a small set: whether the text holds any keyword of its rules.
    pub fn has_keyword_in(&self, text: &str) -> bool {
        self.prefilter.positions(text).next().is_some()
    }

    /// The matches in a text of any length, each with the text from its start on.
    pub fn search<'t>(&self, text: &'t str) -> impl Iterator<Item = (&TextRule<T>, &'t str)> {
        // Keywords that lie close together share one reading, so that the cost stays linear.
        let positions = self.prefilter.positions(text).dedup_by(|read, next| *next < read + AROUND_BYTES / 2);
        positions.filter_map(move |at| {
            let (before, after) = text.split_at(text.floor_char_boundary(at));
            let start = before.len() - tail(before, AROUND_BYTES).len();
            let window = &text[start..before.len() + head(after, AROUND_BYTES).len()];
            let rule = self.first(window)?;
            Some((rule, text.get(start + rule.regex().find(window.as_bytes())?.start()..)?))
        })
    }
}
