//! The failures and pauses that the records of one call report.

use callgauge_model::{Basis, Completeness, ErrorClass, Evidence, Failure, Returned, Source, Status};

use crate::assemble::executions::Executed;

#[derive(Default)]
pub struct Reports<'a> {
    /// Every failure that may explain the call, also those that do not decide its outcome.
    pub failures: Vec<&'a Failure>,
    pub failed: bool,
    pub paused: bool,
}

impl<'a> Reports<'a> {
    pub fn of(executed: Option<&Executed<'a>>, told: Option<&'a Returned>) -> Self {
        let mut reports = Self::default();
        if let Some(executed) = executed {
            // Of the spans inside, only the last try decides. An event sums up the whole call.
            let inner = || executed.inner.iter().copied().filter(|record| record.facts.execution.is_some());
            let last_of = |source| inner().rfind(|record| record.source == source);
            for record in [Some(executed.record), last_of(Source::Span), last_of(Source::Log)].into_iter().flatten() {
                reports.failed |= failures_of(record).next().is_some();
                reports.paused |=
                    record.facts.paused || record.facts.execution.as_ref().is_some_and(|part| part.result.paused);
            }
            reports.failures.extend(executed.records().flat_map(failures_of));
        }
        // An exit code of 0 outranks the wording of what the program printed.
        let succeeded = executed.is_some_and(|executed| executed.parts().any(|part| part.succeeded));
        if let Some(reply) = told.filter(|_| reports.failed || !succeeded) {
            reports.failures.extend(reply.failure.as_deref());
            reports.failed |= reply.failure.is_some();
            reports.paused |= reply.paused;
        }
        reports
    }

    /// Whether a failure may be due to the arguments.
    pub fn may_blame_arguments(&self) -> bool {
        use ErrorClass::*;
        self.failures.iter().any(|it| matches!(it.class, InvalidArguments | BusinessRule | NotFound | Internal | Other))
    }

    /// The failure that explains the call best. An outer layer may say only that it gave up, so a failure that the
    /// schema confirms wins.
    pub fn most_telling(&self, breaks_schema: bool) -> Option<&'a Failure> {
        self.failures.iter().copied().rev().max_by_key(|failure| {
            let is_confirmed = failure.class == ErrorClass::InvalidArguments && breaks_schema;
            let class = (failure.class.names_a_cause(), failure.class != ErrorClass::Other);
            (failure.basis == Basis::UserRule, is_confirmed, class, failure.basis, failure.template.is_some())
        })
    }
}

fn failures_of(record: &Evidence) -> impl Iterator<Item = &Failure> {
    let result = record.facts.execution.as_ref().map(|part| &part.result);
    let returned_data = result.is_some_and(|result| {
        result.hash.is_some() && result.failure.is_none() && result.completeness != Completeness::Empty
    });
    // A tool that records an exception, says OK and returns data has handled it.
    let own = record.facts.failure.as_deref().filter(|_| !(record.status == Status::Ok && returned_data));
    own.into_iter().chain(result.and_then(|result| result.failure.as_deref()))
}
