//! What labelling asks of the stored runs. The collector asks, and the analyzer answers.

use std::collections::HashSet;

/// What an id names. It prints as its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum IdKind {
    #[strum(to_string = "run_id")]
    Run,
    #[strum(to_string = "task_id")]
    Task,
    #[strum(to_string = "trace_id")]
    Trace,
}

/// Where a stored run lies.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct RunPlace {
    /// When it started, in microseconds.
    pub start: i64,
    /// The ids of the trace and the span that its labels hang from.
    pub record: Option<([u8; 16], [u8; 8])>,
}

/// Takes a stored id, and a way to read the place of the run that it names.
pub type IdVisitor<'a> = dyn FnMut(&str, &dyn Fn() -> RunPlace) + Send + 'a;

/// The stored runs that labels may name.
pub trait RunIndex: Sync {
    type Error: std::error::Error + Send + Sync + 'static;

    /// Every tool that was called or offered.
    fn tools(&self) -> impl Future<Output = Result<HashSet<String>, Self::Error>> + Send;

    /// Visits each stored id of one kind at least once, in any order. Only a run's id has a place.
    fn scan(&self, kind: IdKind, visit: &mut IdVisitor<'_>) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// `; did you mean X?` with the stored id that `id` is most likely a slip for, or nothing.
    fn did_you_mean(&self, kind: IdKind, id: &str) -> impl Future<Output = Result<String, Self::Error>> + Send;
}
