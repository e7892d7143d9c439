//! Receives OTLP over HTTP and gRPC.
//!
//! Both transports lead to [`Receiver::receive`]. A request is admitted before its body is read, decoded and judged on
//! a worker thread, and answered only once its evidence is durable. Any other end is a [`Refusal`].

mod body;
mod grpc;
mod http;
mod limits;
mod metrics;
mod reply;
mod workers;

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use callgauge_model::Time;
use callgauge_store::Writer;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use self::body::{Compression, Payload};
pub use self::http::presented_token;
pub use self::limits::Limits;
use self::limits::{Capacity, Ticket};
use self::metrics::Metrics;
pub use self::reply::{Accepted, Refusal};
use self::workers::{Scratch, Workers};
use crate::judge::{Collector, Reading};
use crate::otlp::{self, Encoding, Signal};

/// The instrumentation scope of callgauge's own traces.
pub const OWN_SCOPE: &str = "callgauge.server";

/// The collector for the store's current hash key, or the reason why this process has none.
pub type CurrentCollector = watch::Receiver<callgauge_store::Result<Arc<Collector>>>;

pub struct Receiver {
    collector: CurrentCollector,
    writer: Writer,
    limits: Limits,
    capacity: Capacity,
    workers: Workers,
    metrics: Metrics,
}

/// What a request's path and headers say of its body.
#[derive(Clone, Copy)]
struct Envelope {
    /// `None` where only the body can tell.
    signal: Option<Signal>,
    encoding: Encoding,
    compression: Option<Compression>,
    /// Whether the body starts with gRPC's message prefix.
    framed: bool,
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
            capacity: Capacity::new(limits, registry),
            workers: Workers::start(limits.workers)?,
            metrics: Metrics::new(registry),
        }))
    }

    /// The routes of both transports, so that a sender which mixes up the two ports is served too. The response to an
    /// accepted request has [`Accepted`] among its extensions.
    pub fn router(self: &Arc<Self>) -> Router {
        let unknown = async |receiver: State<Arc<Self>>, request| receiver.refuse(request, Refusal::UnknownPath);
        http::routes().merge(grpc::routes()).fallback(unknown).with_state(self.clone())
    }

    /// Answers a request in its own protocol without reading it.
    pub fn refuse(&self, request: Request, refusal: Refusal) -> Response {
        let (head, body) = request.into_parts();
        body::discard(body.into_data_stream(), &self.limits);
        self.metrics.count_refusal(&refusal);
        if grpc::is_grpc(&head.headers) { grpc::refusal(&refusal) } else { http::refusal(&refusal, &head.headers) }
    }

    async fn receive(self: Arc<Self>, envelope: Envelope, body: Body) -> Result<Accepted, Refusal> {
        let started = Instant::now();
        let received = async {
            let (payload, ticket) = body::read(body, envelope, &self.capacity, &self.limits).await?;
            // In a task of its own, so that a sender which hangs up leaves no record uncounted.
            tokio::spawn(self.clone().store(envelope, payload, ticket)).await.map_err(|_| Refusal::Crashed)?
        };
        received.await.inspect(|_| self.metrics.count_acceptance(started)).inspect_err(|refusal| {
            self.metrics.count_refusal(refusal);
        })
    }

    async fn store(
        self: Arc<Self>,
        envelope: Envelope,
        payload: Payload,
        mut ticket: Ticket,
    ) -> Result<Accepted, Refusal> {
        let collector = self.collector.borrow().clone().map_err(Refusal::StoreFailing)?;
        let (receiver, judge, write) = (self.clone(), collector.clone(), self.writer.announce());
        let judging =
            self.workers.run(move |scratch| (receiver.judge(&judge, envelope, payload, &mut ticket, scratch), ticket));
        // The ticket is held through the write, which bounds the evidence that waits for a slow disk.
        let (judged, _ticket) = judging.await.ok_or(Refusal::Crashed)?;
        let (accepted, Reading { batch, receipt, .. }) = judged?;
        if let Err(error) = write.append(batch).await {
            let refusal = Refusal::StoreFailing(error);
            self.metrics.count_records(&accepted.refused_whole(&refusal));
            return Err(refusal);
        }
        collector.stored(receipt);
        self.metrics.count_records(&accepted);
        Ok(accepted)
    }

    /// All the CPU work of a request.
    fn judge(
        &self,
        collector: &Collector,
        envelope: Envelope,
        payload: Payload,
        ticket: &mut Ticket,
        scratch: &mut Scratch,
    ) -> Result<(Accepted, Reading), Refusal> {
        let Scratch { arena, inflated } = scratch;
        let bytes = payload.inflate(inflated, &self.limits)?;
        ticket.grow_to(bytes.len())?;
        let decoded = otlp::decode_any(bytes, envelope.signal, envelope.encoding, arena)?;
        let mut reading = collector.read(&decoded.request, arena, Time::now());
        reading.refuse_forgotten(&self.writer);
        Ok((Accepted::new(&decoded, &reading), reading))
    }
}
