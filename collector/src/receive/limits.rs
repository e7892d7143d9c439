//! How much a server takes on at once.

use std::num::{NonZeroU16, NonZeroU32};
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Refusal;
use super::buffers::Buffers;

/// The `[limits]` section of the configuration.
#[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The size of one request's body, both before and after decompression.
    pub request_mib: NonZeroU16,
    /// The size of all the requests that are being read, judged or written. It is never less than `request_mib`.
    pub in_flight_mib: NonZeroU16,
    /// The requests that are being read, judged or written.
    pub in_flight_requests: NonZeroU32,
    /// The open connections on each port. Further ones are closed at once.
    pub connections: NonZeroU16,
    /// How long a client may take to send a body, and how long a connection may go without a request.
    pub client_seconds: NonZeroU16,
    /// The threads that decode and judge: one a core, up to 8, by default.
    #[schemars(extend("default" = null))]
    pub workers: NonZeroU16,
}

impl Default for Limits {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
        Self {
            request_mib: const { NonZeroU16::new(64).unwrap() },
            in_flight_mib: const { NonZeroU16::new(128).unwrap() },
            in_flight_requests: const { NonZeroU32::new(1024).unwrap() },
            connections: const { NonZeroU16::new(1024).unwrap() },
            client_seconds: const { NonZeroU16::new(30).unwrap() },
            workers: NonZeroU16::new(cores as u16).unwrap_or(NonZeroU16::MIN),
        }
    }
}

impl Limits {
    pub fn client_time(&self) -> Duration {
        Duration::from_secs(self.client_seconds.get().into())
    }

    pub(super) fn request_bytes(&self) -> usize {
        usize::from(self.request_mib.get()) << 20
    }

    pub(super) fn check_size(&self, bytes: usize) -> Result<(), Refusal> {
        if bytes > self.request_bytes() { Err(Refusal::TooLarge { mib: self.request_mib }) } else { Ok(()) }
    }
}

/// Room for requests in flight, shared by both transports. Nothing waits for room: a sender is told to come back.
pub(super) struct Capacity {
    requests: Arc<Pool>,
    bytes: Arc<Pool>,
    /// The share of the requests and of the bytes that stalled uploads may hold. The rest is kept for active senders.
    stalled_requests: Arc<Pool>,
    stalled_bytes: Arc<Pool>,
    pub buffers: Buffers,
}

/// One admitted request's share of the [`Capacity`], given back on drop.
pub(super) struct Reservation {
    _request: Share,
    bytes: Share,
}

impl Capacity {
    pub fn new(limits: &Limits, registry: &mut Registry) -> Self {
        let mut pool = |name, help, size| {
            let used = Gauge::default();
            registry.register(name, help, used.clone());
            Arc::new(Pool { used, size })
        };
        let bytes = i64::from(limits.in_flight_mib.max(limits.request_mib).get()) << 20;
        let requests = limits.in_flight_requests.get().min(limits.connections.get().into());
        let unlisted = |size| Arc::new(Pool { used: Gauge::default(), size });
        Self {
            buffers: Buffers::default(),
            stalled_requests: unlisted(requests.div_ceil(2).into()),
            stalled_bytes: unlisted((bytes / 2).max(limits.request_bytes() as i64)),
            requests: pool(
                "in_flight_requests",
                "OTLP requests admitted and not answered",
                limits.in_flight_requests.get().into(),
            ),
            bytes: pool("in_flight_bytes", "Bytes that those requests hold", bytes),
        }
    }

    pub fn admit(&self) -> Result<Reservation, Refusal> {
        Reservation::new(&self.requests, &self.bytes)
    }

    /// Lets an upload that holds `bytes` go on waiting for its sender, if stalled uploads have room left.
    pub fn admit_stalled(&self, bytes: usize) -> Result<Reservation, Refusal> {
        let reservation = Reservation::new(&self.stalled_requests, &self.stalled_bytes);
        reservation
            .and_then(|mut reservation| reservation.grow_to(bytes).map(|()| reservation))
            .map_err(|_| Refusal::Stalled)
    }
}

impl Reservation {
    fn new(requests: &Arc<Pool>, bytes: &Arc<Pool>) -> Result<Self, Refusal> {
        let mut request = Share { pool: requests.clone(), held: 0 };
        request.grow_to(1)?;
        Ok(Self { _request: request, bytes: Share { pool: bytes.clone(), held: 0 } })
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.bytes.grow_to(bytes as i64)
    }
}

struct Pool {
    used: Gauge,
    size: i64,
}

struct Share {
    pool: Arc<Pool>,
    held: i64,
}

impl Share {
    fn grow_to(&mut self, total: i64) -> Result<(), Refusal> {
        use std::sync::atomic::Ordering::Relaxed;
        if total > self.held {
            let with_more = |used| Some(used + total - self.held).filter(|used| *used <= self.pool.size);
            self.pool.used.inner().fetch_update(Relaxed, Relaxed, with_more).map_err(|_| Refusal::Busy)?;
            self.held = total;
        }
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.pool.used.dec_by(self.held);
    }
}
