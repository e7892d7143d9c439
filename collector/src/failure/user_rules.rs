//! The user's `[[failure]]` rules, which come before everything that is built in.

use callgauge_model::ErrorClass;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use super::details::Details;
use super::keys::holds_something;
use crate::value::Value;
use crate::wildcard;

/// One `[[failure]]` table. All of its conditions must hold, and the first rule that matches decides.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FailureRule {
    /// Stored with each failure that the rule classes.
    pub name: Option<String>,
    /// A tool's name, in which `*` stands for any text.
    pub tool: Option<String>,
    /// A regular expression to find in the result or the error's message, or in `result`.
    pub pattern: Option<String>,
    /// A path into a JSON result, such as `meta.state`.
    pub result: Option<String>,
    /// An exception type or error code of a call that failed.
    pub code: Option<String>,
    /// What a call that matches counts as. It is `error` by default.
    #[schemars(with = "String")]
    pub outcome: Outcome,
    /// The failure's class, such as `business_rule`.
    #[schemars(with = "Option<String>")]
    pub class: Option<ErrorClass>,
    /// Whether the same call may work if it is sent again.
    pub retryable: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Error,
    Ok,
    Empty,
    Partial,
    Paused,
}

#[derive(Debug, thiserror::Error)]
#[error("[[failure]] rule {number}: {problem}")]
pub struct RuleError {
    number: usize,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("it would match every call; give it `pattern`, `result` or `code`")]
    NoCondition,
    #[error("`class` and `retryable` describe a failure; remove them, or remove `outcome`")]
    NoFailure,
    #[error("`pattern` is not a regular expression: {0}")]
    Pattern(#[from] regex::Error),
}

#[derive(Debug, Default)]
pub struct UserRules(Vec<UserRule>);

#[derive(Debug)]
pub struct UserRule {
    pub name: String,
    pub outcome: Outcome,
    pub class: Option<ErrorClass>,
    pub retryable: Option<bool>,
    tool: Option<String>,
    pattern: Option<Regex>,
    result: Option<String>,
    code: Option<String>,
}

impl UserRules {
    pub fn new(rules: &[FailureRule]) -> Result<Self, RuleError> {
        let compile = |(number, rule)| UserRule::new(number, rule).map_err(|problem| RuleError { number, problem });
        (1..).zip(rules).map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// The first rule that holds. `as_written` is the payload as text, if it was parsed from text.
    ///
    /// The payload is absent for an error that came with no result, and `details` for a result that looks like a success.
    pub fn first_match(
        &self,
        tool: Option<&str>,
        payload: Value,
        as_written: Value,
        details: Option<&Details>,
    ) -> Option<&UserRule> {
        // An exception cannot be declared a success: it left no result.
        let can_apply =
            |rule: &&UserRule| !payload.is_absent() || matches!(rule.outcome, Outcome::Error | Outcome::Paused);
        self.0.iter().filter(can_apply).find(|rule| rule.holds(tool, payload, as_written, details))
    }
}

impl UserRule {
    fn new(number: usize, rule: &FailureRule) -> Result<Self, Problem> {
        if rule.pattern.is_none() && rule.result.is_none() && rule.code.is_none() {
            return Err(Problem::NoCondition);
        }
        if rule.outcome != Outcome::Error && (rule.class.is_some() || rule.retryable.is_some()) {
            return Err(Problem::NoFailure);
        }
        let any_case = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).build();
        Ok(Self {
            name: rule.name.clone().unwrap_or_else(|| format!("rule_{number}")),
            outcome: rule.outcome,
            class: rule.class,
            retryable: rule.retryable,
            tool: rule.tool.clone(),
            pattern: rule.pattern.as_deref().map(any_case).transpose()?,
            result: rule.result.clone(),
            code: rule.code.clone(),
        })
    }

    fn holds(&self, tool: Option<&str>, payload: Value, as_written: Value, details: Option<&Details>) -> bool {
        let has_code = |code: &String| {
            let is_it = |name: &&str| name == code || name.rsplit('.').next() == Some(code);
            details.is_some_and(|details| details.names.iter().any(is_it) || details.code() == Some(code))
        };
        if !self.tool.as_ref().is_none_or(|name| tool.is_some_and(|tool| wildcard::matches(name, tool)))
            || !self.code.as_ref().is_none_or(has_code)
        {
            return false;
        }
        let subject = self.result.as_ref().map_or(payload, |path| path.split('.').fold(payload, Value::get));
        match (&self.pattern, subject) {
            (None, _) => self.result.is_none() || holds_something(subject),
            (Some(pattern), Value::Absent) => {
                self.result.is_none() && details.is_some_and(|details| pattern.is_match(details.text))
            }
            (Some(pattern), Value::Text(text)) => pattern.is_match(text),
            // A pattern for JSON may be written for its text as it was sent, or for its compact form.
            (Some(pattern), _) => {
                as_written.text().is_some_and(|text| self.result.is_none() && pattern.is_match(text))
                    || serde_json::to_string(&subject).is_ok_and(|json| pattern.is_match(&json))
            }
        }
    }
}
