//! Which files and rows a scan's filters leave to be read.

use std::ops::Range;

use callgauge_model::TraceId;
use callgauge_store::{JointSnapshot, TableFile};
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::teams;
use crate::tables::HEX;

pub const RUN_TIME: &str = "run_time";
/// The range of all times. Times are in microseconds here, as in the tables.
pub const ALWAYS: Range<i64> = i64::MIN..i64::MAX;

/// The files that may hold rows which pass all `filters`. Rows that cannot pass may be marked as deleted.
pub async fn files(snapshot: &JointSnapshot, table: &str, filters: &[Expr]) -> Result<Vec<TableFile>> {
    let mut files = match filters.iter().find_map(trace) {
        Some(trace) => {
            snapshot.files_of_trace(table, trace).await.map_err(|error| DataFusionError::External(error.into()))?
        }
        None => snapshot.files(table),
    };
    files
        .retain(|file| filters.iter().all(|filter| may_pass(filter, &times_of(file)) && teams::may_pass(filter, file)));
    Ok(files)
}

/// When the file's runs started.
pub fn times_of(file: &TableFile) -> Range<i64> {
    file.run_times.map_or(ALWAYS, |(first, last)| first.0.div_euclid(1000)..last.0.div_euclid(1000) + 1)
}

pub fn both(one: Range<i64>, other: Range<i64>) -> Range<i64> {
    one.start.max(other.start)..one.end.min(other.end)
}

fn may_pass(filter: &Expr, times: &Range<i64>) -> bool {
    split_binary(filter, Operator::Or).into_iter().any(|choice| match choice {
        Expr::InList(InList { expr, list, negated: false }) if is_column(expr, RUN_TIME) => {
            list.iter().any(|time| micros(time).is_none_or(|time| times.contains(&time)))
        }
        _ => run_times(choice).is_none_or(|wanted| !both(wanted, times.clone()).is_empty()),
    })
}

/// Exactly the times that pass, if the filter compares `run_time` with a constant.
pub fn run_times(filter: &Expr) -> Option<Range<i64>> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { return None };
    let time = micros(right).filter(|_| is_column(left, RUN_TIME))?;
    let next = time.saturating_add(1);
    match op {
        Operator::Eq => Some(time..next),
        Operator::GtEq => Some(time..ALWAYS.end),
        Operator::Gt => Some(next..ALWAYS.end),
        Operator::Lt => Some(ALWAYS.start..time),
        Operator::LtEq => Some(ALWAYS.start..next),
        _ => None,
    }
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

fn micros(expr: &Expr) -> Option<i64> {
    match expr.as_literal()? {
        ScalarValue::TimestampMicrosecond(micros, _) => *micros,
        _ => None,
    }
}
