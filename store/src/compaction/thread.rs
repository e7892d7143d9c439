//! The one thread that runs a process's compactions. They take turns, since only one of several could commit.
//!
//! It is always the same thread, because the allocator keeps a pool of memory for each thread. On the threads of a
//! thread pool, compactions would leave their peak memory behind on each.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, mpsc};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::{Error, Result, lock};

type Job = Box<dyn FnOnce() + Send>;

/// The thread starts with the first job, and ends when this is dropped.
#[derive(Default)]
pub(crate) struct CompactionThread(Mutex<Option<mpsc::Sender<Job>>>);

impl CompactionThread {
    /// Runs `work` within the caller's runtime.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let (runtime, (reply, result)) = (Handle::current(), oneshot::channel());
        let job = move || {
            let _entered = runtime.enter();
            drop(reply.send(work()));
        };
        self.queue()?.send(Box::new(job)).map_err(Error::internal)?;
        result.await.map_err(Error::internal)?
    }

    fn queue(&self) -> Result<mpsc::Sender<Job>> {
        let mut started = lock(&self.0);
        if let Some(queue) = &*started {
            return Ok(queue.clone());
        }
        let (queue, jobs) = mpsc::channel::<Job>();
        // A job that panics drops its reply channel, which tells its caller.
        let serve = || jobs.into_iter().for_each(|job| drop(catch_unwind(AssertUnwindSafe(job))));
        std::thread::Builder::new().name("compact".into()).spawn(serve).map_err(Error::internal)?;
        Ok(started.insert(queue).clone())
    }
}
