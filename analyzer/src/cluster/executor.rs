//! Ballista's executor, reading the stores that it was started on and no others.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ballista_core::JobId;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::error::BallistaError;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use callgauge_store::Stores;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;

use super::{Address, MESSAGE_BYTES, closed_runtime, scans, session};
use crate::{Error, Result};

pub struct Executor {
    pub stores: Stores,
    pub scheduler: Address,
    /// Its one port, from which other executors and the process that asks fetch results.
    pub listen: SocketAddr,
    /// The host by which they reach it. By default that of `listen`, or else the one that the scheduler sees.
    pub advertise: Option<String>,
    /// For results between stages. It must be the executor's alone.
    pub folder: String,
}

impl Executor {
    /// Runs until SIGINT or SIGTERM.
    pub async fn run(self) -> Result<()> {
        let Self { stores, scheduler, listen, advertise, folder } = self;
        let runtime = closed_runtime().with_temp_file_path(&folder).build_arc()?;
        let functions = BallistaFunctionRegistry::from(&session(SessionConfig::new(), runtime.clone())?);
        let host = match listen.ip() {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("[{address}]"),
        };
        let config = ExecutorProcessConfig {
            external_host: advertise.or_else(|| (!listen.ip().is_unspecified()).then(|| host.clone())),
            bind_host: host,
            port: listen.port(),
            scheduler_host: scheduler.host.clone(),
            scheduler_port: scheduler.port,
            task_scheduling_policy: TaskSchedulingPolicy::PullStaged,
            work_dir: Some(folder),
            grpc_max_decoding_message_size: MESSAGE_BYTES,
            grpc_max_encoding_message_size: MESSAGE_BYTES,
            override_function_registry: Some(Arc::new(functions)),
            override_execution_engine: Some(Arc::new(Unpacking { stores, runtime: runtime.clone() })),
            override_runtime_producer: Some(Arc::new(move |_| Ok(runtime.clone()))),
            ..ExecutorProcessConfig::default()
        };
        start_executor_process(Arc::new(config)).await.map_err(|error| match error {
            BallistaError::GrpcConnectionError(_) => {
                Error::parameter("--scheduler", format!("nothing answers at {scheduler}"))
            }
            other => Error::failed(other),
        })
    }
}

struct Unpacking {
    stores: Stores,
    runtime: Arc<RuntimeEnv>,
}

impl ExecutionEngine for Unpacking {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        folder: &str,
        config: &SessionConfig,
    ) -> datafusion::common::Result<Arc<dyn QueryStageExecutor>> {
        let plan = scans::unpack(plan, &self.stores, &self.runtime)?;
        DefaultExecutionEngine::new().create_query_stage_exec(job, stage, task, partitions, plan, folder, config)
    }
}
