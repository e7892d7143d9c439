//! Records what passes a relay, off the traffic's path.
//!
//! A relay puts events in a bounded [`Queue`], and never waits. On the [`Recorder`]'s thread an [`Observer`] turns them
//! into [`Spans`], which a [`Sink`] judges and stores, or exports. Whatever is lost on the way is counted in [`Gaps`].

mod export;
mod gaps;
mod queue;
mod sink;
mod spans;
mod store;
#[cfg(test)]
mod tests;
mod worker;

pub use export::Exporter;
pub use gaps::Gaps;
pub use queue::Queue;
pub use sink::Sink;
pub use spans::{Resource, Span, Spans, new_span_id, new_trace_id, parse_traceparent};
pub use store::{OpenStore, StoreSink};
pub use worker::{Observer, Recorder};
