//! The bounded queue between the traffic and the recorder's thread.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::gaps::Gaps;
use crate::lock;

/// How many bytes may wait. One event always has room.
pub(super) const CAPACITY: usize = 128 << 20;
/// What an event is taken to weigh beside its bodies.
const OVERHEAD: usize = 512;
/// With this many bytes waiting, the recorder is woken. Fewer wait for its next round, which saves a wake-up a request.
const WORTH_WAKING: usize = 1 << 20;
const ROUND: Duration = Duration::from_millis(200);

pub struct Queue<E>(Arc<Shared<E>>);

struct Shared<E> {
    waiting: Mutex<Waiting<E>>,
    wake: Condvar,
    gaps: Gaps,
}

struct Waiting<E> {
    events: Vec<E>,
    bytes: usize,
    is_closed: bool,
}

impl<E> Clone for Queue<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<E> Queue<E> {
    pub(super) fn new() -> Self {
        let waiting = Mutex::new(Waiting { events: Vec::new(), bytes: 0, is_closed: false });
        Self(Arc::new(Shared { waiting, wake: Condvar::new(), gaps: Gaps::default() }))
    }

    /// Adds an event that holds `bytes`. If there is no room, it is dropped and counted. An event of 0 bytes, such as
    /// the end of a run, is always taken. It says whether the event was.
    pub fn push(&self, event: E, bytes: usize) -> bool {
        let mut waiting = lock(&self.0.waiting);
        let (before, after) = (waiting.bytes, waiting.bytes + bytes + OVERHEAD);
        if after > CAPACITY && before > 0 && bytes > 0 {
            self.0.gaps.not_judged("judging or storing fell behind, and the queue was full");
            return false;
        }
        waiting.events.push(event);
        waiting.bytes = after;
        drop(waiting);
        if before < WORTH_WAKING && after >= WORTH_WAKING {
            self.0.wake.notify_one();
        }
        true
    }

    pub fn gaps(&self) -> &Gaps {
        &self.0.gaps
    }

    pub(super) fn close(&self) {
        lock(&self.0.waiting).is_closed = true;
        self.0.wake.notify_one();
    }

    /// Waits for the next round, and gives its events and whether they are the last.
    pub(super) fn take(&self) -> (Vec<E>, bool) {
        let can_wait = |waiting: &mut Waiting<E>| waiting.bytes < WORTH_WAKING && !waiting.is_closed;
        let woken = self.0.wake.wait_timeout_while(lock(&self.0.waiting), ROUND, can_wait);
        let (mut waiting, _) = woken.unwrap_or_else(PoisonError::into_inner);
        waiting.bytes = 0;
        (std::mem::take(&mut waiting.events), waiting.is_closed)
    }
}
