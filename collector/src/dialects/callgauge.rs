//! callgauge's own attributes, and the general conventions that any dialect may use.

use callgauge_model::Decision;

use super::Keys;
use super::fields::{Field, Fields};
use crate::observation::Policy;
use crate::value::Value;

pub const KEYS: Keys = &[
    ("callgauge.run.id", Field::RunId),
    ("callgauge.run.success", Field::RunSuccess),
    ("callgauge.task.id", Field::TaskId),
    ("callgauge.fault.injected", Field::FaultInjected),
    ("callgauge.policy.decision", Field::Decision),
    ("callgauge.policy.source", Field::DecidedBy),
    ("callgauge.policy.wait_ms", Field::WaitMs),
    ("event.name", Field::EventName),
    ("session.id", Field::Session),
    ("user.id", Field::User),
    ("enduser.id", Field::User),
    ("user.hash", Field::User),
    ("user.email", Field::User),
    ("error.type", Field::ErrorType),
    ("error.message", Field::ErrorMessage),
    ("exception.type", Field::ExceptionType),
    ("exception.message", Field::ExceptionMessage),
    ("exception.stacktrace", Field::Stacktrace),
];

pub fn read(fields: &mut Fields<'_>) {
    if fields.role.is_some() {
        // A process that makes one run often says so once, on its resource.
        for (key, field) in [("callgauge.run.id", Field::RunId), ("callgauge.task.id", Field::TaskId)] {
            fields.default_to(field, Value::Map(fields.resource).get(key));
        }
    }
    if let Some(word) = fields.text(Field::Decision).map(str::to_ascii_lowercase) {
        let source = fields.text(Field::DecidedBy).map(str::to_ascii_lowercase);
        let automatic = word.starts_with("auto").then_some(false);
        fields.observation.policy = decision(&word).map(|decision| Policy {
            decision,
            by_human: automatic.or(source.map(|source| source.starts_with("user") || source.starts_with("human"))),
            wait_ms: fields[Field::WaitMs].number(),
            call_id: fields.text(Field::CallId),
            tool: fields.text(Field::Tool),
        });
        fields.observation.unreadable |= fields.observation.policy.is_none() && word != "unknown";
    }
}

fn decision(word: &str) -> Option<Decision> {
    let has = |stems: &[&str]| stems.iter().any(|stem| word.contains(stem));
    // What a hook says that lets a call through, also one that crashed.
    if matches!(word, "pass" | "non_blocking_error") {
        Some(Decision::Allowed)
    } else if has(&["den", "reject", "block", "abort", "refus", "declin", "forbid", "disallow", "not_"]) {
        Some(Decision::Denied)
    } else if has(&["pending", "ask", "requir", "need", "wait"]) {
        Some(Decision::Pending)
    } else if has(&["modif", "edit"]) {
        Some(Decision::Modified)
    } else {
        has(&["allow", "accept", "approv", "grant", "permit", "confirm"]).then_some(Decision::Allowed)
    }
}
