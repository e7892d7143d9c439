//! Refuses a stranger's query if it could make huge values.
//!
//! DataFusion's memory limit covers what operators keep, and not what expressions compute for a batch of rows. So the
//! size of each value is estimated from the plan, before anything runs, and what has no known growth is refused.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator};

/// What a stored text or a number counts as, in bytes.
const PLAIN: usize = 32;
/// The most that a query's values may exceed that by, all together, in one row.
const MOST_BYTES: usize = 32 << 10;
/// A `WITH` query counts each time that it is used.
const MOST_STEPS: usize = 5000;

/// Functions that give about as much as their largest argument. Those that give a number, a time or a truth need no list.
const CHOOSING: &str = "array_distinct array_element array_slice array_sort btrim coalesce first_value get_field \
    greatest initcap lag last_value lead least left lower ltrim map_extract map_keys map_values max min nth_value \
    nullif nvl nvl2 reverse right rtrim split_part substr substr_index translate upper \
    attributes_of dialect_of hex role_of";
/// Those that give about as much as all their arguments together.
const JOINING: &str =
    "array_append array_concat array_prepend arrow_typeof chr concat make_array named_struct overlay struct to_hex";
/// Those that may repeat one argument for each piece of another.
const MULTIPLYING: &str = "array_to_string concat_ws regexp_match regexp_replace replace string_to_array to_char";

pub fn check(plan: &LogicalPlan) -> Result<()> {
    Estimate::default().largest_in(plan).map(drop)
}

#[derive(Default)]
struct Estimate {
    steps: usize,
    excess: usize,
    /// Of all values so far, which is what a subquery may refer to.
    largest: usize,
}

impl Estimate {
    fn largest_in(&mut self, plan: &LogicalPlan) -> Result<usize> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return plan_err!("the query has more than {MOST_STEPS} steps");
        }
        if let LogicalPlan::RecursiveQuery(_) = plan {
            return refuse("WITH RECURSIVE");
        }
        let mut input = PLAIN;
        for plan in plan.inputs() {
            input = input.max(self.largest_in(plan)?);
        }
        plan.apply_subqueries(|subquery| {
            input = input.max(self.largest_in(subquery)?);
            Ok(TreeNodeRecursion::Continue)
        })?;
        let (schema, mut largest) = (merge_schema(&plan.inputs()), input);
        plan.apply_expressions(|expr| {
            let size = self.size(expr, &schema, input)?;
            largest = largest.max(self.spend(size)?);
            Ok(TreeNodeRecursion::Continue)
        })?;
        self.largest = self.largest.max(largest);
        Ok(largest)
    }

    /// Any column of text is taken to be as large as `input`.
    fn size(&mut self, expr: &Expr, schema: &DFSchema, input: usize) -> Result<usize> {
        let mut parts = Vec::new();
        expr.apply_children(|part| {
            parts.push(self.size(part, schema, input)?);
            Ok(TreeNodeRecursion::Continue)
        })?;
        parts.sort_unstable();
        let (sum, largest) = (parts.iter().sum(), parts.last().copied().unwrap_or_default());
        let is = |test: fn(&DataType) -> bool| expr.get_type(schema).is_ok_and(|gives| test(&gives));
        let is_small = || is(|gives| gives.is_primitive() || matches!(gives, DataType::Boolean | DataType::Null));
        let function = match expr {
            Expr::ScalarFunction(call) => call.name(),
            Expr::AggregateFunction(call) => call.func.name(),
            Expr::WindowFunction(call) => call.fun.name(),
            Expr::BinaryExpr(BinaryExpr { op: Operator::StringConcat, .. }) => return self.spend(sum),
            Expr::BinaryExpr(_) => return Ok(PLAIN),
            Expr::Alias(_) | Expr::GroupingSet(_) | Expr::Unnest(_) => return Ok(largest),
            _ if is_small() => return Ok(PLAIN),
            Expr::Literal(value, _) => return Ok((value.size() - size_of_val(value)).max(1)),
            Expr::Column(_) | Expr::ScalarSubquery(_) => return Ok(input),
            Expr::OuterReferenceColumn(..) => return Ok(self.largest.max(PLAIN)),
            Expr::Case(_) | Expr::Cast(_) | Expr::TryCast(_) if !is(is_sized_by_its_type) => {
                return self.spend(largest);
            }
            _ => return refuse("an expression of this kind"),
        };
        let is_in = |list: &str| list.split_whitespace().any(|listed| listed == function);
        // A constant argument may be copied for each row.
        self.spend(largest)?;
        match () {
            () if is_small() => Ok(PLAIN),
            () if is_in(CHOOSING) => Ok(largest),
            () if is_in(JOINING) => self.spend(sum),
            () if is_in(MULTIPLYING) => self.spend(largest.saturating_mul(sum - largest + 1)),
            () => refuse(&format!("the function {function}")),
        }
    }

    /// Counts a value of this size, and gives the size back.
    fn spend(&mut self, size: usize) -> Result<usize> {
        self.excess = self.excess.saturating_add(size.saturating_sub(PLAIN));
        if self.excess > MOST_BYTES { refuse(&format!("making over {} KiB a row", MOST_BYTES >> 10)) } else { Ok(size) }
    }
}

/// Even a null takes the room of such a type.
fn is_sized_by_its_type(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(item) => is_sized_by_its_type(item.data_type()),
        other => other.is_nested(),
    }
}

fn refuse<T>(what: &str) -> Result<T> {
    plan_err!("{what} is not offered here, as it could use up the server's memory; `callgauge sql` has no such limit")
}
