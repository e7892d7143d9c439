//! The signals of the pattern `fix-recurring-errors`.

use foldhash::HashSet;

use super::prelude::*;
use super::signature::signature;

/// Every failed call. Its detail is the error's signature, unless the error is of a kind that needs no fix. Its amount
/// is 1 the first time that a run gets this signature from this tool. Its parameter is the one that holds code.
pub const FAILED: &str = "failed_call";
/// The signature of every timeout, since its message often repeats the command or the address.
pub const TIMED_OUT: &str = "timed out";

pub fn note<'a>(story: &Story<'a>, notes: &mut Notes<'a>) {
    let mut seen = HashSet::default();
    for (call, _) in story.failures() {
        let names = parameters(call).iter().map(|parameter| parameter.name.as_str());
        let code = names.into_iter().find(|name| purpose::holds_code(call.tool.unwrap_or_default(), name));
        let signal = notes.on(call, FAILED).parameter(code);
        let says_why = |error: &&Failure| error.names_cause || error.class == ErrorClass::Internal;
        let template = told(call).filter(says_why).and_then(|error| error.template.as_deref());
        let timed_out = failed_as(call, &[ErrorClass::Timeout]).then(|| TIMED_OUT.to_owned());
        if let Some(signature) = timed_out.or_else(|| signature(template?)).filter(|_| needs_a_fix(story, call)) {
            signal.amount(u32::from(seen.insert((call.tool, signature.clone())))).detail(signature);
        }
    }
}

fn needs_a_fix(story: &Story<'_>, call: &Call<'_>) -> bool {
    let sources =
        || parameters(call).iter().map(|sent| sent.provenance).filter(|&source| source != Provenance::Unknown);
    let is_the_users = || sources().dedup().eq([Provenance::Prompt]);
    match call.error_class {
        Some(ErrorClass::UnknownTool) => false,
        Some(ErrorClass::PolicyViolation) => call.policy.is_none() && call.reaction != Some(Reaction::Aborted),
        Some(ErrorClass::NotFound) if is_the_users() => false,
        _ if may_pass(call) => story.is_unrecovered(call) && story.run.success != Some(true),
        _ => call.reaction != Some(Reaction::RetriedSame) || call.recovered != Some(true),
    }
}
