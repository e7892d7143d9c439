//! The thread that turns a relay's events into spans, a round at a time.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use bumpalo::Bump;
use callgauge_model::Time;
use tokio::sync::oneshot;

use super::queue::Queue;
use super::sink::Sink;
use super::spans::{Resource, Spans};

/// How often the sink is flushed. Each flush costs a file.
const FLUSH_PERIOD: Duration = Duration::from_secs(1);
/// How long the traffic waits for the sink to open.
const OPENING_TIME: Duration = Duration::from_secs(2);
/// An arena that has grown beyond this many bytes is given back after its round.
const LARGEST_KEPT_ARENA: usize = 16 << 20;

/// Reads one protocol. It runs on the recorder's thread, and sees events in the order of the queue.
pub trait Observer: Send + 'static {
    type Event: Send + 'static;

    fn observe<'a>(&mut self, event: &'a Self::Event, spans: &mut Spans<'a>);
    /// Ends the runs that have been idle too long. It is called several times a second.
    fn tick(&mut self, _now: Time, _spans: &mut Spans<'_>) {}
    /// Ends all runs, since no event will follow.
    fn finish(&mut self, _spans: &mut Spans<'_>) {}
}

pub struct Recorder<E> {
    queue: Queue<E>,
    ended: oneshot::Receiver<()>,
}

impl<E: Send + 'static> Recorder<E> {
    pub async fn start(
        observer: impl Observer<Event = E>,
        resource: Resource,
        sink: Box<dyn Sink>,
    ) -> io::Result<Self> {
        let ((open, opened), (end, ended)) = (oneshot::channel::<()>(), oneshot::channel());
        let queue = Queue::new();
        let mut worker = Worker { observer, resource, sink, queue: queue.clone() };
        std::thread::Builder::new().name("recorder".into()).spawn(move || {
            worker.sink.open();
            drop(open);
            worker.work();
            drop(end);
        })?;
        let _ = tokio::time::timeout(OPENING_TIME, opened).await;
        Ok(Self { queue, ended })
    }

    pub fn queue(&self) -> Queue<E> {
        self.queue.clone()
    }

    /// Returns once each event in the queue is stored, or is reported as a gap.
    pub async fn finish(self) {
        self.queue.close();
        let _ = self.ended.await;
    }
}

struct Worker<O: Observer> {
    observer: O,
    resource: Resource,
    sink: Box<dyn Sink>,
    queue: Queue<O::Event>,
}

impl<O: Observer> Worker<O> {
    fn work(mut self) {
        let (mut arena, mut flushed_at) = (Bump::new(), Instant::now());
        loop {
            let (events, is_last) = self.queue.take();
            self.round(&events, is_last, &arena);
            drop(events);
            if arena.allocated_bytes() > LARGEST_KEPT_ARENA {
                arena = Bump::new();
            }
            arena.reset();
            if is_last || flushed_at.elapsed() >= FLUSH_PERIOD {
                self.sink.flush(self.queue.gaps());
                flushed_at = Instant::now();
            }
            self.queue.gaps().due(is_last).iter().for_each(|line| tracing::warn!("{line}"));
            if is_last {
                return;
            }
        }
    }

    fn round(&mut self, events: &[O::Event], is_last: bool, arena: &Bump) {
        const BUG: &str = "a bug in callgauge";
        let gaps = self.queue.gaps();
        let mut spans = Spans::new(arena, gaps);
        for event in events {
            if catch_unwind(AssertUnwindSafe(|| self.observer.observe(event, &mut spans))).is_err() {
                gaps.not_judged(BUG);
            }
        }
        self.observer.tick(Time::now(), &mut spans);
        if is_last {
            self.observer.finish(&mut spans);
        }
        let (records, request) = (spans.records.len() as u64, spans.into_request(&self.resource));
        if records > 0 && catch_unwind(AssertUnwindSafe(|| self.sink.take(&request, arena, gaps))).is_err() {
            gaps.not_stored(BUG, records);
        }
    }
}
