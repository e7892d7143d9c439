//! Judges spans in this process, and writes their evidence to the store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bumpalo::Bump;
use callgauge_collector::judge::{Collector, Receipt};
use callgauge_collector::receive::CurrentCollector;
use callgauge_collector::record::Request;
use callgauge_model::Time;
use callgauge_store::{Batch, Writer};
use tokio::runtime::Handle;

use super::gaps::Gaps;
use super::sink::Sink;

/// How long a store that could not be opened is left alone.
const RETRY_PAUSE: Duration = Duration::from_secs(5);

/// Opens the store, or says why it cannot. It may block.
pub type OpenStore = Box<dyn FnMut() -> Result<(CurrentCollector, Writer), String> + Send>;

pub struct StoreSink {
    runtime: Handle,
    open: OpenStore,
    store: Result<(CurrentCollector, Writer), String>,
    tried_at: Instant,
    batch: Batch,
    receipts: Vec<(Arc<Collector>, Receipt)>,
}

impl StoreSink {
    /// Writes run on the current runtime.
    pub fn new(open: OpenStore) -> Self {
        let (runtime, store, tried_at) = (Handle::current(), Err(String::new()), Instant::now());
        Self { runtime, open, store, tried_at, batch: Batch::default(), receipts: Vec::new() }
    }

    fn collector(&mut self) -> Result<(Arc<Collector>, &Writer), String> {
        if self.store.is_err() && self.tried_at.elapsed() > RETRY_PAUSE {
            (self.store, self.tried_at) = ((self.open)(), Instant::now());
        }
        let (current, writer) = self.store.as_ref().map_err(String::clone)?;
        Ok((current.borrow().clone().map_err(|error| error.to_string())?, writer))
    }
}

impl Sink for StoreSink {
    fn open(&mut self) {
        (self.store, self.tried_at) = ((self.open)(), Instant::now());
        if let Err(cause) = &self.store {
            tracing::warn!("Traffic is relayed, but nothing can be stored for now: {cause}");
        }
    }

    fn take<'a>(&mut self, request: &Request<'a>, arena: &'a Bump, gaps: &Gaps) {
        let (collector, writer) = match self.collector() {
            Ok(opened) => opened,
            Err(cause) => return gaps.not_stored(cause, request.scopes.iter().map(|it| it.records.len() as u64).sum()),
        };
        let mut reading = collector.read(request, arena, Time::now());
        reading.refuse_forgotten(writer);
        reading.refused.iter().for_each(|(reason, count)| gaps.not_stored(reason, *count));
        self.batch.evidence.append(reading.batch.evidence);
        self.batch.entries.extend(reading.batch.entries);
        self.receipts.push((collector, reading.receipt));
    }

    fn flush(&mut self, gaps: &Gaps) {
        let Ok((_, writer)) = &self.store else { return };
        let (batch, receipts) = (std::mem::take(&mut self.batch), std::mem::take(&mut self.receipts));
        let records = batch.evidence.len() as u64;
        match self.runtime.block_on(writer.append(batch)) {
            Ok(()) => receipts.into_iter().for_each(|(collector, receipt)| collector.stored(receipt)),
            Err(error) => gaps.not_stored(error, records),
        }
    }
}
