//! Takes a request from its admission to its durable evidence.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use callgauge_model::Time;
use callgauge_store::Writer;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use super::body::{self, Envelope, Payload};
use super::limits::{Capacity, Limits, Reservation};
use super::metrics::Metrics;
use super::reply::{Accepted, Refusal};
use super::respond;
use super::workers::{Scratch, Workers};
use crate::judge::{Collector, Judgement};
use crate::otlp;

/// The collector for the store's current hash key, or the reason why this process has none.
pub type CurrentCollector = watch::Receiver<callgauge_store::Result<Arc<Collector>>>;

#[derive(Clone)]
pub struct Receiver {
    collector: CurrentCollector,
    writer: Writer,
    limits: Limits,
    capacity: Arc<Capacity>,
    workers: Arc<Workers>,
    metrics: Arc<Metrics>,
}

impl Receiver {
    /// Starts the worker threads, which end when the receiver is dropped.
    pub fn start(
        collector: CurrentCollector,
        writer: Writer,
        limits: &Limits,
        registry: &mut Registry,
    ) -> std::io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            collector,
            writer,
            limits: limits.clone(),
            capacity: Arc::new(Capacity::new(limits, registry)),
            workers: Arc::new(Workers::start(limits.workers)?),
            metrics: Arc::new(Metrics::new(registry)),
        }))
    }

    /// A receiver for another store. It shares this one's threads, limits and counters.
    pub fn for_store(&self, collector: CurrentCollector, writer: Writer) -> Arc<Self> {
        Arc::new(Self { collector, writer, ..self.clone() })
    }

    /// Answers a request in its own protocol without reading it.
    pub fn refuse(&self, request: Request, refusal: Refusal) -> Response {
        let (head, body) = request.into_parts();
        body::discard(body.into_data_stream(), &self.limits);
        self.metrics.count_refusal(&refusal);
        if respond::is_grpc(&head.headers) {
            respond::grpc_refusal(&refusal)
        } else {
            respond::http_refusal(&refusal, &head.headers)
        }
    }

    pub(super) async fn receive(self: Arc<Self>, envelope: Envelope, body: Body) -> Result<Accepted, Refusal> {
        let started = Instant::now();
        let received = async {
            let (payload, reservation) = body::read(body, envelope, &self.capacity, &self.limits).await?;
            // This runs in a task of its own, so that every record is counted even if the sender hangs up.
            tokio::spawn(self.clone().store(envelope, payload, reservation)).await.map_err(|_| Refusal::Crashed)?
        };
        received.await.inspect(|_| self.metrics.count_acceptance(started)).inspect_err(|refusal| {
            self.metrics.count_refusal(refusal);
        })
    }

    async fn store(
        self: Arc<Self>,
        envelope: Envelope,
        payload: Payload,
        mut reservation: Reservation,
    ) -> Result<Accepted, Refusal> {
        let collector = self.collector.borrow().clone().map_err(Refusal::StoreFailing)?;
        let (receiver, judge, write) = (self.clone(), collector.clone(), self.writer.announce());
        let judging = self
            .workers
            .run(move |scratch| (receiver.judge(&judge, envelope, payload, &mut reservation, scratch), reservation));
        // The reservation is held through the write, which bounds the evidence that waits for a slow disk.
        let (judged, _reservation) = judging.await.ok_or(Refusal::Crashed)?;
        let (accepted, Judgement { batch, receipt, .. }) = judged?;
        if let Err(error) = write.append(batch).await {
            let refusal = Refusal::StoreFailing(error);
            self.metrics.count_records(&accepted.refused_whole(&refusal));
            return Err(refusal);
        }
        collector.stored(receipt);
        self.metrics.count_records(&accepted);
        Ok(accepted)
    }

    /// Decompresses, decodes and judges a request. This is all of its CPU work.
    fn judge(
        &self,
        collector: &Collector,
        envelope: Envelope,
        payload: Payload,
        reservation: &mut Reservation,
        scratch: &mut Scratch,
    ) -> Result<(Accepted, Judgement), Refusal> {
        let Scratch { arena, inflated } = scratch;
        let bytes = payload.inflate(inflated, &self.limits)?;
        reservation.grow_to(bytes.len())?;
        let decoded = otlp::decode_any(bytes, envelope.signal, envelope.encoding, arena)?;
        let mut reading = collector.read(&decoded.request, arena, Time::now());
        reading.refuse_forgotten(&self.writer);
        Ok((Accepted::new(&decoded, &reading), reading))
    }
}
