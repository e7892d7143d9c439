//! Runs the notifier on threads of its own, so that it holds up neither senders nor queries.

use callgauge_analyzer::notify::Notifier;
use callgauge_analyzer::{Analyzer, query_threads};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::config::Config;

#[derive(Default)]
pub struct Notifications {
    stop: CancellationToken,
    task: Option<JoinHandle<()>>,
}

impl Notifications {
    /// Starts the notifier, unless the settings have no `[[notify]]`.
    pub fn start(analyzer: Analyzer, config: &Config) -> anyhow::Result<Self> {
        if config.notify.is_empty() {
            return Ok(Self::default());
        }
        let notifier = Notifier::new(analyzer, config.advice.clone(), config.alerts, &config.notify)?;
        let runtime = query_threads().worker_threads(2).thread_name("notify").build()?;
        let stop = CancellationToken::new();
        let task = Some(runtime.spawn(notifier.run(stop.clone())));
        // The runtime is leaked, so that the process does not wait for a running check when it exits.
        std::mem::forget(runtime);
        Ok(Self { stop, task })
    }

    /// Waits until the posts in flight are recorded, so that the next start does not repeat them.
    pub async fn finish(self) {
        self.stop.cancel();
        if let Some(task) = self.task {
            // A crash has been logged where it happened.
            let _ = task.await;
        }
    }
}
