//! Queries on Apache DataFusion Ballista.
//!
//! The process that asks takes the snapshot and makes the physical plan, so the scheduler needs no store, and no
//! executor can see another state of it. Each file in the plan carries a [`Ticket`](callgauge_store::Ticket), from
//! which an executor restores the deletion vector and the checked reads that a serialised plan loses.

mod client;
mod executor;
mod job;
mod scans;
mod scheduler;

use std::str::FromStr;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{Expr, SessionConfig};
use object_store::memory::InMemory;
use url::Url;

pub use executor::Executor;
pub use scheduler::run_scheduler;

use crate::Error;
use crate::engine::scan::OnlyStore;
use crate::tables::spans;

type Plan = Arc<dyn ExecutionPlan>;

const SCHEDULER_PORT: u16 = 50050;
/// Well above what tickets may take, since one message can hold the tasks of several queries.
const MESSAGE_BYTES: u32 = i32::MAX as u32;

/// Where a scheduler listens.
#[derive(Clone, Debug)]
pub struct Address {
    host: String,
    port: u16,
}

impl FromStr for Address {
    type Err = Error;

    /// `df://` is how Ballista's own clients write it.
    fn from_str(text: &str) -> Result<Self, Error> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let is_plain = ["http", "df"].iter().any(|plain| scheme.eq_ignore_ascii_case(plain));
        // Under a scheme that it knows, `Url` would drop port 80.
        let url = Url::parse(&format!("df://{rest}")).ok().filter(|_| is_plain);
        url.and_then(|url| Some(Self { host: url.host_str()?.into(), port: url.port().unwrap_or(SCHEDULER_PORT) }))
            .ok_or_else(|| Error::parameter("the scheduler", "expected http://HOST:PORT"))
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "http://{}:{}", self.host, self.port)
    }
}

/// Reaches no file: a scan gets its own store from its tickets.
fn closed_runtime() -> RuntimeEnvBuilder {
    RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(OnlyStore(Arc::new(InMemory::new()))))
}

/// Knows every function that a plan can name, but for those that need the hash key.
fn session(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> Result<SessionState> {
    let mut state =
        SessionStateBuilder::new_with_default_features().with_config(config).with_runtime_env(runtime).build();
    for (_, column) in spans::columns() {
        column.apply(|part| {
            if let Expr::ScalarFunction(call) = part {
                state.register_udf(call.func.clone())?;
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(state)
}
