//! Judges a result or an error before it is dropped.

use callgauge_model::{BodyState, Failure, Returned, Rule, StopReason, Violation};
use itertools::Itertools;

use super::context::{Called, Judge};
use super::{body, stop_reason};
use crate::failure::{Diagnosis, ErrorVerdict, ResultVerdict, holds_instructions};
use crate::observation::ErrorSignals;
use crate::privacy::credentials_in;
use crate::value::Value;

/// The shortest successful result that is remembered, in bytes. A shorter one is quicker to judge again.
const WORTH_REMEMBERING: usize = 384;

impl<'a> Judge<'_, 'a> {
    pub(super) fn returned(&mut self, result: Value<'a>, flagged: bool, tool: &Called<'a>) -> Returned {
        if result.is_absent() || body::is_withheld(result) {
            let state = if result.is_absent() { BodyState::Absent } else { BodyState::Withheld };
            let failure = flagged.then(|| self.error(&ErrorSignals { flagged, ..Default::default() }, tool)).flatten();
            return Returned { state, failure, ..Returned::default() };
        }
        let Some(text) = result.text() else { return self.recorded(result, flagged, tool) };
        let key = (text, flagged, tool.name, tool.known.likeliest().map(|tool| tool.definition.hash));
        self.results.get(&key).cloned().unwrap_or_else(|| {
            let returned = self.recorded(result, flagged, tool);
            if text.len() >= WORTH_REMEMBERING || returned.failure.is_some() {
                self.results.insert(key, returned.clone());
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
            bytes: body::size_of(&text),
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
            returned.failure = Some(self.failure(diagnosis, &text, tool));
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
        let ErrorVerdict::Failed(diagnosis) = self.collector.detector.error(tool.name, signals, self.arena) else {
            return None;
        };
        let said = [signals.message, signals.exception_message].into_iter().flatten().join("\n");
        let mut failure = self.failure(&diagnosis, &said, tool);
        if tool.name.is_none() {
            failure.stop = stop_reason::of(signals, failure.class);
        }
        Some(failure)
    }

    fn failure(&self, diagnosis: &Diagnosis, said: &str, tool: &Called) -> Box<Failure> {
        let privacy = &self.collector.privacy;
        let words = tool.known.likeliest().map(|tool| tool.words());
        let name = |name: Option<&str>| name.filter(|it| !it.is_empty()).map(|it| privacy.error_name(it, words));
        let subject = tool.kept.as_deref().unwrap_or_default();
        Box::new(Failure {
            class: diagnosis.class,
            basis: diagnosis.basis,
            rule: privacy.name(diagnosis.rule),
            kind: name(diagnosis.kind),
            code: name(diagnosis.code),
            template: diagnosis.message.map(|message| privacy.template(message, subject, words)),
            faults: privacy.faults_in_error(&diagnosis.faults, said, tool.known.declared()),
            retryable: diagnosis.retryable,
            retry_after_ms: diagnosis.retry_after_ms,
            names_cause: diagnosis.names_cause,
            names_remedy: diagnosis.names_remedy,
            secrets: credentials_in(said),
            stop: StopReason::Unknown,
        })
    }
}
