//! The process that asks: it plans as for a local query, and hands parts of the plan to the scheduler.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::extension::SessionConfigExt;
use callgauge_store::{EVIDENCE, JointSnapshot};
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::SortMergeJoinExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlanProperties, ReplaceChildrenOptions};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::bytes::{physical_plan_from_bytes, physical_plan_to_bytes};

use super::{Address, MESSAGE_BYTES, Plan, closed_runtime, job, scans, session};
use crate::{Engine, Filter};

impl Engine {
    /// As [`Self::within`], with the files read by a cluster.
    pub async fn on_cluster(&self, scheduler: Address, filter: &Filter) -> crate::Result<Self> {
        let mut engine = self.shareable(filter).await?;
        let (state, snapshot) = (engine.session.state(), engine.snapshot().clone());
        // A task a segment: the work is split further as the store grows.
        let partitions = snapshot.files(EVIDENCE).len().clamp(4, 256);
        let config = (state.config().clone().upgrade_for_ballista())
            .with_target_partitions(partitions)
            .with_ballista_grpc_client_max_message_size(MESSAGE_BYTES as usize)
            .with_create_default_catalog_and_schema(false);
        let executor = session(SessionConfig::new(), closed_runtime().build_arc()?)?.task_ctx();
        let planner = Arc::new(Planner { scheduler, snapshot, executor });
        let state = SessionStateBuilder::new_from_existing(state).with_config(config).with_query_planner(planner);
        engine.session = SessionContext::new_with_state(state.build());
        Ok(engine)
    }
}

struct Planner {
    scheduler: Address,
    snapshot: JointSnapshot,
    /// What an executor knows.
    executor: Arc<TaskContext>,
}

impl fmt::Debug for Planner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scheduler.fmt(f)
    }
}

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(&self, query: &LogicalPlan, session: &dyn Session) -> Result<Plan> {
        self.share_out(DefaultPhysicalPlanner::default().create_physical_plan(query, session).await?)
    }
}

impl Planner {
    /// Makes a job of each largest part that can be one. What stands above those parts runs here.
    fn share_out(&self, plan: Plan) -> Result<Plan> {
        let arrives = || physical_plan_from_bytes(&physical_plan_to_bytes(plan.clone())?, &self.executor);
        if !plan.exists(|node| Ok(!is_shared_rightly(node)))? && arrives().is_ok() {
            return scans::pack(plan.clone(), &self.snapshot)?.map_or(Ok(plan), |plan| job::of(plan, &self.scheduler));
        }
        self.run_here(plan)
    }

    fn run_here(&self, plan: Plan) -> Result<Plan> {
        // A window asks its input which columns are constant, and a job cannot say.
        let is_window = plan.is::<WindowAggExec>() || plan.is::<BoundedWindowAggExec>();
        let place = if is_window { Self::run_here } else { Self::share_out };
        let children = plan.children().into_iter().map(|child| place(self, child.clone()));
        match children.collect::<Result<Vec<_>>>()? {
            children if children.is_empty() => Ok(plan),
            children => plan.replace_children(children, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep)),
        }
    }
}

/// Only what is known to give a local query's rows. In Ballista 55 a window loses its `IGNORE NULLS`, a union can hang
/// its job, and each task of a nested-loop join sees only a share of the rows that might match.
fn is_shared_rightly(node: &Plan) -> bool {
    node.is::<DataSourceExec>()
        || node.is::<FilterExec>()
        || node.is::<ProjectionExec>()
        || node.is::<UnnestExec>()
        || node.is::<AggregateExec>()
        || node.is::<SortMergeJoinExec>()
        || node.is::<SortExec>()
        || node.is::<SortPreservingMergeExec>()
        || node.is::<LocalLimitExec>()
        || node.is::<GlobalLimitExec>()
        || node.is::<CoalescePartitionsExec>()
        || node.is::<CooperativeExec>()
        // A shuffle promises no order.
        || (node.is::<RepartitionExec>() && node.output_ordering().is_none())
}
