//! The failures of a first few runs. They are too few for a rate, but each one is a fact that can be acted on.

use callgauge_model::ErrorClass;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::wording::quoted;
use crate::text::counted;
use crate::{Engine, Filter, Result};

const LISTED: usize = 5;

/// The calls of one tool that failed with one error.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct EarlyFailure {
    pub headline: String,
    /// The pattern that usually cures this class of error. It is null where the class does not tell.
    pub pattern: Option<&'static str>,
    /// That pattern's change.
    pub change: Option<&'static str>,
    /// A run that shows it.
    pub run_id: String,
}

#[derive(Deserialize)]
struct Row {
    tool: Option<String>,
    error_class: String,
    error_template: Option<String>,
    calls: u64,
    /// The calls whose arguments broke the tool's schema.
    against_schema: u64,
    unrecovered_runs: u64,
    example: String,
}

/// The failures that the most runs did not recover from come first. Injected faults are left out.
pub(super) async fn failures(engine: &Engine, filter: &Filter) -> Result<Vec<EarlyFailure>> {
    let sql = format!(
        "SELECT tool, error_class, error_template, count(*) AS calls,
            count(CASE WHEN validity = 'invalid' AND validity_basis = 'schema' THEN 1 END) AS against_schema,
            count(DISTINCT CASE WHEN NOT recovered THEN run_key END) AS unrecovered_runs,
            coalesce(min(CASE WHEN NOT recovered THEN run_id END), min(run_id)) AS example
        FROM calls WHERE outcome = 'error' AND NOT fault_injected AND {}
        GROUP BY tool, error_class, error_template
        ORDER BY unrecovered_runs DESC, calls DESC, tool, error_class, error_template LIMIT {LISTED}",
        filter.on_calls()
    );
    Ok(engine.rows(&sql).await?.into_iter().map(described).collect())
}

fn described(row: Row) -> EarlyFailure {
    let tool = row.tool.as_deref().unwrap_or("A tool with no name");
    let mut headline = format!("{tool} failed in {} ({})", counted(row.calls, "call"), row.error_class);
    if let Some(error) = row.error_template.as_deref().map(quoted).filter(|it| it.contains(char::is_alphabetic)) {
        headline += &format!(" with {error}");
    }
    if row.unrecovered_runs > 0 {
        headline += &format!(", and the next attempt did not fix it in {}", counted(row.unrecovered_runs, "run"));
    }
    let breaks_schema = row.against_schema * 2 > row.calls;
    let (pattern, change) = row.error_class.parse().ok().and_then(|class| usual_cure(class, breaks_schema)).unzip();
    EarlyFailure { headline, pattern, change, run_id: row.example }
}

/// A pattern, and its change in words that hold for any tool.
fn usual_cure(class: ErrorClass, breaks_schema: bool) -> Option<(&'static str, &'static str)> {
    match class {
        ErrorClass::InvalidArguments if breaks_schema => {
            Some(("tighten-schema", "Turn on the provider's strict mode, so that the model keeps to the schema."))
        }
        ErrorClass::InvalidArguments => {
            Some(("tighten-schema", "Make the schema say what the tool's code accepts: names, formats and values."))
        }
        ErrorClass::BusinessRule => Some(("state-business-rules", "State the rule in the tool's description.")),
        ErrorClass::Timeout | ErrorClass::RateLimited | ErrorClass::Unavailable => Some((
            "retry-in-the-tool",
            "Retry inside the tool, with backoff, and with an idempotency key if it changes anything.",
        )),
        ErrorClass::Internal => {
            Some(("repair-the-tool", "Fix the tool, or the service that it depends on. No better call can help."))
        }
        _ => None,
    }
}
