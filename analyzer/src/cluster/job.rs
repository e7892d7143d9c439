//! A part of a plan that the cluster runs, standing in for that part in the rest of the plan.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::UnKnownColumn;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::{TryStreamExt, stream};

use super::{Address, Plan};

/// Has the order and the partitions of `plan`, though a job's rows arrive as one stream.
pub fn of(mut plan: Plan, scheduler: &Address) -> Result<Plan> {
    let (schema, order, parts) = (plan.schema(), plan.output_ordering().cloned(), plan.output_partitioning().clone());
    let count = parts.partition_count();
    if let Some(order) = order.clone().filter(|_| count > 1) {
        plan = Arc::new(SortPreservingMergeExec::new(order, plan));
    }
    let job = Arc::new(Job { scheduler: scheduler.clone(), schema: schema.clone(), plan });
    let rows = Arc::new(StreamingTableExec::try_new(schema, vec![job], None, order, false, None)?);
    let is_dropped = |key: &PhysicalExprRef| key.exists(|part| Ok(part.is::<UnKnownColumn>())).unwrap_or(true);
    Ok(match &parts {
        _ if count == 1 => rows,
        Partitioning::Hash(keys, _) if !keys.iter().any(is_dropped) => Arc::new(RepartitionExec::try_new(rows, parts)?),
        _ => Arc::new(RepartitionExec::try_new(rows, Partitioning::RoundRobinBatch(count))?),
    })
}

#[derive(Debug)]
struct Job {
    scheduler: Address,
    schema: SchemaRef,
    plan: Plan,
}

impl PartitionStream for Job {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (url, plan, scheduler) = (self.scheduler.to_string(), self.plan.clone(), self.scheduler.clone());
        let submit = async move {
            let (config, codec) = (context.session_config().clone(), BallistaPhysicalExtensionCodec::default());
            let (settings, session) = (config.ballista_config(), context.session_id());
            execute_physical_plan::<PhysicalPlanNode>(url, &settings, plan, &codec, session, config).await
        };
        let batches = stream::once(submit).try_flatten().map_err(move |error| {
            let message = format!("on the cluster at {scheduler}: {}", cause(&error.message()));
            DataFusionError::from(std::io::Error::other(message))
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

/// Ballista passes errors on as their debugging text.
fn cause(message: &str) -> &str {
    if message.starts_with("tonic::transport::Error") {
        return "nothing answers there";
    }
    let status = message.split_once("message: \"").and_then(|(_, rest)| rest.split_once("\", metadata"));
    let message = status.map_or(message, |(text, _)| text);
    message.rsplit("xecution error: ").next().unwrap_or(message).trim()
}
