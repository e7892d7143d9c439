//! The OpenTelemetry SDK, set up to be repeatable: seeded ids, and no timer or environment variable in play.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{Context, SpanId, TraceId};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    IdGenerator, Sampler, SdkTracer, SdkTracerProvider, Span, SpanData, SpanLimits, SpanProcessor,
};
use rand::Rng;

use crate::Dice;

/// A tracer, and where its spans go as they end. The SDK's batch processor would drop spans made this fast.
pub fn tracer(ids: Dice) -> (SdkTracer, Receiver<SpanData>) {
    let (sender, ended) = channel();
    let provider = SdkTracerProvider::builder()
        .with_sampler(Sampler::AlwaysOn)
        .with_span_limits(SpanLimits::default())
        .with_id_generator(SeededIds(Mutex::new(ids)))
        .with_span_processor(Forward(sender))
        .build();
    (provider.tracer("example-agent"), ended)
}

#[derive(Debug)]
struct SeededIds(Mutex<Dice>);

impl SeededIds {
    fn next(&self) -> u128 {
        self.0.lock().expect("rolling dice cannot panic").random()
    }
}

impl IdGenerator for SeededIds {
    fn new_trace_id(&self) -> TraceId {
        self.next().into()
    }

    fn new_span_id(&self) -> SpanId {
        (self.next() as u64).into()
    }
}

#[derive(Debug)]
struct Forward(Sender<SpanData>);

impl SpanProcessor for Forward {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        // With the receiver gone, no one wants the span.
        self.0.send(span).ok();
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}
