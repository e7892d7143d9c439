//! callgauge's own attributes, and the general conventions that any dialect may use.

use super::dialect::Keys;
use super::fields::{Field, Fields};
use crate::value::Value;

pub const KEYS: Keys = &[
    ("callgauge.run.id", Field::RunId),
    ("callgauge.run.success", Field::RunSuccess),
    ("callgauge.task.id", Field::TaskId),
    ("callgauge.agent.id", Field::AgentId),
    ("callgauge.tool.outcome", Field::Outcome),
    ("callgauge.fault.injected", Field::FaultInjected),
    ("callgauge.fault.kind", Field::FaultKind),
    ("callgauge.fault.tool_ran", Field::FaultToolRan),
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
}
