//! Bodies that pass on as they arrive, while a [`Tap`] looks on.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use tokio::sync::oneshot;

use super::copy::LARGEST_BODY;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// How a body ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Whole,
    /// Its sender broke off.
    Cut,
    /// Its reader hung up. A reader may do so once it has all that it needs.
    Abandoned,
}

/// Sees a body pass. It runs on the traffic's path, so it should only copy and queue.
pub trait Tap: Send + Unpin + 'static {
    fn data(&mut self, chunk: &Bytes);
    /// This is called exactly once.
    fn end(self, end: End);
}

/// The tap for a body that is of no interest.
impl Tap for () {
    fn data(&mut self, _: &Bytes) {}
    fn end(self, _: End) {}
}

pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(io::Error::other).boxed_unsync()
}

/// The same body, with its length, its trailers and its failure.
pub fn tee<B>(body: B, tap: impl Tap) -> Body
where
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    Tee { body, tap: Some(tap), failure: None }.boxed_unsync()
}

struct Tee<B: HttpBody, T: Tap> {
    body: B,
    tap: Option<T>,
    failure: Option<io::Error>,
}

impl<B: HttpBody, T: Tap> Tee<B, T> {
    fn end(&mut self, end: End) {
        if let Some(tap) = self.tap.take() {
            tap.end(end);
        }
    }
}

impl<B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Unpin, T: Tap> HttpBody for Tee<B, T> {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if let Some(failure) = self.failure.take() {
            return Poll::Ready(Some(Err(failure)));
        }
        match ready!(Pin::new(&mut self.body).poll_frame(context)) {
            Some(Ok(frame)) => {
                if let Some((tap, chunk)) = self.tap.as_mut().zip(frame.data_ref()) {
                    tap.data(chunk);
                }
                if frame.is_trailers() || self.body.is_end_stream() {
                    self.end(End::Whole);
                }
                Poll::Ready(Some(Ok(frame)))
            }
            // On a failure hyper drops what it has buffered. A pause first makes it write that out.
            Some(Err(failure)) => {
                self.end(End::Cut);
                self.failure = Some(io::Error::other(failure));
                context.waker().wake_by_ref();
                Poll::Pending
            }
            None => {
                self.end(End::Whole);
                Poll::Ready(None)
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.failure.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<B: HttpBody, T: Tap> Drop for Tee<B, T> {
    fn drop(&mut self) {
        self.end(if self.body.is_end_stream() { End::Whole } else { End::Abandoned });
    }
}

/// The same body, and a receiver that gets it back if it is dropped before any of it is read.
pub fn lend(body: Body) -> (Body, oneshot::Receiver<Body>) {
    let (owner, unread) = oneshot::channel();
    (Lent { body, owner: Some(owner) }.boxed_unsync(), unread)
}

struct Lent {
    body: Body,
    owner: Option<oneshot::Sender<Body>>,
}

impl HttpBody for Lent {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.owner = None;
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.take() {
            let _ = owner.send(std::mem::replace(&mut self.body, full(Bytes::new())));
        }
    }
}

/// A body that was read before it is relayed, as one must be that a fault may change.
pub enum Whole {
    Read(Bytes),
    /// It is over [`LARGEST_BODY`], and can only be passed on.
    TooLarge(Body),
}

pub async fn read_whole(mut body: Incoming) -> hyper::Result<Whole> {
    let (mut chunks, mut size) = (Vec::new(), 0);
    while let Some(frame) = body.frame().await {
        if let Ok(chunk) = frame?.into_data() {
            size += chunk.len();
            chunks.push(chunk);
        }
        if size > LARGEST_BODY {
            let frames = stream::iter(chunks).map(|chunk| Ok(Frame::data(chunk))).chain(BodyStream::new(body));
            return Ok(Whole::TooLarge(tee(StreamBody::new(frames), ())));
        }
    }
    Ok(Whole::Read(if chunks.len() == 1 { chunks.remove(0) } else { chunks.concat().into() }))
}
