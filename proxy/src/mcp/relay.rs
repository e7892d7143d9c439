//! The one place where each transport shows what passes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use callgauge_model::{FaultKind, Time};

use super::call::NoReply;
use super::framing::{Framing, Piece};
use super::interceptor::{Answer, Interceptor};
use super::mock::{Mock, Recording};
use super::observer::{Event, What};
use super::route::Route;
use crate::faults::Faults;
use crate::http::{BodyCopy, Unreadable};
use crate::lock;
use crate::recorder::{Gaps, Queue};

/// A full queue still takes the ends of exchanges, until it has dropped this many messages in a row. By then each
/// exchange that it knows of has long ended.
const MOST_DROPPED: u64 = 100_000;

pub struct Relay {
    queue: Queue<Event>,
    dropped_in_a_row: AtomicU64,
    interceptor: Option<Mutex<Interceptor>>,
    /// Whether a message may be answered or changed, and so must be held until it is whole.
    pub(super) may_change: bool,
}

impl Relay {
    pub fn new(queue: Queue<Event>, faults: Faults, mock: Option<Mock>, recording: Option<Recording>) -> Self {
        let may_change = !faults.is_empty() || mock.is_some();
        let interceptor = (may_change || recording.is_some())
            .then(|| Mutex::new(Interceptor::new(faults, mock, recording, queue.gaps().clone())));
        Self { queue, dropped_in_a_row: 0.into(), interceptor, may_change }
    }

    pub(super) fn gaps(&self) -> &Gaps {
        self.queue.gaps()
    }

    /// Warns of the faults whose tools never turned up.
    pub fn finish(&self) {
        self.interceptor.iter().for_each(|interceptor| lock(interceptor).finish());
    }

    /// Takes in what a client sends, before the server gets it. With an answer, the server must not.
    pub(super) fn request(&self, route: &Arc<Route>, body: BodyCopy) -> Option<Answer> {
        let time = Time::now();
        let answer = self.interceptor.as_ref().and_then(|interceptor| lock(interceptor).request(route, &body));
        self.push(body.size(), Event { route: route.clone(), time, what: What::Sent(body) });
        answer.inspect(|answer| self.answered(route, answer))
    }

    /// Takes in what the server sends, before the client gets it. With an answer, the client must get that instead.
    pub(super) fn reply(&self, route: &Arc<Route>, body: BodyCopy, framing: Framing) -> Option<Answer> {
        let answer = self.interceptor.as_ref().and_then(|interceptor| lock(interceptor).reply(route, &body, framing));
        match &answer {
            Some(answer) => self.answered(route, answer),
            None => self.received(route, body, framing, None),
        }
        answer
    }

    /// [`reply`](Self::reply) for a piece of a stream.
    pub(super) fn reply_piece(&self, route: &Arc<Route>, piece: &Piece, framing: Framing) -> Option<Answer> {
        match piece {
            Piece::Whole(bytes) => return self.reply(route, copy_of(bytes), framing),
            Piece::Fragment { is_first: true, .. } => self.too_large(Some(route)),
            Piece::Fragment { .. } => {}
        }
        None
    }

    /// Counts a message that passes uncopied. A server's comes with its route.
    pub(super) fn too_large(&self, route: Option<&Arc<Route>>) {
        self.queue.gaps().not_judged(Unreadable::TooLarge);
        route.into_iter().for_each(|route| self.note(route, What::Missed));
    }

    pub(super) fn exchange_ended(&self, route: &Arc<Route>, cause: NoReply) {
        self.note(route, What::ExchangeEnded(cause));
    }

    pub(super) fn session_ended(&self, route: &Arc<Route>, cause: NoReply) {
        self.note(route, What::SessionEnded(cause));
    }

    /// A fault is recorded before its latency has passed, since the client may not wait for it.
    fn answered(&self, route: &Arc<Route>, Answer { json, fault }: &Answer) {
        self.received(route, copy_of(json), Framing::Json, fault.map(|fault| fault.kind));
    }

    fn received(&self, route: &Arc<Route>, body: BodyCopy, framing: Framing, fault: Option<FaultKind>) {
        let (size, what) = (body.size(), What::Received(body, framing, fault));
        if !self.push(size, Event { route: route.clone(), time: Time::now(), what }) {
            self.note(route, What::Missed);
        }
    }

    fn push(&self, size: usize, event: Event) -> bool {
        let is_taken = self.queue.push(event, size.max(1));
        if is_taken {
            self.dropped_in_a_row.store(0, Ordering::Relaxed);
        } else {
            self.dropped_in_a_row.fetch_add(1, Ordering::Relaxed);
        }
        is_taken
    }

    fn note(&self, route: &Arc<Route>, what: What) {
        let event = Event { route: route.clone(), time: Time::now(), what };
        self.interceptor.iter().for_each(|interceptor| event.note_in(&mut lock(interceptor).tracker));
        if self.dropped_in_a_row.load(Ordering::Relaxed) < MOST_DROPPED {
            self.queue.push(event, 0);
        }
    }
}

/// A copy of bytes that are not compressed.
pub(super) fn copy_of(bytes: &Bytes) -> BodyCopy {
    let mut copy = BodyCopy::default();
    copy.push(bytes);
    copy
}
