//! What every request shares: the analyzer, the threads that queries run on, and their limits.

use std::num::{NonZeroU16, NonZeroU32};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use callgauge_analyzer::sandbox::{Limits, Sandbox};
use callgauge_analyzer::{Analyzer, Engine, Error, query_threads};
use callgauge_model::Time;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::problem::Problem;
use super::teams::asked_teams;

/// The `[api]` section of the configuration.
#[derive(Clone, Copy, Debug, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Requests that are worked on at once. The others wait their turn.
    pub queries: NonZeroU16,
    /// The time of one request, its wait included.
    pub query_seconds: NonZeroU16,
    /// The time that planning one SQL query may take.
    pub sql_planning_seconds: NonZeroU16,
    /// The memory of one SQL query, and again of its answer.
    pub sql_mib: NonZeroU16,
    /// The rows of one SQL query's answer.
    pub sql_rows: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            queries: const { NonZeroU16::new(4).unwrap() },
            query_seconds: const { NonZeroU16::new(30).unwrap() },
            sql_planning_seconds: const { NonZeroU16::new(5).unwrap() },
            sql_mib: const { NonZeroU16::new(256).unwrap() },
            sql_rows: const { NonZeroU32::new(100_000).unwrap() },
        }
    }
}

impl Settings {
    pub fn query_time(&self) -> Duration {
        Duration::from_secs(self.query_seconds.get().into())
    }

    pub fn sql_limits(&self) -> Limits {
        Limits {
            planning_time: Duration::from_secs(self.sql_planning_seconds.get().into()),
            memory_bytes: usize::from(self.sql_mib.get()) << 20,
            rows: self.sql_rows.get() as usize,
        }
    }
}

/// The parts of the configuration that answers depend on.
pub struct Setup {
    pub settings: Settings,
    pub advice: callgauge_analyzer::advice::Settings,
    pub trace_url: Option<String>,
    pub sandbox: Sandbox,
}

pub struct Api {
    analyzer: Analyzer,
    pub(crate) advice: callgauge_analyzer::advice::Settings,
    pub(crate) trace_url: Option<String>,
    pub(super) sandbox: Sandbox,
    query_time: Duration,
    turns: Arc<Semaphore>,
    /// The threads that queries run on. They are apart from the server's, so that a heavy query never holds up a
    /// network thread.
    threads: Handle,
    runtime: Option<Runtime>,
}

impl Api {
    /// Starts the threads that queries run on, which end when it is dropped.
    pub fn start(
        analyzer: Analyzer,
        Setup { settings, advice, trace_url, sandbox }: Setup,
    ) -> std::io::Result<Arc<Self>> {
        let runtime = query_threads().thread_name("query").build()?;
        let turns = Arc::new(Semaphore::new(settings.queries.get().into()));
        Ok(Arc::new(Self {
            analyzer,
            advice,
            trace_url,
            sandbox,
            query_time: settings.query_time(),
            turns,
            threads: runtime.handle().clone(),
            runtime: Some(runtime),
        }))
    }

    /// An API that reads only what `analyzer` does. It shares this one's threads and turns, and must not outlive it.
    pub fn reading_only(&self, analyzer: Analyzer) -> Arc<Self> {
        Arc::new(Self {
            sandbox: self.sandbox.within(analyzer.stores().scope()),
            analyzer,
            advice: self.advice.clone(),
            trace_url: self.trace_url.clone(),
            query_time: self.query_time,
            turns: self.turns.clone(),
            threads: self.threads.clone(),
            runtime: None,
        })
    }

    /// The values that the parameter `team` may have. There are none in a store with no teams.
    pub fn teams(&self) -> Vec<&str> {
        self.analyzer.stores().scope().names()
    }

    /// Runs `question` on a fresh snapshot. It is cancelled when its time is up, or when its client hangs up.
    pub(crate) async fn ask<T, Answering>(
        &self,
        question: impl FnOnce(Engine) -> Answering + Clone + Send + 'static,
    ) -> Result<T, Problem>
    where
        T: Send + 'static,
        Answering: Future<Output = callgauge_analyzer::Result<T>> + Send,
    {
        let analyzer = self.analyzer.only(asked_teams().iter().map(String::as_str))?;
        let asked = analyzer.stores().moments();
        let answer = async move {
            let (analyzer, asked) = (&analyzer, &asked);
            let once = move || {
                let question = question.clone();
                async move { question(analyzer.engine_since(asked, Time::now()).await?).await }
            };
            analyzer.healing(once).await
        };
        self.in_turn(async {
            let mut task = JoinSet::new();
            task.spawn_on(answer, &self.threads);
            task.join_next().await.and_then(Result::ok).unwrap_or_else(|| Err(Error::failed("it crashed")))
        })
        .await
    }

    /// Waits until fewer than `api.queries` others are worked on, and gives up after `api.query_seconds` in all.
    pub(super) async fn in_turn<T>(
        &self,
        work: impl Future<Output = callgauge_analyzer::Result<T>>,
    ) -> Result<T, Problem> {
        let deadline = Instant::now() + self.query_time;
        let busy = |_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too many queries are waiting (api.queries)");
        let _turn = timeout_at(deadline, self.turns.acquire()).await.map_err(busy)?;
        let late = |_| Error::Limit(format!("took longer than the {:?} that it may", self.query_time));
        Ok(timeout_at(deadline, work).await.map_err(late)??)
    }
}

impl Drop for Api {
    /// Shuts the runtime down in the background. Dropping it would block, which a task may not.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
