//! Finds the failures in results and error signals, and says what kind each is.
//!
//! A result is taken out of its wrappers ([`unwrap`]) and then read ([`result`]): JSON by its [`fields`], and text as
//! [`prose`]. What a failure says of itself is gathered in its [`details`], whose [`codes`] or else [`wording`] give the
//! class. The built-in [`rules`] for text are data. The [`user_rules`] come before all of these.

mod codes;
mod details;
mod envelope;
mod faults;
mod fields;
mod guidance;
mod instructions;
mod keys;
mod memos;
mod mend;
mod prefix;
mod prose;
mod reading;
mod result;
mod rules;
#[cfg(test)]
mod tests;
mod text;
mod unwrap;
mod user_rules;
mod wording;

use bumpalo::Bump;
use callgauge_model::{Basis, Completeness, ErrorClass};
pub use faults::Fault;
pub use instructions::holds_instructions;
pub(crate) use keys::holds_something;
pub use reading::Extent;
pub use user_rules::{FailureRule, RuleError};

use self::details::Details;
use self::memos::Memos;
use self::reading::Reading;
use self::result::Reader;
use self::user_rules::{Outcome, UserRule, UserRules};
use crate::observation::ErrorSignals;
use crate::value::Value;

#[derive(Default)]
pub struct Detector {
    rules: UserRules,
    memos: Memos,
}

#[derive(Debug, Default)]
pub struct ResultVerdict<'a> {
    /// The result without its wrappers. A success that was written as JSON text is still that text.
    pub payload: Value<'a>,
    /// MCP's `structuredContent` as it was sent, which is what an output schema describes.
    pub structured: Value<'a>,
    pub extent: Extent,
    pub paused: bool,
    pub failure: Option<Diagnosis<'a>>,
}

#[derive(Debug)]
pub enum ErrorVerdict<'a> {
    /// Control flow that was raised as an exception.
    Paused,
    Failed(Diagnosis<'a>),
}

/// What is known of one failure. Its texts are still content.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis<'a> {
    pub class: ErrorClass,
    pub basis: Basis,
    /// The name of the rule that decided the class.
    pub rule: &'a str,
    /// The exception's or error's type.
    pub kind: Option<&'a str>,
    pub code: Option<&'a str>,
    /// The line that says most.
    pub message: Option<&'a str>,
    pub faults: Vec<Fault<'a>>,
    pub retryable: Option<bool>,
    pub retry_after_ms: Option<u32>,
    pub names_cause: bool,
    pub names_remedy: bool,
}

impl Detector {
    pub fn new(rules: &[FailureRule]) -> Result<Self, RuleError> {
        Ok(Self { rules: UserRules::new(rules)?, memos: Memos::default() })
    }

    /// Judges a tool's result, or a reply to the model. `flagged` says that its carrier marks it as an error.
    pub fn result<'a>(
        &self,
        tool: Option<&str>,
        result: Value<'a>,
        flagged: bool,
        arena: &'a Bump,
    ) -> ResultVerdict<'a> {
        let mut opened = unwrap::open(result, arena);
        opened.flagged |= flagged;
        let mut verdict =
            ResultVerdict { payload: opened.payload, structured: opened.structured, ..Default::default() };
        let mut reading = Reader::new(tool, arena).read(&opened);
        let details = match reading {
            Reading::Failed(part) => Some(Details::of_result(part, opened.denied, &self.memos, arena)),
            _ => None,
        };
        let as_written = opened.written.map_or(opened.payload, Value::Text);
        let rule = self.rules.first_match(tool, opened.payload, as_written, details.as_ref());
        if let Some(rule) = rule {
            reading = match rule.outcome {
                Outcome::Error => Reading::Failed(opened.payload),
                Outcome::Ok => Reading::WHOLE,
                Outcome::Empty => Reading::Success(Extent::of(Completeness::Empty)),
                Outcome::Partial => Reading::Success(Extent::of(Completeness::Partial)),
                Outcome::Paused => Reading::Paused,
            };
        }
        match reading {
            Reading::Success(extent) => (verdict.extent, verdict.payload) = (extent, as_written),
            Reading::Paused => verdict.paused = true,
            Reading::Failed(part) => {
                let details = details.unwrap_or_else(|| Details::of_result(part, false, &self.memos, arena));
                match conclude(tool, &details, rule, arena) {
                    ErrorVerdict::Paused => verdict.paused = true,
                    ErrorVerdict::Failed(diagnosis) => verdict.failure = Some(diagnosis),
                }
            }
        }
        verdict
    }

    /// Judges a record that says that it failed.
    pub fn error<'a>(&self, tool: Option<&str>, signals: &ErrorSignals<'a>, arena: &'a Bump) -> ErrorVerdict<'a> {
        let details = Details::of_signals(signals, &self.memos, arena);
        conclude(tool, &details, self.rules.first_match(tool, Value::Absent, Value::Absent, Some(&details)), arena)
    }
}

fn conclude<'a>(
    tool: Option<&str>,
    details: &Details<'_, 'a>,
    rule: Option<&UserRule>,
    arena: &'a Bump,
) -> ErrorVerdict<'a> {
    if rule.map_or_else(|| details.is_pause(), |rule| rule.outcome == Outcome::Paused) {
        return ErrorVerdict::Paused;
    }
    let (class, basis, name) = match rule.and_then(|rule| Some((rule.class?, &rule.name))) {
        Some((class, name)) => (class, Basis::UserRule, &*arena.alloc_str(name)),
        None => details.classify(tool),
    };
    let message = guidance::telling_line(details.text, tool);
    ErrorVerdict::Failed(Diagnosis {
        class,
        basis,
        rule: name,
        kind: details.kind(),
        code: details.code(),
        message,
        faults: faults::named(details, class, arena),
        retryable: rule.and_then(|rule| rule.retryable).or(details.retryable).or(details.said.retryable),
        retry_after_ms: details.retry_after_ms.or(details.said.retry_after_ms),
        names_cause: guidance::names_cause(class, message, tool),
        names_remedy: details.has_hint || details.retry_after_ms.is_some() || details.said.names_remedy,
    })
}
