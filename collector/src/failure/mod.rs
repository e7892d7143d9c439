//! Finds the failures in results and error signals, and says what kind each is.
//!
//! A result is first taken out of its wrappers ([`unwrap`]). Its [`fields`] or its [`opening`] then say whether it
//! failed, or those of what it encloses ([`envelope`]). What a failure says of itself is gathered in a [`report`], whose
//! [`codes`] or else [`wording`] give the class. The user's [`rules`] come before all of these.
//!
//! Most results succeed, so that path is short: JSON gets a [`glance`] and no tree, and text meets a regular
//! expression only if it holds a negative word.

mod codes;
mod envelope;
mod faults;
mod fields;
mod glance;
mod guidance;
mod instructions;
mod opening;
mod report;
mod rules;
#[cfg(test)]
mod tests;
mod text;
mod unwrap;
mod wording;

use bumpalo::Bump;
use callgauge_model::{Basis, Completeness, ErrorClass, Rule};
pub(crate) use fields::holds_something;
pub use instructions::holds_instructions;
pub use rules::{FailureRule, RuleError};

use self::report::Report;
use self::rules::{Outcome, Rules};
use self::unwrap::Opened;
use crate::observation::ErrorSignals;
use crate::value::Value;

/// How far below the top a report of failure is looked for.
const MAX_ENVELOPES: usize = 2;

#[derive(Debug, Default)]
pub struct Detector {
    rules: Rules,
}

#[derive(Debug, Default)]
pub struct ResultVerdict<'a> {
    /// The result without its wrappers. JSON that needed no closer look is still text.
    pub payload: Value<'a>,
    /// MCP's `structuredContent` as it was sent, which is what an output schema describes.
    pub structured: Value<'a>,
    pub completeness: Completeness,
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

/// Something wrong with the arguments, as a message names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault<'a> {
    /// A path such as `legs[].date`.
    pub parameter: Option<&'a str>,
    pub rule: Rule,
}

/// What a result says of itself.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Finding<'a> {
    Success(Completeness),
    Paused,
    /// With the part of the result that reports the failure.
    Failed(Value<'a>),
}

impl Finding<'_> {
    const WHOLE: Self = Self::Success(Completeness::Whole);
}

impl Detector {
    pub fn new(rules: &[FailureRule]) -> Result<Self, RuleError> {
        Ok(Self { rules: Rules::new(rules)? })
    }

    /// Judges a tool's result, or a reply to the model. `flagged` says that its carrier marks it as an error.
    pub fn result<'a>(
        &self,
        tool: Option<&str>,
        result: Value<'a>,
        flagged: bool,
        arena: &'a Bump,
    ) -> ResultVerdict<'a> {
        let opened = unwrap::open(result, arena);
        let mut verdict =
            ResultVerdict { payload: opened.payload, structured: opened.structured, ..Default::default() };
        let mut finding = find(tool, &opened, flagged, 0, arena);
        let mut report = None;
        if let Finding::Failed(part) = finding {
            report = Some(Report::of_result(part, opened.denied, arena));
        }
        let rule = self.rules.first_match(tool, opened.payload, report.as_ref(), arena);
        if let Some(rule) = rule {
            finding = match rule.outcome {
                Outcome::Error => Finding::Failed(opened.payload),
                Outcome::Ok => Finding::WHOLE,
                Outcome::Empty => Finding::Success(Completeness::Empty),
                Outcome::Partial => Finding::Success(Completeness::Partial),
                Outcome::Paused => Finding::Paused,
            };
        }
        match finding {
            Finding::Success(completeness) => verdict.completeness = completeness,
            Finding::Paused => verdict.paused = true,
            Finding::Failed(part) => {
                let report = report.unwrap_or_else(|| Report::of_result(part, false, arena));
                match conclude(tool, &report, rule, arena) {
                    ErrorVerdict::Paused => verdict.paused = true,
                    ErrorVerdict::Failed(diagnosis) => verdict.failure = Some(diagnosis),
                }
            }
        }
        verdict
    }

    /// Judges a record that says that it failed.
    pub fn error<'a>(&self, tool: Option<&str>, signals: &ErrorSignals<'a>, arena: &'a Bump) -> ErrorVerdict<'a> {
        let report = Report::of_signals(signals, arena);
        conclude(tool, &report, self.rules.first_match(tool, Value::Absent, Some(&report), arena), arena)
    }
}

/// `depth` counts the envelopes around the result.
fn find<'a>(tool: Option<&str>, opened: &Opened<'a>, flagged: bool, depth: usize, arena: &'a Bump) -> Finding<'a> {
    let of_fields = |payload| match fields::read(tool, payload) {
        Finding::WHOLE if depth < MAX_ENVELOPES => match envelope::enclosed(tool, payload) {
            Some(inner) => match find(tool, &unwrap::open(inner, arena), false, depth + 1, arena) {
                Finding::Success(Completeness::Empty) => Finding::WHOLE,
                finding => finding,
            },
            None => fields::read_each(payload),
        },
        finding => finding,
    };
    if opened.paused {
        return Finding::Paused;
    }
    let own = match opened.payload {
        _ if opened.unremarkable => Finding::WHOLE,
        Value::Null => Finding::Success(Completeness::Empty),
        Value::Text(text) => opening::read(tool, text),
        payload => of_fields(payload),
    };
    let finding = if own == Finding::WHOLE { of_fields(opened.structured) } else { own };
    match finding {
        Finding::Success(_) if flagged || opened.flagged => Finding::Failed(opened.payload),
        Finding::Success(Completeness::Empty) if opened.cut => Finding::WHOLE,
        finding => finding,
    }
}

fn conclude<'a>(
    tool: Option<&str>,
    report: &Report<'a>,
    rule: Option<&rules::Compiled>,
    arena: &'a Bump,
) -> ErrorVerdict<'a> {
    if rule.map_or_else(|| report.is_pause(), |rule| rule.outcome == Outcome::Paused) {
        return ErrorVerdict::Paused;
    }
    let (class, basis, name) = match rule.and_then(|rule| Some((rule.class?, &rule.name))) {
        Some((class, name)) => (class, Basis::UserRule, &*arena.alloc_str(name)),
        None => report.classify(tool),
    };
    let message = guidance::telling_line(report.text, tool);
    ErrorVerdict::Failed(Diagnosis {
        class,
        basis,
        rule: name,
        kind: report.kind(),
        code: report.code(),
        message,
        faults: faults::named(report, class, arena),
        retryable: rule
            .and_then(|rule| rule.retryable)
            .or(report.retryable)
            .or_else(|| guidance::retryable(report.text)),
        retry_after_ms: report.retry_after_ms.or_else(|| guidance::retry_after_ms(report.text)),
        names_cause: guidance::names_cause(class, message, tool),
        names_remedy: report.has_hint || report.retry_after_ms.is_some() || guidance::names_remedy(report.text),
    })
}
