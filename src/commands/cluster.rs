//! `callgauge cluster` and `--cluster`. A build without the feature has the same options, and says how to get it.

use std::net::SocketAddr;
use std::process::ExitCode;

use callgauge_analyzer::{Engine, Filter};

use crate::context::Context;

/// Run the scheduler or an executor of a cluster, for `sql --cluster` and `report --cluster`
///
/// Their ports have no authentication and no encryption: whoever reaches one can read the store.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge cluster scheduler
  callgauge cluster executor --data s3://traces/agents
  callgauge report --data s3://traces/agents --cluster http://127.0.0.1:50050")]
pub struct Args {
    #[command(subcommand)]
    role: Role,
}

#[derive(clap::Subcommand)]
enum Role {
    /// Share queries out among the executors
    #[command(after_help = "Example:\n  callgauge cluster scheduler --listen 10.0.0.5:50050")]
    Scheduler {
        #[arg(long, default_value = "127.0.0.1:50050", value_name = "ADDRESS")]
        listen: SocketAddr,
        /// After how many seconds of silence an executor is lost; a busy one reports every 5
        #[arg(long, default_value_t = 30, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(10..=3600))]
        executor_timeout: u64,
    },
    /// Work on queries, reading the store that --data names
    #[command(
        after_help = "Example:\n  callgauge cluster executor --scheduler http://10.0.0.5:50050 --listen 10.0.0.6:50051"
    )]
    Executor {
        #[arg(long, default_value = "http://127.0.0.1:50050", value_name = "URL")]
        scheduler: String,
        /// Where results are fetched from; port 0 takes a free one
        #[arg(long, default_value = "127.0.0.1:0", value_name = "ADDRESS")]
        listen: SocketAddr,
        /// The host by which others reach it, if not that of --listen
        #[arg(long, value_name = "HOST")]
        advertise: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Placement {
    /// Run on the cluster of this scheduler, such as http://127.0.0.1:50050
    #[arg(long, value_name = "URL")]
    cluster: Option<String>,
}

impl Placement {
    /// Gives an engine that runs on the cluster, if one was named. The analysts' tables hold only what `filter` picks.
    pub async fn place(&self, engine: Engine, filter: &Filter) -> anyhow::Result<Engine> {
        match &self.cluster {
            Some(scheduler) => ballista::place(engine, scheduler, filter).await,
            None => Ok(engine.within(filter).await?),
        }
    }
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    ballista::run(args.role, context).await.map(|()| ExitCode::SUCCESS)
}

#[cfg(feature = "cluster")]
mod ballista {
    use std::time::Duration;

    use anyhow::Context as _;
    use callgauge_analyzer::cluster::{Executor, run_scheduler};
    use tokio::net::TcpListener;

    use super::*;
    use crate::terminal;

    pub async fn place(engine: Engine, scheduler: &str, filter: &Filter) -> anyhow::Result<Engine> {
        Ok(engine.on_cluster(scheduler.parse()?, filter).await?)
    }

    pub async fn run(role: Role, context: Context) -> anyhow::Result<()> {
        match role {
            Role::Scheduler { listen, executor_timeout } => {
                Ok(run_scheduler(bind("Scheduler", listen).await?, Duration::from_secs(executor_timeout)).await?)
            }
            Role::Executor { scheduler, listen, advertise } => {
                let (stores, scheduler) = (context.stores()?, scheduler.parse()?);
                let scratch = private_folder().context("cannot make a temporary folder")?;
                let folder = scratch.path().to_str().context("the temporary folder's name is not UTF-8")?.to_owned();
                // Ballista binds the address again. Binding it here resolves port 0, and reports a port that is taken.
                let listen = bind("Executor", listen).await?.local_addr()?;
                Ok(Executor { stores, scheduler, listen, advertise, folder }.run().await?)
            }
        }
    }

    async fn bind(role: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        if !address.ip().is_loopback() {
            terminal::note("This port has no authentication: whoever reaches it can read the store.");
        }
        terminal::note(format_args!("{role} http://{}", listener.local_addr()?));
        Ok(listener)
    }

    fn private_folder() -> std::io::Result<tempfile::TempDir> {
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        folder.prefix("callgauge-executor-").tempdir()
    }
}

#[cfg(not(feature = "cluster"))]
mod ballista {
    use super::*;

    const ABSENT: &str = "this callgauge was built without clusters; add `--features cluster` to `cargo install`";

    pub async fn place(_: Engine, _: &str, _: &Filter) -> anyhow::Result<Engine> {
        anyhow::bail!(ABSENT)
    }

    pub async fn run(_: Role, _: Context) -> anyhow::Result<()> {
        anyhow::bail!(ABSENT)
    }
}
