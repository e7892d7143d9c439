//! Runs the notifier on threads of its own, so that it holds up neither senders nor queries.

use callgauge_analyzer::notify::{Notifier, Target};
use callgauge_analyzer::{Analyzer, query_threads};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::config::Config;

#[derive(Default)]
pub struct Notifications {
    stop: CancellationToken,
    tasks: Vec<JoinHandle<()>>,
}

impl Notifications {
    /// Starts a notifier for each analyzer that has webhooks to tell.
    pub fn start(watched: Vec<(Analyzer, &[Target])>, config: &Config) -> anyhow::Result<Self> {
        let watched = watched.into_iter().filter(|(_, targets)| !targets.is_empty());
        let notifier = |(analyzer, targets)| Notifier::new(analyzer, config.advice.clone(), config.alerts, targets);
        let notifiers = watched.map(notifier).collect::<Result<Vec<_>, _>>()?;
        if notifiers.is_empty() {
            return Ok(Self::default());
        }
        let runtime = query_threads().worker_threads(2).thread_name("notify").build()?;
        let stop = CancellationToken::new();
        let tasks = notifiers.into_iter().map(|notifier| runtime.spawn(notifier.run(stop.clone()))).collect();
        // The runtime is leaked, so that the process does not wait for a running check when it exits.
        std::mem::forget(runtime);
        Ok(Self { stop, tasks })
    }

    /// Waits until the posts in flight are recorded, so that the next start does not repeat them.
    pub async fn finish(self) {
        self.stop.cancel();
        // A crash has been logged where it happened.
        futures::future::join_all(self.tasks).await;
    }
}
