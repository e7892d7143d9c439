//! A short way to plan the analyzer's simple queries on roll-ups.
//!
//! A report asks some thirty of them, and each reads little. DataFusion's full set of rules would cost more than they do.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Distinct, LogicalPlan};
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::replace_distinct_aggregate::ReplaceDistinctWithAggregate;
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;
use datafusion::physical_optimizer::combine_partial_final_agg::CombinePartialFinalAggregate;
use datafusion::prelude::SessionConfig;

use crate::roll_ups::PERIOD;

/// Plans for one partition, which needs no rule to be right. The scan of a roll-up spreads its files over the threads.
pub fn short(runtime: Arc<RuntimeEnv>) -> SessionState {
    let mut config = SessionConfig::new().with_target_partitions(1).with_create_default_catalog_and_schema(false);
    config.options_mut().optimizer.max_passes = 1;
    let mut state = SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(runtime)
        .with_optimizer_rules(vec![
            Arc::new(SimplifyExpressions::new()),
            Arc::new(ReplaceDistinctWithAggregate::new()),
            Arc::new(PushDownFilter::new()),
            Arc::new(OptimizeProjections::new()),
        ])
        .with_physical_optimizer_rules(vec![Arc::new(CombinePartialFinalAggregate::new())])
        .build();
    // This gives `now()` its value.
    state.mark_start_execution();
    state
}

/// Whether a query only filters, groups and sorts one roll-up.
pub fn is_simple(query: &LogicalPlan) -> bool {
    use LogicalPlan::{Aggregate, Filter, Limit, Projection, Sort, SubqueryAlias, TableScan};
    let check = |node: &LogicalPlan| {
        let is_simple = match node {
            TableScan(scan) => scan.source.schema().fields().find(PERIOD).is_some(),
            Projection(_) | Filter(_) | Aggregate(_) | Sort(_) | Limit(_) | SubqueryAlias(_) => true,
            other => matches!(other, LogicalPlan::Distinct(Distinct::All(_))),
        };
        Ok(if is_simple { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    };
    matches!(query.apply_with_subqueries(check), Ok(TreeNodeRecursion::Continue))
}
