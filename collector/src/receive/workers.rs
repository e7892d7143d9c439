//! The threads that decode and judge, so that the network threads only move bytes.

use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};

use bumpalo::Bump;
use tokio::sync::oneshot;

/// A worker keeps a buffer of up to this size for its next request.
const KEPT_BYTES: usize = 16 << 20;

type Job = Box<dyn FnOnce(&mut Scratch) + Send>;

/// The memory that a worker reuses. A job gets it empty.
#[derive(Default)]
pub(super) struct Scratch {
    pub arena: Bump,
    pub inflated: Vec<u8>,
}

impl Scratch {
    fn clear(&mut self) {
        if self.arena.allocated_bytes().max(self.inflated.capacity()) > KEPT_BYTES {
            *self = Self::default();
        }
        self.arena.reset();
        self.inflated.clear();
    }
}

pub(super) struct Workers {
    /// The waiting jobs. The limit on requests in flight bounds their number.
    queue: mpsc::Sender<Job>,
}

impl Workers {
    pub fn start(count: NonZeroU16) -> std::io::Result<Self> {
        let (queue, jobs) = mpsc::channel::<Job>();
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..count.get() {
            let jobs = jobs.clone();
            let next = move || jobs.lock().ok()?.recv().ok();
            // The stack is as large as the main thread's, so that any nesting that `import` can read is read here too.
            std::thread::Builder::new().name("judge".into()).stack_size(8 << 20).spawn(move || {
                let mut scratch = Scratch::default();
                while let Some(job) = next() {
                    // A job that panics drops its reply channel, which tells its caller.
                    let _ = catch_unwind(AssertUnwindSafe(|| job(&mut scratch)));
                    scratch.clear();
                }
            })?;
        }
        Ok(Self { queue })
    }

    /// Runs `work` on a worker thread. It gives `None` if the work panicked.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&mut Scratch) -> T + Send + 'static) -> Option<T> {
        let (reply, result) = oneshot::channel();
        self.queue.send(Box::new(move |scratch| drop(reply.send(work(scratch))))).ok()?;
        result.await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_worker_outlives_a_panic_and_keeps_nothing_of_that_job() {
        let workers = Workers::start(NonZeroU16::MIN).unwrap();
        let crashed = workers.run(|scratch| {
            scratch.inflated.push(1);
            panic!("a bug");
        });
        assert_eq!(crashed.await, None::<()>);
        assert_eq!(workers.run(|scratch| scratch.inflated.len()).await, Some(0));
    }
}
