//! A set of times, and the filters on `run_time` that are one.

use std::ops::Range;

use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::scalar::ScalarValue;
use itertools::Itertools;

use crate::roll_ups::RUN_TIME;

/// The range of all times. Times are in microseconds here, as in the tables.
pub const ALWAYS: Range<i64> = i64::MIN..i64::MAX;

/// Ranges that are in order and apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Times(Vec<Range<i64>>);

impl Times {
    pub fn new(ranges: impl IntoIterator<Item = Range<i64>>) -> Self {
        let ranges = ranges.into_iter().filter(|range| !range.is_empty()).sorted_by_key(|range| range.start);
        let joined = ranges.coalesce(|one, next| match next.start <= one.end {
            true => Ok(one.start..one.end.max(next.end)),
            false => Err((one, next)),
        });
        Self(joined.collect())
    }

    /// Exactly the times that pass, if the filter only compares `run_time` with constants.
    pub fn passing(filter: &Expr) -> Option<Self> {
        let is_run_time = |expr: &Expr| expr.try_as_col().is_some_and(|column| column.name == RUN_TIME);
        match filter {
            Expr::InList(InList { expr, list, negated: false }) if is_run_time(expr) => {
                Some(Self::new(list.iter().map(instant).collect::<Option<Vec<_>>>()?))
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                Some(Self::new([Self::passing(left)?.0, Self::passing(right)?.0].concat()))
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_run_time(left) => {
                let at = instant(right)?;
                Some(Self::new([match op {
                    Operator::Eq => at,
                    Operator::GtEq => at.start..ALWAYS.end,
                    Operator::Gt => at.end..ALWAYS.end,
                    Operator::Lt => ALWAYS.start..at.start,
                    Operator::LtEq => ALWAYS.start..at.end,
                    _ => return None,
                }]))
            }
            _ => None,
        }
    }

    /// The times that pass all those `filters` that are sets of times.
    pub fn passing_all(filters: &[Expr]) -> Self {
        filters.iter().filter_map(Self::passing).fold(Self::new([ALWAYS]), |all, one| all.and(&one))
    }

    pub fn and(&self, other: &Self) -> Self {
        let both = |(one, other): (&Range<i64>, &Range<i64>)| one.start.max(other.start)..one.end.min(other.end);
        Self::new(self.0.iter().cartesian_product(&other.0).map(both))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The range from its first time to its last.
    pub fn extent(&self) -> Option<Range<i64>> {
        Some(self.0.first()?.start..self.0.last()?.end)
    }

    pub fn contains(&self, time: i64) -> bool {
        self.ending_after(time).is_some_and(|range| range.start <= time)
    }

    /// Whether it has all of a range.
    pub fn covers(&self, times: &Range<i64>) -> bool {
        self.ending_after(times.start).is_some_and(|range| range.start <= times.start && times.end <= range.end)
    }

    /// Whether it has any of a range.
    pub fn meets(&self, times: &Range<i64>) -> bool {
        self.ending_after(times.start).is_some_and(|range| range.start < times.end)
    }

    fn ending_after(&self, time: i64) -> Option<&Range<i64>> {
        self.0.get(self.0.partition_point(|range| range.end <= time))
    }
}

fn instant(expr: &Expr) -> Option<Range<i64>> {
    match expr.as_literal()? {
        ScalarValue::TimestampMicrosecond(Some(micros), _) => Some(*micros..micros.saturating_add(1)),
        _ => None,
    }
}
