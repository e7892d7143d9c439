//! Judges a result or an error before it is dropped.

use std::rc::Rc;

use callgauge_model::{BodyState, Failure, Redacted, Returned, Rule, StopReason, Violation};
use itertools::Itertools;

use super::context::{Called, Judge};
use super::{body, stop_reason};
use crate::failure::{Diagnosis, ErrorVerdict, ResultVerdict, holds_instructions};
use crate::observation::ErrorSignals;
use crate::privacy::credentials_in;
use crate::value::Value;

/// The shortest result that is remembered within a request that has no replies, in bytes. A shorter one is quicker to
/// judge again.
const WORTH_REMEMBERING: usize = 384;
/// The longest text that is looked for among earlier failures, in bytes. A longer one is nearly always a success.
const LONGEST_FAILURE: usize = 2048;

impl<'a> Judge<'_, 'a> {
    pub(super) fn returned(&mut self, result: Value<'a>, flagged: bool, tool: &Called<'a>) -> Returned {
        if result.is_absent() || body::is_withheld(result) {
            let state = if result.is_absent() { BodyState::Absent } else { BodyState::Withheld };
            let failure = flagged.then(|| self.error(&ErrorSignals { flagged, ..Default::default() }, tool)).flatten();
            return Returned { state, failure, ..Returned::default() };
        }
        let worth_remembering = |text: &&str| self.has_replies || text.len() >= WORTH_REMEMBERING;
        let Some(text) = result.text().filter(worth_remembering) else { return self.recalled(result, flagged, tool) };
        let key = (text, flagged, tool.name, tool.kept.clone(), Rc::as_ptr(&tool.known));
        let mut results = std::mem::take(&mut self.results);
        let returned =
            results.entry(key).or_insert_with(|| (self.recalled(result, flagged, tool), tool.known.clone())).0.clone();
        self.results = results;
        returned
    }

    /// Judges a result, unless it has failed before.
    fn recalled(&self, result: Value<'a>, flagged: bool, tool: &Called) -> Returned {
        if !flagged && result.text().is_some_and(|text| text.len() > LONGEST_FAILURE) {
            return self.recorded(result, flagged, tool);
        }
        let failures = &self.collector.failures.results;
        let question = failures.fingerprint((result, flagged, tool.traits()));
        failures.get(question).unwrap_or_else(|| {
            let returned = self.recorded(result, flagged, tool);
            if returned.failure.is_some() {
                failures.insert(question, &returned);
            }
            returned
        })
    }

    fn recorded(&self, result: Value<'a>, flagged: bool, tool: &Called) -> Returned {
        let collector = self.collector;
        let text = body::text_of(result);
        let verdict = collector.detector.result(tool.name, result, flagged, self.arena);
        // The detector leaves plain JSON as text, so a tree is hashed as text too, to compare equal with it.
        let payload = if verdict.payload == result { text.clone() } else { body::text_of(verdict.payload) };
        let mut returned = Returned {
            state: if body::says_it_was_cut(&text) { BodyState::Cut } else { BodyState::Present },
            hash: Some(collector.privacy.hash_value(Value::Text(&payload))),
            bytes: body::size_of(Value::Text(&text)),
            completeness: verdict.extent.completeness,
            no_data: verdict.extent.no_data,
            truncated: verdict.extent.truncated,
            paged: verdict.extent.paged,
            paused: verdict.paused,
            secrets: credentials_in(&text),
            instructions: holds_instructions(&text),
            ..Returned::default()
        };
        if let Some(diagnosis) = &verdict.failure {
            returned.failure = Some(self.failure(diagnosis, &text, returned.secrets.clone(), tool));
        } else if !verdict.paused {
            let value = || verdict.payload.parsed(self.arena);
            returned.violations = self.output_violations(result, &verdict, tool, text.len()).unwrap_or_default();
            returned.implausible = collector.plausibility.of_result(tool.name, value, &collector.privacy);
        }
        returned
    }

    /// How a result breaks its tool's output schema. Frameworks wrap and unwrap results on the way, so a wrong shape
    /// counts only if it is wrong both wrapped and unwrapped.
    fn output_violations(
        &self,
        result: Value<'a>,
        verdict: &ResultVerdict<'a>,
        tool: &Called,
        bytes: usize,
    ) -> Option<Vec<Violation>> {
        // The tool lists that models are sent have no place for an output schema.
        let supplied = || self.collector.supplied.as_ref()?.tools.get(tool.kept.as_ref()?)?.as_ref()?.output.as_ref();
        let schema =
            tool.known.likeliest().filter(|_| tool.known.versions.len() <= 1)?.output.as_ref().or_else(supplied)?;
        if verdict.structured.is_set() {
            return self.violations(schema.check(verdict.structured, bytes)?, tool);
        }
        let payload = Some(verdict.payload.parsed(self.arena)).filter(|payload| matches!(payload, Value::Map(_)))?;
        let faults = schema.check(payload, bytes).filter(|faults| !faults.is_empty())?;
        let others = [result.parsed(self.arena), Value::Map(self.arena.alloc([("result", payload)]))];
        let breaks = |reading| schema.check(reading, bytes).is_some_and(|faults| !faults.is_empty());
        // A bad value in a declared field shows that this is the right way to unwrap the result. Another way may pass
        // only because it holds no field.
        let in_a_field = faults
            .iter()
            .any(|fault| !fault.path.is_empty() && !matches!(fault.rule, Rule::Required | Rule::UnknownParameter));
        self.violations((in_a_field || others.into_iter().all(breaks)).then_some(faults)?, tool)
    }

    /// The failure that a record's status and exception describe. It is `None` where the exception was control flow.
    pub(super) fn error(&self, signals: &ErrorSignals<'a>, tool: &Called) -> Option<Box<Failure>> {
        self.collector.failures.errors.answer((signals, tool.traits()), || {
            let ErrorVerdict::Failed(diagnosis) = self.collector.detector.error(tool.name, signals, self.arena) else {
                return None;
            };
            let said = [signals.message, signals.exception_message].into_iter().flatten().join("\n");
            let mut failure = self.failure(&diagnosis, &said, credentials_in(&said), tool);
            if tool.name.is_none() {
                failure.stop = stop_reason::of(signals, failure.class);
            }
            Some(failure)
        })
    }

    fn failure(&self, diagnosis: &Diagnosis, said: &str, secrets: Vec<Redacted>, tool: &Called) -> Box<Failure> {
        let (privacy, known) = (&self.collector.privacy, &self.collector.failures);
        let words = tool.known.likeliest().map(|tool| tool.words());
        let screened = |name| known.names.answer((name, tool.traits()), || privacy.error_name(name, words));
        let name = |name: Option<_>| name.filter(|it: &&str| !it.is_empty()).map(screened);
        let subject = tool.kept.as_deref().unwrap_or_default();
        let template = |text| known.templates.answer((text, tool.traits()), || privacy.template(text, subject, words));
        Box::new(Failure {
            class: diagnosis.class,
            basis: diagnosis.basis,
            rule: privacy.name(diagnosis.rule),
            kind: name(diagnosis.kind),
            code: name(diagnosis.code),
            template: diagnosis.message.map(template),
            faults: privacy.faults_in_error(&diagnosis.faults, said, tool.known.declared()),
            retryable: diagnosis.retryable,
            retry_after_ms: diagnosis.retry_after_ms,
            names_cause: diagnosis.names_cause,
            names_remedy: diagnosis.names_remedy,
            secrets,
            stop: StopReason::Unknown,
        })
    }
}
