//! What keeps teams apart in one table: the column `team`, and run keys that differ between stores.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use callgauge_store::TableFile;
use datafusion::common::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_expr::expressions::{binary, col};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use crate::tables::TEAM;

/// The columns that hold a run's key.
pub const RUN_KEYS: [&str; 2] = ["run_key", "_shared_run"];
/// The column in which a scan gives each file's [`key_offset`].
pub const KEY_OFFSET: &str = "_key_offset";

/// What must be added to the run keys in a file, so that they differ from those of every other store.
///
/// A stored key has its segment's number in the upper 32 bits, and its position in the segment in the lowest 24. The
/// place of its store goes between them.
pub fn key_offset(file: &TableFile) -> i64 {
    i64::from(file.place) << 24
}

pub fn team_field(text: &DataType) -> FieldRef {
    Arc::new(Field::new(TEAM, text.clone(), true))
}

/// Adds the last column of `scan`, which is [`KEY_OFFSET`], to its run keys, and leaves it out.
pub fn with_keys_apart(scan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = scan.schema();
    let column = |name: &String| {
        let mut value = col(name, &schema)?;
        if RUN_KEYS.contains(&name.as_str()) {
            value = binary(value, Operator::Plus, col(KEY_OFFSET, &schema)?, &schema)?;
        }
        Ok((value, name.clone()))
    };
    let names = schema.fields().iter().map(|field| field.name()).filter(|name| *name != KEY_OFFSET);
    Ok(Arc::new(ProjectionExec::try_new(names.map(column).collect::<Result<Vec<_>>>()?, scan)?))
}

/// Whether a row of this file may pass the filter, going by its team alone.
pub fn may_pass(filter: &Expr, file: &TableFile) -> bool {
    let is_team = |expr: &Expr| expr.try_as_col().is_some_and(|column| column.name == TEAM);
    let may_equal = |expr: &Expr| {
        let name = expr.as_literal().and_then(|value| value.try_as_str());
        name.is_none_or(|name| name == file.team.as_deref())
    };
    split_binary(filter, Operator::Or).into_iter().any(|choice| match choice {
        Expr::InList(InList { expr, list, negated: false }) if is_team(expr) => list.iter().any(may_equal),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_team(left) => may_equal(right),
        _ => true,
    })
}
