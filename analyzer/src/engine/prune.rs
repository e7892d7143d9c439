//! Which files and rows a scan's filters leave to be read.

use std::ops::Range;

use callgauge_model::TraceId;
use callgauge_store::{EVIDENCE, JointSnapshot, TableFile};
use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::teams;
use super::times::{ALWAYS, Times};
use crate::tables::HEX;

/// The files that may hold rows which pass all `filters`. Rows that cannot pass may be marked as deleted.
pub async fn files(snapshot: &JointSnapshot, table: &str, filters: &[Expr]) -> Result<Vec<TableFile>> {
    let mut files = match filters.iter().find_map(trace) {
        Some(trace) => {
            snapshot.files_of_trace(table, trace).await.map_err(|error| DataFusionError::External(error.into()))?
        }
        None => snapshot.files(table),
    };
    let times = Times::passing_all(filters);
    files.retain(|file| {
        times.meets(&times_of(table, file)) && filters.iter().all(|filter| teams::may_pass(filter, file))
    });
    Ok(files)
}

/// The times that the file's rows may have as their `run_time`. That of a record is its own, which no manifest knows.
pub fn times_of(table: &str, file: &TableFile) -> Range<i64> {
    let known = file.run_times.filter(|_| table != EVIDENCE);
    known.map_or(ALWAYS, |(first, last)| first.0.div_euclid(1000)..last.0.div_euclid(1000) + 1)
}

/// The trace that the filter asks for, in a derived table or through `spans`.
fn trace(filter: &Expr) -> Option<TraceId> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = filter else { return None };
    let column = match &**left {
        Expr::ScalarFunction(function) if function.name() == HEX => function.args.first()?,
        column => column,
    };
    right.as_literal().filter(|_| is_column(column, "trace_id"))?.try_as_str()??.parse().ok()
}

fn is_column(expr: &Expr, name: &str) -> bool {
    expr.try_as_col().is_some_and(|column| column.name == name)
}
