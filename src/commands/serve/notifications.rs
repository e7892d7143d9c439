//! Runs the notifier on threads of its own, so that it holds up neither senders nor queries.

use callgauge_analyzer::Analyzer;
use callgauge_analyzer::notify::Notifier;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::config::Config;

/// Planning recurses over a query's expressions. Only the pages that are used take memory.
const STACK_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Notifications {
    stop: CancellationToken,
    task: Option<JoinHandle<()>>,
}

impl Notifications {
    /// Without a `[[notify]]` it does nothing.
    pub fn start(analyzer: Analyzer, config: &Config) -> anyhow::Result<Self> {
        if config.notify.is_empty() {
            return Ok(Self::default());
        }
        let notifier = Notifier::new(analyzer, config.advice.clone(), config.alerts, &config.notify)?;
        let mut threads = tokio::runtime::Builder::new_multi_thread();
        let runtime =
            threads.worker_threads(2).thread_name("notify").thread_stack_size(STACK_BYTES).enable_all().build()?;
        let stop = CancellationToken::new();
        let task = Some(runtime.spawn(notifier.run(stop.clone())));
        // The process must not wait for a look when it exits.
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
