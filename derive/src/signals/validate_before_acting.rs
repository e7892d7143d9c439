//! The signals of the pattern `validate-before-acting`.

use super::prelude::*;

/// Bad arguments that got past the tool's door. Its detail says what came of them.
pub const UNCHECKED: &str = "unchecked_argument";
pub const EXECUTED: &str = "executed";
pub const IMPLAUSIBLE: &str = "implausible";
pub const CRASHED: &str = "crashed";
/// Bad arguments that the tool refused.
pub const REFUSED: &str = "checked_argument";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    for call in story.calls().iter().filter(|call| call.executed || call.outcome.is_success()) {
        let broken = call.rejections.iter().find(|fault| fault.layer == Layer::Schema);
        let implausible = call.arguments.and_then(|arguments| arguments.implausible.first());
        let (parameter, if_taken) = match (broken, implausible) {
            (Some(fault), _) => (fault.parameter, EXECUTED),
            (None, Some(rule)) => (rule.parameter.as_deref(), IMPLAUSIBLE),
            (None, None) => continue,
        };
        // A failure's own class stays `internal` where only the schema made the call's class `invalid_arguments`.
        match call.failure.map(|failure| failure.class) {
            _ if call.outcome.is_success() => notes.on(call, UNCHECKED).parameter(parameter).detail(if_taken),
            Some(ErrorClass::Internal) => notes.on(call, UNCHECKED).parameter(parameter).detail(CRASHED),
            _ => notes.on(call, REFUSED),
        };
    }
}
