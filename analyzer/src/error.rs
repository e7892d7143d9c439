//! What can go wrong with a question, in a line that says whose fault it is.

use datafusion::common::{DataFusionError, SchemaError};
use itertools::Itertools;

use crate::tables::public_tables;
use crate::{RunName, did_you_mean};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in a query or in a condition.
    #[error("{0}")]
    Sql(String),
    #[error("{name}: {problem}")]
    Parameter { name: String, problem: String },
    /// An id that names nothing.
    #[error("{0}")]
    NotFound(String),
    /// An id that fits several runs. `candidates` are the first few, and `more` says that there are others.
    #[error("several runs match `{id}`: {}{}", .candidates.iter().join(", "), if *.more { " and more" } else { "" })]
    Ambiguous { id: String, candidates: Vec<RunName>, more: bool },
    #[error("the query {0}")]
    Limit(String),
    #[error(transparent)]
    Store(#[from] callgauge_store::Error),
    #[error("cannot write the result")]
    Output(#[source] std::io::Error),
    #[error("the query failed: {0}")]
    Failed(String),
}

impl Error {
    /// Whether asking differently would help.
    pub fn is_callers_fault(&self) -> bool {
        matches!(
            self,
            Self::Sql(_) | Self::Parameter { .. } | Self::NotFound(_) | Self::Ambiguous { .. } | Self::Limit(_)
        )
    }

    pub fn parameter(name: &str, problem: impl ToString) -> Self {
        Self::Parameter { name: name.into(), problem: problem.to_string() }
    }

    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        use DataFusionError as Cause;
        use arrow::error::ArrowError;

        let mut causes =
            std::iter::successors(Some(&error as &(dyn std::error::Error + 'static)), |cause| cause.source());
        if let Some(fault) = causes.find_map(|cause| cause.downcast_ref::<callgauge_store::Error>()) {
            return Self::Store(fault.clone());
        }
        let root = error.iter().next().unwrap_or(&error).find_root();
        match root {
            Cause::ParquetError(_) | Cause::ObjectStore(_) | Cause::IoError(_) | Cause::ExecutionJoin(_) => {
                // A footer's reader flattens the store's error, which says all, into a chain of prefixes.
                Self::failed(root.message().rsplit("Generic store error: ").next().unwrap_or_default())
            }
            Cause::ArrowError(cause, _) => match **cause {
                ArrowError::ParquetError(_) | ArrowError::ExternalError(_) | ArrowError::IoError(..) => {
                    Self::failed(cause)
                }
                _ => Self::Sql(shorten(&cause.to_string())),
            },
            Cause::ResourcesExhausted(_) => Self::Limit("needs more memory than it may use".into()),
            Cause::SQL(cause, _) => Self::Sql(shorten(cause.to_string().trim_start_matches("sql parser error: "))),
            Cause::SchemaError(cause, _) => Self::Sql(match &**cause {
                SchemaError::FieldNotFound { field, valid_fields } => {
                    let names = valid_fields.iter().map(|column| column.name.as_str());
                    format!("there is no column `{}`{}", field.name, did_you_mean(&field.name, names))
                }
                other => shorten(&other.to_string()),
            }),
            _ => Self::Sql(explain(&root.message())),
        }
    }
}

fn explain(message: &str) -> String {
    if let Some(table) = message.strip_prefix("table '").and_then(|rest| rest.strip_suffix("' not found")) {
        let tables = public_tables().iter().map(|(name, ..)| *name).join(", ");
        return format!(
            "there is no table `{}`; the tables are {tables}",
            table.trim_start_matches("datafusion.public.")
        );
    }
    if ["DDL not supported", "DML not supported", "Statement not supported"]
        .iter()
        .any(|kind| message.starts_with(kind))
    {
        return "callgauge's SQL only reads its own tables: it changes nothing, and opens no file".into();
    }
    if message.starts_with("Invalid function 'hash_of'") {
        return "hash_of needs the hash key, so only `callgauge sql` has it".into();
    }
    match message.split_once(" failed to match any signature") {
        Some((function, _)) => {
            format!("{} does not take arguments of these types", function.trim_start_matches("Internal error: "))
        }
        None => shorten(message),
    }
}

/// DataFusion goes on to list candidates, or to ask for a bug report.
fn shorten(message: &str) -> String {
    let lines = message.lines().take(2).filter(|line| !line.contains("bug in DataFusion") && !line.starts_with('\t'));
    crate::text::shortened(&lines.map(str::trim).join(" "), 300).into()
}
