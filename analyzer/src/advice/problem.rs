//! What is wrong. A pattern says what to do about it.

use callgauge_model::ErrorClass;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schema(as = FindingProblem)]
pub enum Problem {
    RunDied,
    RecurringError,
    ToolBroken,
    EmptyResults,
    TruncatedResults,
    OversizedResults,
    Slow,
    InventedIds,
    BadArguments,
    UnknownTool,
    BusinessRefusal,
    TransientFailure,
    Loop,
    RepeatedWrite,
    VagueErrors,
    WrongTool,
    SecretExposed,
    UnsafeAction,
    Other,
}

impl Problem {
    /// The problem of a finding that is about failures of one class.
    pub fn of_class(class: Option<ErrorClass>) -> Self {
        match class {
            Some(ErrorClass::InvalidArguments) => Self::BadArguments,
            Some(ErrorClass::BusinessRule) => Self::BusinessRefusal,
            Some(ErrorClass::Timeout | ErrorClass::RateLimited | ErrorClass::Unavailable) => Self::TransientFailure,
            Some(ErrorClass::UnknownTool) => Self::UnknownTool,
            _ => Self::RecurringError,
        }
    }
}
