//! The signals of the pattern `tighten-schema`.

use super::prelude::*;

/// A call's first fault in each parameter. Its detail is the rule.
pub const INVALID: &str = "invalid_argument";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for call in story.calls().iter().filter(|call| !call.rejections.is_empty()) {
        let faults = call.rejections.iter().filter(|fault| fault.layer != Layer::Business);
        for fault in faults.unique_by(|fault| fault.parameter) {
            notes.on(call, INVALID).parameter(fault.parameter).detail(fault.rule.name());
        }
    }
}
