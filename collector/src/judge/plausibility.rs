//! The user's rules for values that pass their schema and still cannot be right, such as a refund of -400.

use std::cell::LazyCell;

use callgauge_model::Implausible;
use regex::Regex;
use serde::Deserialize;

use super::body;
use crate::privacy::Privacy;
use crate::value::Value;
use crate::wildcard;

/// A `[[plausibility]]` table.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlausibilityRule {
    /// The name that is stored with each value that breaks the rule.
    pub name: String,
    /// The tool's name, in which `*` stands for any text. Left out, the rule is for every tool.
    pub tool: Option<String>,
    /// A path in the arguments, such as `legs[].seats`.
    pub parameter: Option<String>,
    /// A path in the result; empty for the whole of it.
    pub result: Option<String>,
    /// The least plausible number.
    pub min: Option<f64>,
    /// The greatest plausible number.
    pub max: Option<f64>,
    /// The least plausible length, in characters, items or members.
    pub min_length: Option<usize>,
    /// The greatest plausible length.
    pub max_length: Option<usize>,
    /// The only plausible values.
    pub one_of: Option<Vec<serde_json::Value>>,
    /// A regular expression that the value must match.
    pub pattern: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("[[plausibility]] rule {number}: {problem}")]
pub struct PlausibilityError {
    number: usize,
    problem: String,
}

#[derive(Default)]
pub(super) struct Plausibility(Vec<(PlausibilityRule, Option<Regex>)>);

impl Plausibility {
    pub fn new(rules: &[PlausibilityRule]) -> Result<Self, PlausibilityError> {
        let compiled = rules.iter().zip(1..).map(|(rule, number)| {
            rule.compile()
                .map(|pattern| (rule.clone(), pattern))
                .map_err(|problem| PlausibilityError { number, problem })
        });
        compiled.collect::<Result<_, _>>().map(Self)
    }

    pub fn of_arguments(&self, tool: Option<&str>, arguments: Value, privacy: &Privacy) -> Vec<Implausible> {
        self.broken(tool, |rule| rule.parameter.as_deref(), || arguments, privacy)
    }

    /// Checks a result against the rules. It is parsed only if its tool has a rule.
    pub fn of_result<'a>(
        &self,
        tool: Option<&str>,
        result: impl FnOnce() -> Value<'a>,
        privacy: &Privacy,
    ) -> Vec<Implausible> {
        self.broken(tool, |rule| rule.result.as_deref(), result, privacy)
    }

    fn broken<'a>(
        &self,
        tool: Option<&str>,
        path_of: fn(&PlausibilityRule) -> Option<&str>,
        root: impl FnOnce() -> Value<'a>,
        privacy: &Privacy,
    ) -> Vec<Implausible> {
        let root = LazyCell::new(root);
        let broken = self.0.iter().filter_map(|(rule, pattern)| {
            let applies = rule.tool.as_ref().is_none_or(|name| wildcard::matches(name, tool.unwrap_or_default()));
            let path = path_of(rule).filter(|_| applies)?;
            any_at(*root, path, &|value| !rule.accepts(value, pattern.as_ref())).then(|| Implausible {
                rule: privacy.name(&rule.name),
                parameter: (!path.is_empty()).then(|| privacy.name(path)),
            })
        });
        broken.collect()
    }
}

impl PlausibilityRule {
    fn compile(&self) -> Result<Option<Regex>, String> {
        let has_bound = self.min.or(self.max).is_some() || self.min_length.or(self.max_length).is_some();
        let crosses = self.min.zip(self.max).is_some_and(|(min, max)| min > max)
            || self.min_length.zip(self.max_length).is_some_and(|(min, max)| min > max);
        if self.name.trim().is_empty() {
            Err("it needs a `name`".into())
        } else if self.parameter.is_some() == self.result.is_some() {
            Err("it needs either `parameter` or `result`".into())
        } else if !has_bound && self.one_of.is_none() && self.pattern.is_none() {
            Err("it needs `min`, `max`, `min_length`, `max_length`, `one_of` or `pattern`".into())
        } else if crosses {
            Err("its lower bound is above its upper bound".into())
        } else {
            self.pattern.as_deref().map(Regex::new).transpose().map_err(|cause| format!("`pattern`: {cause}"))
        }
    }

    /// Whether `value` keeps to the rule. A value of another type passes a bound, since types are checked by the
    /// schema.
    fn accepts(&self, value: Value, pattern: Option<&Regex>) -> bool {
        fn within<T: PartialOrd + Copy>(measure: Option<T>, min: Option<T>, max: Option<T>) -> bool {
            measure.is_none_or(|it| min.is_none_or(|min| it >= min) && max.is_none_or(|max| it <= max))
        }
        let length = match value {
            Value::Text(text) => Some(text.chars().count()),
            Value::List(items) => Some(items.len()),
            Value::Map(entries) => Some(entries.len()),
            _ => None,
        };
        let is = |option: &serde_json::Value| match option {
            serde_json::Value::String(text) => value.text() == Some(text),
            serde_json::Value::Bool(flag) => value.flag() == Some(*flag),
            number => number.is_number() && number.as_f64() == value.number(),
        };
        within(value.number(), self.min, self.max)
            && within(length, self.min_length, self.max_length)
            && self.one_of.as_ref().is_none_or(|options| options.iter().any(is))
            && pattern.zip(value.text()).is_none_or(|(pattern, text)| pattern.is_match(text))
    }
}

/// Whether any value that is set at `path` passes `test`. `[]` stands for each item, and `*` for any text
/// in a member's name.
fn any_at(value: Value, path: &str, test: &dyn Fn(Value) -> bool) -> bool {
    let path = path.trim_start_matches('.');
    if path.is_empty() {
        return value.is_set() && !body::is_withheld(value) && test(value);
    }
    if let Some(rest) = path.strip_prefix("[]") {
        return value.items().iter().any(|item| any_at(*item, rest, test));
    }
    let end = [path.find('.'), path.find("[]")].into_iter().flatten().min();
    let (name, rest) = path.split_at(end.unwrap_or(path.len()));
    value.entries().iter().any(|(key, member)| wildcard::matches(name, key) && any_at(*member, rest, test))
}
