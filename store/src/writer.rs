//! Writes batches to the inbox. Those that arrive during one write share the next. A write waits only for batches that
//! were announced, so a lone sender never waits for a timer.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use callgauge_model::{Source, Time};
use itertools::Itertools;
use tokio::sync::{oneshot, watch};

use crate::batch::EncodedRow;
use crate::inbox_writer::InboxWriter;
use crate::index_key::IndexKey;
use crate::storage::Storage;
use crate::tombstones::Tombstones;
use crate::{Batch, Error, Result, lock};

/// The number of rows at which a write takes no further batch.
const ROWS_A_WRITE: usize = 32 << 10;
const ROWS_WORTH_A_SYNC: usize = 2 << 10;
/// The longest that a write waits for announced batches. A sync of their own would cost more than their rows do.
const LINGER: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct Writer {
    storage: Arc<Storage>,
    queue: Arc<Mutex<Queue>>,
    inbox: Arc<tokio::sync::Mutex<InboxWriter>>,
}

/// The batches that wait for a write. It needs no limit, since callers wait for their reply and limit their own
/// requests.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<(Batch, oneshot::Sender<Result<()>>)>,
    draining: bool,
    last_arrival: Time,
    /// Each [`Announced`] holds a receiver of this channel, so it is closed when no batch is announced.
    announced: watch::Sender<()>,
}

/// A batch that is being made. Dropping this says that it will not come.
pub struct Announced(Writer, watch::Receiver<()>);

impl Announced {
    /// Writes the batch, as [`Writer::append`] does.
    pub async fn append(self, batch: Batch) -> Result<()> {
        let Self(writer, announcement) = self;
        if batch.is_empty() {
            return Ok(());
        }
        let (reply, replied) = oneshot::channel();
        {
            let mut queue = lock(&writer.queue);
            queue.waiting.push_back((batch, reply));
            drop(announcement);
            if !std::mem::replace(&mut queue.draining, true) {
                // The write runs in a task of its own, so that a caller who hangs up does not cancel it for the others.
                tokio::spawn(writer.clone().drain());
            }
        }
        replied.await.map_err(Error::internal)?
    }
}

impl Writer {
    pub(crate) fn new(storage: Arc<Storage>) -> Self {
        Self { storage, queue: Arc::default(), inbox: Arc::default() }
    }

    /// Writes a batch. On success it is durable, and every later snapshot of any process has it. After an error it may
    /// be stored or not, and sending it again is safe either way.
    pub async fn append(&self, batch: Batch) -> Result<()> {
        self.announce().append(batch).await
    }

    /// Says that a batch will follow in a moment, so that a write which is about to start can take it along.
    pub fn announce(&self) -> Announced {
        Announced(self.clone(), lock(&self.queue).announced.subscribe())
    }

    /// Gives the kind of each record in `batch` that will not be kept, because its trace or its run has been erased.
    pub fn forgotten_in(&self, batch: &Batch) -> Vec<Source> {
        let forgotten = self.storage.last_seen_manifest().forgotten.clone();
        if forgotten.is_empty() {
            return Vec::new();
        }
        let rows = batch.evidence.rows.iter();
        let is_erased = |run_id: &str| {
            let key = IndexKey::name(run_id);
            forgotten.contains(&key) || forgotten.contains(&key.in_clear())
        };
        let named = rows.clone().filter_map(|row| Some((row.trace_id, row.run_id.as_deref()?))).dedup();
        // A record with no run id is dropped too, if every run id in its trace was erased.
        let traces = named.map(|(trace, run_id)| (trace, is_erased(run_id))).into_grouping_map().min();
        let mut tombstones = Tombstones::new(&forgotten);
        let is_forgotten = |row: &&EncodedRow| {
            tombstones.cover(row.trace_id, row.span_id, row.parent_span_id, row.run_id.is_some())
                || row.run_id.as_deref().map_or_else(|| traces.get(&row.trace_id) == Some(&true), is_erased)
        };
        rows.filter(is_forgotten).map(|row| row.source).collect()
    }

    async fn drain(self) {
        while let Some((arrival, batches, mut replies)) = self.next_write().await {
            let result = self.write(arrival, batches).await;
            if result.is_err() {
                // The batches that wait fail too, since their own write would take as long and end the same way.
                replies.extend(lock(&self.queue).waiting.drain(..).map(|(_, reply)| reply));
            }
            replies.into_iter().for_each(|reply| drop(reply.send(result.clone())));
        }
    }

    async fn linger(&self) {
        let announced = {
            let queue = lock(&self.queue);
            let rows: usize = queue.waiting.iter().map(|(batch, _)| batch.evidence.len()).sum();
            ((1..ROWS_WORTH_A_SYNC).contains(&rows) && !queue.announced.is_closed()).then(|| queue.announced.clone())
        };
        if let Some(announced) = announced {
            let _ = tokio::time::timeout(LINGER, announced.closed()).await;
        }
    }

    async fn next_write(&self) -> Option<(Time, Vec<Batch>, Vec<oneshot::Sender<Result<()>>>)> {
        self.linger().await;
        let mut queue = lock(&self.queue);
        let (mut batches, mut replies, mut rows) = (Vec::new(), Vec::new(), 0);
        // Names must sort in the order of writing, also where an import gives all its rows one arrival time.
        queue.last_arrival.0 = queue.last_arrival.0.saturating_add(1);
        while rows < ROWS_A_WRITE
            && let Some((batch, reply)) = queue.waiting.pop_front()
        {
            rows += batch.evidence.len();
            queue.last_arrival = queue.last_arrival.max(batch.evidence.rows.first().map_or(Time(0), |row| row.arrival));
            batches.push(batch);
            replies.push(reply);
        }
        queue.draining = !batches.is_empty();
        queue.draining.then_some((queue.last_arrival, batches, replies))
    }

    async fn write(&self, arrival: Time, mut batches: Vec<Batch>) -> Result<()> {
        if self.storage.last_seen_manifest().is_of_format_1 {
            self.storage.retry_off_thread(async |storage| storage.raise_format().await).await?;
        }
        let forgotten = self.storage.last_seen_manifest().forgotten.clone();
        if !forgotten.is_empty() {
            // Compaction would drop erased records too. Dropping them here keeps them off the disk altogether.
            let mut tombstones = Tombstones::new(&forgotten);
            let mut keeps = |row: &EncodedRow| {
                !tombstones.cover(row.trace_id, row.span_id, row.parent_span_id, row.run_id.is_some())
            };
            batches.iter_mut().for_each(|batch| batch.evidence.rows.retain(&mut keeps));
        }
        if batches.iter().all(Batch::is_empty) {
            return Ok(());
        }
        self.inbox.lock().await.write(&self.storage, arrival, batches).await
    }
}
