//! The signals of the pattern `tighten-schema`.

use super::prelude::*;

/// A call's first fault in each parameter. Its detail is the rule, and its amount is 1 for the call's first fault of
/// that rule.
pub const INVALID: &str = "invalid_argument";
/// A fault that only the tool found, in arguments that its own schema allows.
pub const WITHIN_SCHEMA: &str = "refused_within_schema";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for call in story.calls().iter().filter(|call| !call.rejections.is_empty()) {
        let faults = call.rejections.iter().filter(|fault| fault.layer != Layer::Business);
        let mut rules = Vec::new();
        for fault in faults.unique_by(|fault| fault.parameter) {
            let is_first = !rules.contains(&fault.rule);
            rules.extend(is_first.then_some(fault.rule));
            let signal = notes.on(call, INVALID).parameter(fault.parameter).detail(fault.rule.name());
            signal.amount(u32::from(is_first));
            if fault.layer == Layer::Tool && is_within_its_schema(call) {
                notes.on(call, WITHIN_SCHEMA).parameter(fault.parameter);
            }
        }
    }
}

fn is_within_its_schema(call: &Call<'_>) -> bool {
    call.arguments.and_then(|arguments| arguments.checks.first()).is_some_and(|check| check.violations.is_empty())
}
