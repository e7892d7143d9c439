//! What a collector does in the background: it compacts the store, and follows its key and its definitions.

use std::error::Error;
use std::time::Duration;

use callgauge_analyzer::deriver;
use callgauge_model::Time;
use callgauge_store::{Backlog, Occasion, Store};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::collectors::Collectors;
use super::own_traces::OwnTraces;

/// The longest pause between tries. The pause doubles after each failure.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// What the background work of all stores shares: its counters, which are sums over the stores, and its traces.
#[derive(Clone)]
pub struct Upkeep {
    traces: OwnTraces,
    backlog_files: Gauge,
    backlog_bytes: Gauge,
    compactions: Counter,
    failures: Counter,
}

impl Upkeep {
    pub fn new(traces: OwnTraces, registry: &mut Registry) -> Self {
        let (backlog_files, backlog_bytes, compactions, failures) = Default::default();
        let upkeep = Self { traces, backlog_files, backlog_bytes, compactions, failures };
        registry.register("compaction_backlog_files", "Files that wait for compaction", upkeep.backlog_files.clone());
        registry.register("compaction_backlog_bytes", "The size of those files", upkeep.backlog_bytes.clone());
        registry.register("compactions", "Compactions that this process finished", upkeep.compactions.clone());
        registry.register(
            "upkeep_failures",
            "Failures to compact or to follow the key and the definitions",
            upkeep.failures.clone(),
        );
        upkeep
    }

    /// Starts one store's background work, which runs until the guard is dropped. It has a runtime of its own, so the
    /// process does not wait for a long compaction when it exits. A compaction may be cut off at any point.
    pub fn start(&self, store: Store, collectors: Collectors) -> std::io::Result<DropGuard> {
        let upkeep = self.clone();
        let runtime = tokio::runtime::Builder::new_current_thread().thread_name("upkeep").enable_all().build()?;
        let stop = CancellationToken::new();
        let guard = stop.clone().drop_guard();
        std::thread::Builder::new().name("upkeep".into()).spawn(move || {
            runtime.block_on(stop.run_until_cancelled(upkeep.run(store, collectors)));
            // A store's thread may still wait on one of its timers, and would panic if those were shut down.
            std::mem::forget(runtime);
        })?;
        Ok(guard)
    }

    async fn run(self, store: Store, mut collectors: Collectors) {
        // A bucket is polled less often, since each request costs money.
        let (backlog_pause, catalog_pause) = if store.is_bucket() { (5, 15) } else { (1, 3) };
        // The backlog cannot tell that an upgrade has outdated the derived tables, so the first round always compacts.
        let (mut has_compacted, mut counted) = (false, Backlog::default());
        let compacting = self.repeat("compact the store", Duration::from_secs(backlog_pause), async || {
            if self.backlog(&store, &mut counted).await?.is_due(Time::now()) || !has_compacted {
                self.compact(&store).await?;
                has_compacted = true;
            }
            Ok(())
        });
        let what = "follow the store's key and definitions";
        let learning = self.repeat(what, Duration::from_secs(catalog_pause), async || collectors.refresh().await);
        tokio::join!(compacting, learning);
    }

    async fn repeat(&self, what: &str, usual_pause: Duration, mut work: impl AsyncFnMut() -> anyhow::Result<()>) {
        let mut pause = usual_pause;
        loop {
            match work().await {
                Ok(()) => pause = usual_pause,
                Err(error) => {
                    pause = LONGEST_PAUSE.min(pause * 2);
                    self.failures.inc();
                    tracing::error!(cause = &*error as &dyn Error, "cannot {what}; trying again in {pause:?}");
                }
            }
            sleep(pause).await;
        }
    }

    /// Looks at the backlog, and puts it in place of the one that the gauges have `counted` for this store.
    async fn backlog(&self, store: &Store, counted: &mut Backlog) -> callgauge_store::Result<Backlog> {
        let backlog = store.backlog().await?;
        self.backlog_files.inc_by(backlog.files as i64 - counted.files as i64);
        self.backlog_bytes.inc_by(backlog.bytes as i64 - counted.bytes as i64);
        *counted = backlog;
        Ok(backlog)
    }

    async fn compact(&self, store: &Store) -> callgauge_store::Result<()> {
        let span = OwnTraces::begin("compact".into());
        let compacted = store.compact_for(Occasion::Upkeep, deriver(), Time::now()).await;
        self.traces.end(span, compacted.is_err());
        let summary = compacted?;
        if let Some(file) = &summary.damaged {
            tracing::error!("{file} is damaged; run `callgauge compact --repair`");
        }
        tracing::debug!(?summary, "compacted");
        self.compactions.inc();
        Ok(())
    }
}
