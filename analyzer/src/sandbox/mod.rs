//! Runs SQL that is not trusted in a child process.
//!
//! DataFusion cannot interrupt planning, and does not count the memory that planning and expressions take. A process can
//! be measured and ended whatever it is doing, so no query has to be foreseen.
//!
//! The [`Sandbox`] and its [`worker`] exchange lines of JSON, as `protocol.rs` describes.

mod protocol;
pub mod worker;

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use callgauge_store::Scope;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

pub use self::protocol::{Limits, Setup};
use self::protocol::{OUT_OF_MEMORY, Reply, SLOW_PLANNING};
use crate::{Error, Result};

/// How many workers may wait for a query, among all scopes.
const IDLE_WORKERS: usize = 4;

/// Starts workers as they are needed.
pub struct Sandbox {
    subcommand: &'static str,
    setup: Setup,
    /// One worker of each recent scope waits for the next query, with its caches warm. It never serves another scope.
    idle: Arc<Mutex<Vec<(Scope, Worker)>>>,
}

impl Sandbox {
    /// Makes a sandbox whose workers are this program, run with `subcommand`. That must call [`worker::serve`].
    pub fn new(subcommand: &'static str, setup: Setup) -> Self {
        Self { subcommand, setup, idle: Arc::default() }
    }

    /// A sandbox whose queries read `scope`.
    pub fn within(&self, scope: &Scope) -> Self {
        let setup = Setup { scope: scope.clone(), ..self.setup.clone() };
        Self { subcommand: self.subcommand, setup, idle: self.idle.clone() }
    }

    /// Runs a query, and gives its rows as a JSON array of objects. Dropping the future kills the worker.
    pub async fn query(&self, sql: &str) -> Result<Vec<u8>> {
        let is_own = |(scope, _): &(Scope, Worker)| *scope == self.setup.scope;
        let idle = self.idle.lock().ok().and_then(|mut idle| idle.iter().position(is_own).map(|at| idle.remove(at).1));
        let alive = idle.and_then(|mut worker| matches!(worker.process.try_wait(), Ok(None)).then_some(worker));
        let mut worker = match alive {
            Some(worker) => worker,
            None => self.start().await.map_err(|error| Error::failed(format!("cannot start its process: {error}")))?,
        };
        let (rows, Reply { failure, reusable }) = worker.ask(sql, self.setup.limits).await?;
        if reusable && let Ok(mut idle) = self.idle.lock() {
            idle.retain(|waiting| !is_own(waiting));
            idle.insert(0, (self.setup.scope.clone(), worker));
            idle.truncate(IDLE_WORKERS);
        }
        failure.map_or(Ok(rows), |failure| Err(failure.into()))
    }

    async fn start(&self) -> std::io::Result<Worker> {
        // On Linux this names the running program even after an upgrade has replaced its file.
        let program =
            if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        command.arg0("callgauge").arg(self.subcommand).stdin(Stdio::piped()).stdout(Stdio::piped());
        // The worker's errors are dropped, since a crash report could quote the query. It has its own process group, so
        // that Ctrl-C leaves the server time to finish its requests.
        let mut process = command.stderr(Stdio::null()).process_group(0).kill_on_drop(true).spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        let mut worker = Worker { process, input, output: BufReader::new(output) };
        worker.send(&self.setup).await?;
        Ok(worker)
    }
}

struct Worker {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Worker {
    async fn send(&mut self, message: &impl Serialize) -> std::io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.input.write_all(&line).await
    }

    async fn ask(&mut self, sql: &str, limits: Limits) -> Result<(Vec<u8>, Reply)> {
        self.send(&sql).await.map_err(Error::failed)?;
        let (mut rows, mut reply) = (Vec::new(), Vec::new());
        let mut answer = (&mut self.output).take(limits.memory_bytes as u64);
        answer.read_until(b'\n', &mut rows).await.map_err(Error::failed)?;
        if answer.limit() == 0 {
            return Err(Error::Limit("gives more data than it may; select less".into()));
        }
        self.output.read_until(b'\n', &mut reply).await.map_err(Error::failed)?;
        if reply.ends_with(b"\n") {
            return Ok((rows, serde_json::from_slice(&reply).map_err(Error::failed)?));
        }
        Err(Error::Limit(match self.process.wait().await.map_err(Error::failed)?.code() {
            Some(OUT_OF_MEMORY) => "needs more memory than it may use".into(),
            Some(SLOW_PLANNING) => format!("took longer to plan than the {:?} that it may", limits.planning_time),
            _ => "is too deep or too large for the process that ran it".into(),
        }))
    }
}
