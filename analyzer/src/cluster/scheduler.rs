//! Ballista's scheduler. It has one port, and reads no store.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::utils::default_config_producer;
use ballista_scheduler::cluster::memory::{InMemoryClusterState, InMemoryJobState};
use ballista_scheduler::cluster::{BallistaCluster, ClusterState};
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion::common::exec_err;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::net::TcpListener;

use super::{MESSAGE_BYTES, closed_runtime, session};
use crate::{Error, Result};

/// An executor that has been silent for `patience` is lost, and its work is given to the others.
pub async fn run_scheduler(listener: TcpListener, patience: Duration) -> Result<()> {
    let config = SchedulerConfig {
        // Executors ask for work, so they need no port for it, and find a restarted scheduler by themselves.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        executor_timeout_seconds: patience.as_secs(),
        no_executors_grace_period_seconds: patience.as_secs(),
        expire_dead_executor_interval_seconds: 1,
        // A job holds its tickets.
        finished_job_state_clean_up_interval_seconds: 600,
        grpc_server_max_decoding_message_size: MESSAGE_BYTES,
        grpc_server_max_encoding_message_size: MESSAGE_BYTES,
        ..SchedulerConfig::default()
    };
    let (executors, runtime) = (Arc::new(InMemoryClusterState::default()), closed_runtime().build_arc()?);
    let known = executors.clone();
    // Ballista would let such a query wait for ever.
    let admit = move |config: SessionConfig| match known.executor_heartbeats().is_empty() {
        true => exec_err!("it has no executor; start one with `callgauge cluster executor`"),
        false => session(config, runtime.clone()),
    };
    let jobs = InMemoryJobState::new(&config.scheduler_id, Arc::new(admit), Arc::new(default_config_producer));
    let cluster = BallistaCluster::new(executors, Arc::new(jobs));
    let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, Arc::new(config)).await;
    start_grpc_service_with_listener(listener, scheduler.map_err(Error::failed)?).await.map_err(Error::failed)
}
